"""Who is behind each row."""

from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.hashing import mix
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, as_text, matches
from banditcert.logs.ids import GUARD
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.names import EMAIL, UUID, is_named, names_things
from banditcert.logs.tables import Table
from banditcert.logs.values import MISSING

_PEOPLE = (
    "user|usr|customer|cust|consumer|visitor|member|subscriber|person|patient|participant|subject|respondent|student|"
    "learner|player|shopper|buyer|guest|donor|voter|recipient|contact|reader|viewer|rider|employee|household|hh"
)
_ID = "(pseudo_|anonymous_)?(id|uuid|guid)(_hash|_hashed)?"
_SURELY_USERS = rf"(.*_)?(({_PEOPLE})_?{_ID}|uid)|id_({_PEOPLE})"
# A column with such a name may also hold a handful of kinds, as `customer` holds new and returning.
_PERHAPS_USERS = (
    rf"([uc]_)?id|{_PEOPLE}|cookie|session|(.*_)?({_PEOPLE}|account|card)_?(key|hash|no|nr|number|name|ref|token)"
    rf"|(.*_)?(account|client|device|cookie|session|browser|profile|install|lead|card|anon|anonymous|distinct)_?{_ID}"
    r"|(.*_)?(e_?mail(_?address)?|phone_?number|ip_?address)(_hash|_sha256|_md5)?"
)
PERSON = rf"(?i:({_PEOPLE}|uid)([-_]?id)?([-_][a-z]*)?\d[\w-]*)"  # a cell like user_123
_HANDFUL, _MOST_DIGITS = 20, 18
_NESTED_SHARE = 0.9  # a user may share a cookie now and then


class FoundUsers(NamedTuple):
    """`columns` all name people, and so are no features. The one to group by is None if nobody comes back."""

    columns: list[str]
    name: str | None = None
    users: Ints | None = None


def may_name_users(name: str) -> bool:
    return is_named(name, _SURELY_USERS) or is_named(name, _PERHAPS_USERS)


def find_users(spare: SpareColumns, has_group: bool) -> FoundUsers:
    """Of several such columns, the one whose users contain the others', as households contain people.

    Raises:
        InputError: none of them does, unless the log `has_group` already.
    """
    columns, repeating = [], dict[str, Ints]()
    for name in spare.names:
        holds_ids = spare.looks_like(name, f"{EMAIL}|{PERSON}" if names_things(name) else f"{EMAIL}|{PERSON}|{UUID}")
        if not (holds_ids or may_name_users(name)):
            continue
        users = read_users(spare.table, name, allow_anonymous=True)
        repeated = np.bincount(users) > 1
        count = np.count_nonzero(repeated) if _has_few_named(spare, name) else len(repeated)
        if count > (1 if is_named(name, _SURELY_USERS) else _HANDFUL):
            columns.append(name)
            repeating |= {name: users} if repeated.any() else {}
    if has_group or not repeating:
        return FoundUsers(columns)
    widest = min(repeating, key=lambda name: repeating[name].max())
    for name, users in repeating.items():
        if not _lie_within(users, repeating[widest]):
            raise InputError(
                f"{spare.table.name}: both {widest!r} and {name!r} seem to name users who come back, and neither "
                "contains the other. Name the one whose rows depend on each other with --group, or pass --group none."
            )
    return FoundUsers(columns, widest, repeating[widest])


def read_users(table: Table, name: str, allow_anonymous: bool) -> Ints:
    """A number for each row's user, from 0 in order of first appearance. An anonymous row is a user of its own."""
    from pandas import factorize

    keys = np.concatenate([user_keys(batch, name, allow_anonymous) for batch in table.batches([name])])
    return factorize(keys)[0].astype(np.int32)


def user_keys(batch: Batch, name: str, allow_anonymous: bool) -> Ints:
    """A hash of each row's user, which is the same for 7, 7.0 and "7"."""
    cells = batch.columns[name]
    is_whole = isinstance(cells, pa.Array) and pa.types.is_integer(cells.type) and not cells.null_count
    if is_whole and 0 <= (values := cells.to_numpy()).min() <= values.max() < 10**_MOST_DIGITS:
        return mix(values.astype(np.uint64))
    from pandas.util import hash_array

    text = _in_one_spelling(batch, name)
    if not allow_anonymous:
        batch.refuse(name, matches(text, "^$"), "names no user. Give each anonymous row an id of its own.")
    keys, is_number = np.empty(len(text), np.uint64), matches(text, f"^(0|[1-9][0-9]{{0,{_MOST_DIGITS - 1}}})$")
    keys[is_number] = mix(text.filter(is_number).cast(pa.uint64()).to_numpy())
    keys[~is_number] = hash_array(text.filter(~is_number).to_numpy(zero_copy_only=False), categorize=False)
    return np.where(matches(text, MISSING), row_keys(batch.positions), keys) if allow_anonymous else keys


def _in_one_spelling(batch: Batch, name: str) -> Column:
    """The ids as text, without what differs between two exports. One empty cell makes floats of a file's integers."""
    cells, text = batch.columns[name], batch.text(name)
    if isinstance(cells, pa.FloatingPointArray):  # Arrow spells a long one with an exponent
        values = batch.numbers(name)
        is_whole = (np.abs(values) < 2**63) & (values == np.floor(values))
        text = pc.if_else(is_whole, as_text(np.where(is_whole, values, 0).astype(np.int64)), text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, GUARD, r"\1")
    if pc.any(pc.ends_with(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    if (has_no_case := matches(text, f"@|^{UUID}$")).any():
        text = pc.if_else(has_no_case, pc.utf8_lower(text), text)
    return text


def row_keys(rows: Ints) -> Ints:
    """Those of rows that are units of their own. No user's number is this large."""
    return mix(rows.astype(np.uint64) + np.uint64(1 << 63))


def pair_codes(firsts: Ints, seconds: Ints) -> Ints:
    """A number for each row, which two rows share only if they share both of these. All count from 0."""
    return firsts.astype(np.int64) * (int(seconds.max()) + 1) + seconds


def _has_few_named(spare: SpareColumns, name: str) -> bool:
    """Whether the column is a flag or a kind with some empty cells, each of which would pass for one more user."""
    text = as_text(spare.first_cells[name])
    return bool(matches(text, MISSING).any()) and len(text.unique()) <= _HANDFUL


def _lie_within(inner: Ints, outer: Ints) -> bool:
    """Whether nearly all the rows of each inner user belong to one outer user."""
    repeats = len(inner) - (inner.max() + 1)
    pairs = len(np.unique(pair_codes(inner, outer)))
    return bool(len(inner) - pairs >= _NESTED_SHARE * repeats)
