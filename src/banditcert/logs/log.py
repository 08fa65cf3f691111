"""The log of a bandit policy, checked and ready to learn from."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback
from banditcert.logs.cells import as_column
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.declarations import with_support
from banditcert.logs.ids import ActionId
from banditcert.logs.readers.objects import as_table, check_same_order
from banditcert.logs.records import Records, Roles, read_records
from banditcert.logs.support import Support
from banditcert.logs.tables import in_memory


class Log:
    """Contexts, the actions that a logging policy took in them, their rewards, and the logger's propensities.

    Build one from arrays, whose rows are paired by position. `read_log` builds one from a file or a whole table.
    `len(log)` is its number of rows.

    Args:
        contexts: (rows, features) numbers; a DataFrame, or another table that `read_log` takes; or None for a log
            without contexts.
        actions: (rows,) the id of each action that was taken: integers, strings, booleans or floats.
        rewards: (rows,) numbers within `reward_range`.
        propensities: (rows,) the logger's probability of the action that it took, or (rows, K) that of every action.
        action_ids: every action, in the order of those K columns. By default these are 0 … K - 1, or else the sorted
            distinct actions.
        reward_range: the lowest and highest reward that could ever occur.
        lower_is_better: the rewards are costs.
        groups: (rows,) the user behind each row, where users repeat.
        times: (rows,) numbers or timestamps. A policy then learns on early rows and is certified on late ones.
        min_propensity: the logger gave every action at least this probability, in every row.

    Raises:
        InputError: the arrays differ in length, pandas indexes show them to be in different orders, or a value is
            missing or out of its range. The message names the first bad row, counted from 1.

    Example:
        >>> log = Log([[25], [61], [38]], ["mail", "none", "mail"], rewards=[1, 0, 0], propensities=[0.8, 0.2, 0.8])
        >>> log
        <Log of 3 rows and 2 actions>
        >>> log.action_ids, log.support.source
        (('mail', 'none'), 'constant')
    """

    def __init__(
        self,
        contexts: Any,
        actions: Any,
        rewards: Any,
        propensities: Any,
        *,
        action_ids: Sequence[ActionId] | None = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        lower_is_better: bool = False,
        groups: Any = None,
        times: Any = None,
        min_propensity: float | None = None,
    ) -> None:
        given = {"actions": actions, "rewards": rewards, "propensities": propensities, "groups": groups, "times": times}
        check_same_order({"contexts": contexts} | given)
        arrays = {name: _as_array(name, values) for name, values in given.items() if values is not None}
        if absent := {"actions", "rewards", "propensities"} - arrays.keys():
            raise InputError(f"A log needs its {min(absent)}.")
        rows = len(arrays["actions"])
        table = as_table(np.empty((rows, 0)) if contexts is None else contexts, keep_empty_rows=True)
        lengths = {name: len(values) for name, values in arrays.items()}
        lengths["contexts"] = sum(map(len, table.batches([])))
        if len(set(lengths.values())) > 1:
            raise InputError(f"A log's arrays must have the same number of rows, but they have {lengths}.")

        whole = arrays["propensities"].ndim == 2
        if whole and action_ids is None:
            action_ids = _ids_of_columns(arrays["actions"], arrays["propensities"].shape[1])
        roles = Roles(
            action="actions",
            reward="rewards",
            propensity=None if whole else "propensities",
            distribution=("propensities",) if whole else (),
            group=None if groups is None else "groups",
            time=None if times is None else "times",
        )
        feedback = in_memory("the log", rows, {name: as_column(values) for name, values in arrays.items()})
        self.records = with_support(read_records(feedback, roles, reward_range, action_ids), None, min_propensity)
        self.context_columns = ContextColumns(table, table.columns, table.labels)
        self.lower_is_better = lower_is_better

    @classmethod
    def assembled(cls, records: Records, context_columns: ContextColumns, lower_is_better: bool) -> Self:
        """Return a log of checked `records`, `context_columns` and `lower_is_better`. `read_log` builds one so."""
        log = cls.__new__(cls)
        log.records, log.context_columns, log.lower_is_better = records, context_columns, lower_is_better
        return log

    def __len__(self) -> int:
        return len(self.records.actions)

    def __repr__(self) -> str:
        return f"<Log of {len(self):,} rows and {len(self.action_ids):,} actions>"

    @property
    def action_ids(self) -> tuple[ActionId, ...]:
        """The K distinct actions. Every (rows, K) array has its columns in this order."""
        return self.records.action_ids

    @property
    def actions(self) -> Any:
        """(rows,) the id of the action that was taken in each row."""
        return np.array(self.action_ids)[self.records.actions]

    @property
    def rewards(self) -> Floats:
        """(rows,) each row's reward, or its cost, in the log's own units."""
        return self.records.rewards

    @property
    def propensities(self) -> Floats:
        """(rows,) the logger's probability of the action that it took. Rounded constants are rescaled to sum to 1."""
        return self.records.propensities

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and highest reward that could occur, as declared."""
        return self.records.reward_range

    @property
    def support(self) -> Support:
        """What is known of the logger's probabilities of the actions that it did not take."""
        return self.records.support

    def unit_rewards(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return the rewards at the positions `rows`, by default all, scaled to [0, 1] so that higher is better."""
        low, high = self.reward_range
        return (high - self.rewards[rows] if self.lower_is_better else self.rewards[rows] - low) / (high - low)

    def in_own_units(self, unit_reward: float) -> float:
        """Return `unit_reward`, a value on the scale of `unit_rewards`, in the log's own units."""
        low, high = self.reward_range
        return low + (high - low) * (1 - unit_reward if self.lower_is_better else unit_reward)

    def feedback(self, rows: Ints, distribution: Floats | None = None) -> Feedback:
        """Return some rows as the PAC-Bayes trainer takes them, with costs in [-1, 0].

        Args:
            rows: their positions in the log.
            distribution: (rows, K) the logger's probability of every action in them, for bounds that need it.
        """
        actions = self.records.actions[rows].astype(np.int64)
        return Feedback(actions, -self.unit_rewards(rows), self.propensities[rows], distribution)


def _as_array(name: str, values: Any) -> Any:
    try:
        array = values if hasattr(values, "iloc") and values.ndim == 1 else np.asarray(values)
    except ValueError as error:
        raise InputError(f"The {name} are not an array: {error}") from error
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1 and not (name == "propensities" and array.ndim == 2 and array.dtype.kind in "iuf"):
        raise InputError(f"The {name} must hold one value for each row, but their shape is {array.shape}.")
    return array


def _ids_of_columns(actions: Any, count: int) -> list[Any]:
    distinct = set(np.asarray(actions).tolist())
    if distinct <= set(range(count)):
        return list(range(count))
    if len(distinct) == count and len(set(map(type, distinct))) == 1:
        return sorted(distinct)
    raise InputError(f"Pass action_ids, to say which action each of the {count} columns of propensities stands for.")
