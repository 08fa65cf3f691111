"""The log of a bandit policy, checked and ready to learn from."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback
from banditcert.logs.catalogue import Catalogue, read_items
from banditcert.logs.columns import as_column, holds_numbers
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.continuous import read_any_records, refuse_numeric_actions
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.inheritance import inherited, note_on
from banditcert.logs.limits import batch_rows
from banditcert.logs.misspelling import refuse_misspelt_actions
from banditcert.logs.offers import as_list_column, cell_lists
from banditcert.logs.pairs import PAIR_FEATURES, PairColumns
from banditcert.logs.readers.objects import as_table, check_same_order, is_sequence
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.records import Records
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.finding import with_structure
from banditcert.logs.support import Support
from banditcert.logs.tables import Table, in_memory, with_column

# It takes the specs that some policies remember, and whether another is to be learned. None says that nothing changes.
Inheriting: TypeAlias = Callable[[Sequence[LogSpec], bool], "Log | None"]
# The columns that some of the arrays become.
_USUAL_COLUMNS = {"actions": "action", "rewards": "reward", "propensities": "propensity"}


class Log:
    """Contexts, the actions that a logging policy took in them, their rewards, and the logger's propensities.

    Build one from arrays, whose rows are paired by position. `read_log` builds one from a file or a whole table.
    `len(log)` is its number of rows. Where each user keeps one action, it has a row for each user, with their total.

    Args:
        contexts: (rows, features) numbers; a DataFrame, or another table that `read_log` takes; or None for a log
            without contexts.
        actions: (rows,) the id of each action that was taken: integers, strings, booleans or floats.
        rewards: (rows,) numbers within `reward_range`.
        propensities: (rows,) the logger's probability of the action that it took, or (rows, K) that of every action.
        action_ids: every action, in the order of those K columns. By default these are 0 … K - 1, or else the sorted
            distinct actions.
        reward_range: the lowest and highest reward that could ever occur. By default 0 and 1, or those of the saved
            policy that is judged on this log.
        clip: in place of the range's upper end, a cap up to which each reward counts, or "auto".
        lower_is_better: the rewards are costs. By default they are not, unless they were for that policy.
        groups: (rows,) the user behind each row, where users repeat. Like `times`, `weights` and `positions`, it is
            looked for among the contexts' columns by default, and False says that there is none.
        per: "user" to judge each user's total reward, or "decision". By default, "user" where users keep their action.
        times: (rows,) numbers or timestamps. A policy then learns on early rows and is certified on late ones.
        weights: (rows,) sampling weights, where only some of the rows were kept.
        positions: (rows,) positions in ranked lists. See docs/rankings.md.
        requests: (rows,) with those, an id for the list that each row is part of.
        estimated: the propensities were fitted or, if they are None, are to be. See docs/estimated.md.
        min_propensity: the logger gave every action at least this probability, in every row.
        action_range: for a continuous action, the lowest and highest that could be taken. `propensities` are then the
            logger's densities. See docs/prices.md.
        min_density: the logger had at least this density over that whole range, in every row.
        items: the actions' features, as an array whose row numbers are their ids, a DataFrame whose index is, or any
            table that `read_log` takes for them. See docs/items.md.
        candidates: for each row, a list of the ids that could be chosen. `propensities` may then be a list for each
            row too, in the same order.
        pair_features: (rows, candidates) or (rows, candidates, features), or such lists: numbers about a row and one
            of its candidates together.

    Attributes:
        notes: what the reader has to say of this log, such as lines that it skipped.
        young_rows: how many rows `read_log` left out as later than `until`.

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

    records: Records
    context_columns: ContextColumns
    pair_columns: PairColumns
    _inheriting: Inheriting

    def __init__(
        self,
        contexts: Any,
        actions: Any,
        rewards: Any,
        propensities: Any,
        *,
        action_ids: Sequence[ActionId] | None = None,
        reward_range: tuple[float, float] | None = None,
        clip: float | str | None = None,
        lower_is_better: bool | None = None,
        groups: Any = None,
        per: str | None = None,
        times: Any = None,
        weights: Any = None,
        positions: Any = None,
        requests: Any = None,
        estimated: bool | None = None,
        min_propensity: float | None = None,
        action_range: tuple[float, float] | None = None,
        min_density: float | None = None,
        items: Any = None,
        candidates: Any = None,
        pair_features: Any = None,
    ) -> None:
        structure = {"group": groups, "time": times, "weight": weights, "position": positions, "request": requests}
        given = {"actions": actions, "rewards": rewards, "propensities": propensities}
        given |= {f"{role}s": values for role, values in structure.items() if values is not False}
        lists = {"candidates": candidates, PAIR_FEATURES: pair_features}
        check_same_order({"contexts": contexts} | given | lists)
        if candidates is not None and is_sequence(propensities) and not np.isscalar(_first(propensities)):
            lists["propensities"] = given.pop("propensities")
        arrays = {name: _as_array(name, values) for name, values in given.items() if values is not None}
        arrays |= {name: as_list_column(values, name) for name, values in lists.items() if values is not None}
        for name in ("actions", "rewards") if estimated else ("actions", "propensities", "rewards"):
            if name not in arrays:
                raise InputError(f"A log needs its {name}.")
        table = _contexts_beside(arrays, contexts)

        is_matrix = "propensities" not in lists and np.ndim(arrays.get("propensities", 0)) == 2
        if is_matrix:
            named = _named_columns(propensities, arrays["actions"])
            if action_ids is None:
                action_ids = named
            elif named:
                arrays["propensities"] = _in_order(arrays["propensities"], named, action_ids)
            if action_ids is None and items is None and candidates is None:
                action_ids = _ids_of_columns(arrays["actions"], arrays["propensities"].shape[1])

        # Each array becomes a column under its argument's name, which gives it its role.
        if is_matrix or "propensities" in lists:
            spec = LogSpec(propensity=None, distribution=("propensities",))
        else:
            spec = LogSpec(propensity=None) if propensities is None else LogSpec()
        roles: dict[str, Any] = {role: f"{role}s" for role in structure if f"{role}s" in arrays}
        roles |= {role: False for role, values in structure.items() if values is False}
        spec = spec.stating(
            estimated=estimated,
            reward_range=reward_range,
            lower_is_better=lower_is_better,
            min_propensity=min_propensity,
            per=per,
            clip=clip,
            action_range=action_range,
            min_density=min_density,
            candidates=None if candidates is None else "candidates",
            **roles,
        )
        cells = {}
        for name, values in arrays.items():
            column = name if name in spec.columns else _USUAL_COLUMNS.get(name, name)
            cells[column] = values if name in lists else as_column(values)
        feedback = in_memory("the log", len(arrays["actions"]), cells)
        if items is None and action_ids is None:
            refuse_numeric_actions(feedback, spec)
        catalogue = catalogue_for(feedback, spec, None if items is None else read_items(items), action_ids)

        contexts = ContextColumns(table, table.columns, table.labels)
        if pair_features is not None:
            require(candidates is not None, "With pair_features, candidates", candidates, "given")
            contexts = replace(contexts, table=with_column(table, PAIR_FEATURES, cells[PAIR_FEATURES]))

        def assemble(log: Log, options: dict[str, Any]) -> Log:
            records = read_any_records(feedback, spec.inheriting(options), action_ids, catalogue)
            log._assemble(records, contexts, note_on(options), young_rows=0)
            if pair_features is not None:
                log.pair_columns = replace(log.pair_columns, lists=(*log.pair_columns.lists, PAIR_FEATURES))
            return log

        def inheriting(remembered: Sequence[LogSpec], _: bool) -> Log | None:
            options = inherited(spec, remembered, find=lambda _: None)
            return assemble(copy.copy(self), options) if options else None

        assemble(self, {})._inheriting = inheriting

    def _assemble(self, records: Records, contexts: ContextColumns, notes: list[str], young_rows: int) -> None:
        records, contexts, findings = with_structure(records, contexts)
        refuse_misspelt_actions(records)
        self.records, self.context_columns, self.pair_columns = records, contexts, PairColumns()
        self.notes, self.young_rows = notes + findings, young_rows
        if records.catalogue is not None:
            self.pair_columns, self.context_columns = PairColumns.find(contexts, records.action_ids, records.lists)

    @classmethod
    def assembled(cls, records: Records, context_columns: ContextColumns, notes: list[str], young_rows: int) -> Self:
        """Return a log of checked `records` and `context_columns`, with the reader's `notes` and `young_rows`."""
        log = cls.__new__(cls)
        log._assemble(records, context_columns, notes, young_rows)
        return log

    def __len__(self) -> int:
        return len(self.records.actions)

    def __repr__(self) -> str:
        return f"<Log of {len(self):,} rows and {len(self.action_ids):,} actions>"

    @property
    def spec(self) -> LogSpec:
        """How the log was read: the options of `read_log`, with each column under the name that the source gives it."""
        return self.records.spec

    @property
    def lower_is_better(self) -> bool:
        """Whether the rewards are costs."""
        return self.spec.lower_is_better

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

    @property
    def catalogue(self) -> Catalogue | None:
        """The items with their features, if the log has items or candidates."""
        return self.records.catalogue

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


