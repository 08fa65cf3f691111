"""Everything in a log but its contexts, checked row by row. It is small enough to stay in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.logs.cells import NUMBER, Batch, as_text, holds_numbers, matches
from banditcert.logs.ids import ActionId, id_order, id_text, kept_apart, spelling, typed
from banditcert.logs.limits import MAX_ACTIONS, batch_rows
from banditcert.logs.support import Support
from banditcert.logs.tables import Table

__all__ = ["ActionId", "Records", "Roles", "distinct_actions", "id_text", "read_probabilities", "read_records"]

# Probabilities that were rounded when they were written still count as equal.
_ROUNDING = 2e-3
_SMALLEST_PROPENSITY = 1e-100
# Warehouses end a time with "UTC", and Java with a name like [Europe/Paris] after the offset. ISO 8601 has neither.
_ZONE_NAME = r" ?(UTC|GMT)$|\[[\w/+-]+\]$"


@dataclass(frozen=True)
class Roles:
    """Which column holds what."""

    action: str
    reward: str
    propensity: str | None
    distribution: tuple[str, ...] = ()  # one column for each action, or one list-valued column
    group: str | None = None
    time: str | None = None

    @property
    def columns(self) -> list[str]:
        named = (self.action, self.reward, self.propensity, self.group, self.time, *self.distribution)
        return [name for name in named if name is not None]


@dataclass(frozen=True)
class Records:
    table: Table
    roles: Roles
    action_ids: tuple[ActionId, ...]
    actions_declared: bool  # the ids were given, not collected from the rows
    reward_range: tuple[float, float]
    actions: Ints  # positions in action_ids
    rewards: Floats
    propensities: Floats
    groups: Ints | None  # 0, 1, … in order of first appearance
    times: Floats | None
    support: Support = field(default_factory=Support)

    def distributions(self, rows: Ints) -> Callable[[int], Floats]:
        """A reader of `rows`: each call gives the logger's probabilities, (count, K), in the next `count` of them."""
        if (shares := self.support.shares) is not None:
            return lambda count: np.tile(shares, (count, 1))
        actions = len(self.action_ids)
        batches = self.table.batches(self.roles.distribution, rows, batch_rows(actions))
        spare: Floats = np.empty((0, actions))

        def take(count: int) -> Floats:
            nonlocal spare
            pieces = [spare]
            while sum(map(len, pieces)) < count:
                pieces.append(_distribution(next(batches), self.roles, actions))
            taken, spare = np.split(np.concatenate(pieces) if len(pieces) > 1 else spare, [count])
            return taken

        return take


def read_records(
    table: Table, roles: Roles, reward_range: tuple[float, float], action_ids: Sequence[ActionId] | None
) -> Records:
    low, high = map(float, reward_range)
    if not (np.isfinite(high - low) and low < high):
        raise InputError(f"The reward range must be two finite numbers, the lower one first, not {low:g} {high:g}.")
    declared = [] if action_ids is None else list(action_ids)
    index = {spelling(action): position for position, action in enumerate(declared)}
    if len(index) < len(declared) or len(index) > MAX_ACTIONS:
        raise InputError(f"{table.name}: actions must be distinct and within the limit of {MAX_ACTIONS:,}.")

    parts: dict[str, list[Any]] = {name: [] for name in ("actions", "rewards", "propensities", "groups", "times")}
    numeric_ids = True
    for batch in progress(table.batches(roles.columns, size=batch_rows(len(declared))), "reading"):
        numeric_ids &= table.is_text or roles.action in table.untyped or holds_numbers(batch.columns[roles.action])
        actions = _actions(batch, roles.action, index, closed=action_ids is not None)
        parts["actions"].append(actions)
        parts["rewards"].append(_rewards(batch, roles.reward, low, high))
        if roles.propensity is not None or roles.distribution:
            parts["propensities"].append(_propensities(batch, roles, actions, len(index)))
        if roles.group is not None:
            parts["groups"].append(_groups(batch, roles.group))
        if roles.time is not None:
            parts["times"].append(_times(batch, roles.time))
    if not parts["actions"]:
        raise InputError(f"{table.name} has no rows.")

    def joined(name: str) -> Any:
        return np.concatenate(parts.pop(name)) if parts[name] else None

    texts = list(index)
    if action_ids is None:
        texts.sort(key=id_order)
    ids = typed(kept_apart(texts)) if numeric_ids else kept_apart(texts)
    actions = np.argsort([index[text] for text in texts]).astype(np.int32)[joined("actions")]
    groups = None if roles.group is None else _first_seen_order(joined("groups"))
    rewards, propensities, times = joined("rewards"), joined("propensities"), joined("times")
    if propensities is None:  # declared shares will fill them in
        propensities = np.empty(0)
    return Records(
        table, roles, ids, action_ids is not None, (low, high), actions, rewards, propensities, groups, times
    )


