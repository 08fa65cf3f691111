"""Who is behind each row."""

from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pc
from banditcert.logs.cells import as_text, matches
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
_HANDFUL = 20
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
    from pandas.util import hash_array

    parts = []
    for batch in table.batches([name]):
        text = batch.text(name)
        if not allow_anonymous:
            batch.refuse(name, matches(text, "^$"), "names no user. Give each anonymous row an id of its own.")
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, GUARD, r"\1")
        text = pc.if_else(pc.match_substring(text, "@"), pc.utf8_lower(text), text)
        hashes = hash_array(text.to_numpy(zero_copy_only=False), categorize=False)  # smaller than the ids
        parts.append(np.where(matches(text, MISSING) & allow_anonymous, batch.positions.astype(np.uint64), hashes))
    return factorize(np.concatenate(parts))[0].astype(np.int32)


def _has_few_named(spare: SpareColumns, name: str) -> bool:
    """Whether the column is a flag or a kind with some empty cells, each of which would pass for one more user."""
    text = as_text(spare.first_cells[name])
    return bool(matches(text, MISSING).any()) and len(text.unique()) <= _HANDFUL


def _lie_within(inner: Ints, outer: Ints) -> bool:
    """Whether nearly all the rows of each inner user belong to one outer user."""
    repeats = len(inner) - (inner.max() + 1)
    pairs = len(np.unique(inner.astype(np.int64) * (int(outer.max()) + 1) + outer))
    return bool(len(inner) - pairs >= _NESTED_SHARE * repeats)