def with_records(log: Log, **changes: Any) -> Log:
    """A copy of the log in which these fields of its records are changed."""
    changed = copy.copy(log)
    changed.records = replace(log.records, **changes, rest=None)  # which only `derived` can change alike
    return changed


def catalogue_for(
    table: Table, spec: LogSpec, items: Catalogue | None, action_ids: Sequence[ActionId] | None
) -> Catalogue | None:
    """The items, or with only lists of candidates, whatever those hold. Declared actions choose and order the items."""
    if items is None and spec.candidates is None:
        return None
    if action_ids is not None:
        cells = as_column(list(action_ids))
        items = items or Catalogue.of_cells([cells], holds_numbers_in(table, spec.action), table.name)
        if ((numbers := items.numbers(cells)) < 0).any():
            raise InputError(f"The items have no row for the action {action_ids[int(numbers.argmin())]!r}. Add one.")
        return items.only(numbers)
    if items is None and (name := spec.candidates) is not None:
        listed = (cell_lists(batch, name).values for batch in table.batches([name], size=batch_rows(64)))
        return Catalogue.of_cells(listed, holds_numbers_in(table, spec.action), table.name)
    return items


def holds_numbers_in(table: Table, name: str) -> bool:
    """Or may do, as any column of a text file may."""
    first = islice(table.batches([name]), 1)
    return table.lacks_type(name) or any(holds_numbers(batch.columns[name]) for batch in first)