def distinct_actions(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The ids that occur in a batch, and which of them each row has."""
    column = batch.columns[name]
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        distinct, codes = np.unique(column, return_inverse=True)
        return list(map(str, distinct)), codes
    encoded = batch.text(name).dictionary_encode()
    spell = id_text if holds_numbers(column) else spelling
    return list(map(spell, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def _actions(batch: Batch, name: str, index: dict[str, int], closed: bool) -> Ints:
    """Positions in `index`, which takes in new actions unless it is closed."""
    texts, codes = distinct_actions(batch, name)
    batch.refuse(name, np.array([not text for text in texts])[codes], "is no action. Fill it in, or remove the row.")
    if closed:
        if not index.keys() >= set(texts):
            by_value = {id_text(declared): declared for declared in index}
            texts = [text if text in index else by_value.get(id_text(text), text) for text in texts]
        unknown = np.array([text not in index for text in texts])[codes]
        batch.refuse(
            name, unknown, "is not among the actions that have a share or a column of probabilities, or were declared."
        )
    positions = [index.setdefault(text, len(index)) for text in texts]
    if len(index) > MAX_ACTIONS:
        raise InputError(
            f"{batch.source}, column {name!r}: more than the limit of {MAX_ACTIONS:,} actions. "
            "Check --action, or merge similar actions."
        )
    return np.array(positions, np.int32)[codes]


def _rewards(batch: Batch, name: str, low: float, high: float) -> Floats:
    rewards = batch.numbers(name, "Write rewards as numbers, or as true and false.")
    batch.refuse(name, np.isnan(rewards), "is no reward. Fill it in: dropping such rows would bias the result.")
    batch.refuse(
        name,
        (rewards < low) | (rewards > high),
        f"is outside the reward range [{low:g}, {high:g}]. Declare every possible reward with --reward-range LO HI.",
    )
    return rewards


def read_probabilities(batch: Batch, name: str) -> Floats:
    values = batch.numbers(name)
    _check_probabilities(batch, name, values)
    return np.minimum(values, 1)


def _check_probabilities(batch: Batch, name: str, values: Floats) -> None:
    bad = ~((values >= 0) & (values <= 1 + 1e-6))
    if bad.any():
        cause = "Record it as a number from 0 to 1."
        if 1 < values[bad.argmax()] <= 100:
            cause = "The column is probably in percent: divide it by 100."
        batch.refuse(name, bad, f"is not a probability. {cause}")


def _distribution(batch: Batch, roles: Roles, count: int) -> Floats:
    if len(roles.distribution) == count:
        matrix = np.column_stack([read_probabilities(batch, name) for name in roles.distribution])
    else:
        matrix = batch.vectors(roles.distribution[0], count).astype(np.float64, copy=False)
    totals = matrix.sum(axis=1)
    bad = ~((np.abs(totals - 1) <= _ROUNDING + 5e-5 * count) & (matrix.min(axis=1) >= 0))
    if bad.any():
        total = totals[bad.argmax()]
        advice = "They are probably in percent." if abs(total - 100) < 1 else "Give every action one, and nothing else."
        problem = f"the probabilities of all actions must be at least 0 and sum to 1, but sum to {total:.6g}. {advice}"
        batch.fail(" … ".join(dict.fromkeys([roles.distribution[0], roles.distribution[-1]])), bad.argmax(), problem)
    return matrix


def _propensities(batch: Batch, roles: Roles, actions: Ints, count: int) -> Floats:
    impossible = "cannot be the probability of an action that was taken. Record the logger's own, unrounded."
    if roles.distribution:
        listed = np.minimum(_distribution(batch, roles, count)[np.arange(len(batch)), actions], 1)
        if (zero := listed < _SMALLEST_PROPENSITY).any():
            row = int(zero.argmax())
            batch.fail(roles.distribution[actions[row] % len(roles.distribution)], row, f"0 {impossible}")
    if roles.propensity is None:
        return listed
    propensities = read_probabilities(batch, roles.propensity)
    batch.refuse(roles.propensity, propensities < _SMALLEST_PROPENSITY, impossible)
    if not roles.distribution:
        return propensities
    differs = np.abs(listed - propensities) > np.minimum(_ROUNDING, 0.05 * propensities + 5e-5)
    batch.refuse(roles.propensity, differs, "disagrees with the taken action's own p_ column. Correct one of them.")
    return listed


def _groups(batch: Batch, name: str) -> Ints:
    """A 64-bit hash of each row's user, which takes less memory than the ids."""
    from pandas.util import hash_array

    text = batch.text(name)
    batch.refuse(name, matches(text, "^$"), "names no user. Give each anonymous row an id of its own.")
    return hash_array(text.to_numpy(zero_copy_only=False))


def _first_seen_order(hashes: Ints) -> Ints:
    from pandas import factorize

    return factorize(hashes)[0].astype(np.int32)


def _times(batch: Batch, name: str) -> Floats:
    import pandas as pd

    column = batch.columns[name]
    if holds_numbers(column) or matches(as_text(column), NUMBER).all():
        times = batch.numbers(name)
    else:
        cells = (
            column
            if pa.types.is_timestamp(column.type)
            else pc.replace_substring_regex(batch.text(name), _ZONE_NAME, "")
        )
        parsed = pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        times = (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    batch.refuse(name, ~np.isfinite(times), "is not a time. Use numbers, or dates like 2024-01-31 14:00:00.")
    return times