def _contexts_beside(arrays: dict[str, Any], contexts: Any) -> Table:
    """The contexts as a table, which must have as many rows as each of the arrays."""
    given = np.empty((len(arrays["actions"]), 0)) if contexts is None else contexts
    table = as_table(given, Reading(are_contexts=True))
    lengths = {name: len(values) for name, values in arrays.items()}
    lengths["contexts"] = sum(map(len, table.batches([])))
    if len(set(lengths.values())) > 1:
        raise InputError(f"A log's arrays must have the same number of rows, but they have {lengths}.")
    return table


def _first(values: Any) -> Any:
    first = next(iter(values), 0)
    return first.as_py() if hasattr(first, "as_py") else first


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


def _named_columns(probabilities: Any, actions: Any) -> list[Any] | None:
    """The actions that a table's columns are named after, as `mail` or `p_mail`. None if they are only numbered."""
    names = list(getattr(probabilities, "column_names", None) or getattr(probabilities, "columns", ()))
    taken = {id_text(action): action for action in set(np.asarray(actions).tolist())}
    if names == list(range(len(names))):
        return None
    for ids in (names, [str(name).removeprefix("p_") for name in names]):
        if taken.keys() <= set(map(id_text, ids)):
            return [taken.get(id_text(each), each) for each in ids]
    if taken.keys() & set(map(id_text, [*names, *ids])) or not set(taken.values()) <= set(range(len(names))):
        raise InputError(f"Name the columns of propensities after the actions, not {', '.join(map(str, names[:5]))}.")
    return None


def _in_order(probabilities: Floats, named: Sequence[Any], action_ids: Sequence[ActionId]) -> Floats:
    columns = {id_text(action): column for column, action in enumerate(named)}
    if columns.keys() != set(map(id_text, action_ids)):
        raise InputError("The columns of propensities are named after other actions than action_ids.")
    return probabilities[:, [columns[id_text(action)] for action in action_ids]]


def _ids_of_columns(actions: Any, count: int) -> list[Any]:
    distinct = set(np.asarray(actions).tolist())
    if distinct <= set(range(count)):
        return list(range(count))
    if len(distinct) == count and len(set(map(type, distinct))) == 1:
        return sorted(distinct)
    raise InputError(f"Pass action_ids, to say which action each of the {count} columns of propensities stands for.")
