"""A log's other outcomes, and the segments in which they are judged."""

import copy
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError
from banditcert.core.sums import Span
from banditcert.features.labels import IDENTIFIER, categories_of, folded
from banditcert.logs.large.rest import derived, over_pieces
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.structure.changes import actions_by_kind, shares_differ
from banditcert.logs.structure.totals import range_of_totals
from banditcert.logs.tables import Table, column_key

MOST_SEGMENTS = 50
_SEGMENTS = WeakKeyDictionary[Log, dict[str, tuple[dict[str, str], Ints]]]()  # so that a column is read just once


@dataclass(frozen=True)
class Outcome:
    """Another column that was recorded after the action.

    Attributes:
        name: the column's own name.
        cell_span: the lowest and highest that a cell can be.
        span: the same for a value. That is a user's total where rewards are, and otherwise a cell times the `factor`.
        delta_share: that which goes with this span.
    """

    name: str
    cell_span: tuple[float, float]
    span: tuple[float, float]
    factor: float = 1.0
    delta_share: float = 1.0

    @classmethod
    def of(cls, log: Log, name: str, span: tuple[float, float] | None) -> Self:
        """By default its cells are from 0 to 1. The reward has its own range."""
        records = log.records
        if column_key(name) == column_key(log.spec.reward):
            return cls(log.spec.reward, log.reward_range, log.reward_range, delta_share=records.delta_share)
        table = _table_of_cells(log)
        name, (low, high) = require_column(table, name, "guardrails"), span or (0.0, 1.0)
        if name in log.spec.columns:
            raise InputError(
                f"{table.name}: the column {name!r} has another role, so it is no outcome for a guardrail."
            )
        if not 0 < high - low < np.inf:
            raise InputError(f"The range of {name!r} must be two finite numbers, the lower one first.")
        outcome = cls(name, (low, high), (low, high))
        seen = over_pieces(log, lambda piece: Span.of(outcome.values(piece)), [name])  # which checks every cell
        if records.added_up is None or records.is_sizing is None:
            return outcome
        cells, users = outcome._cells(log), records.added_up.totals
        # Cutting a total would hide a harm.
        span, share = range_of_totals(cells, (low, high), users, records.is_sizing, must_hold=seen)
        return replace(outcome, span=span, delta_share=share)

    def times(self, factor: float) -> Self:
        return replace(self, span=(factor * self.span[0], factor * self.span[1]), factor=factor)

    def values(self, log: Log) -> Floats:
        """One for each row of the log, or of a piece of it."""
        if self.name == log.spec.reward:
            return self.factor * log.rewards
        cells, added_up = self._cells(log), log.records.added_up
        return self.factor * (cells if added_up is None else np.bincount(added_up.totals, cells))

    def _cells(self, log: Log) -> Floats:
        name, (low, high), parts = self.name, self.cell_span, []
        advice = f'Write every value that could occur after the guardrail\'s margin, as in "{name} <= 2 in 0 to 500".'
        for batch in _table_of_cells(log).batches([name]):
            parts.append(values := batch.numbers(name, "Write outcomes as numbers, or as true and false."))
            batch.refuse(
                name, np.isnan(values), "is no outcome. Fill it in or, if it is still to arrive, pass --until."
            )
            batch.refuse(name, (values < low) | (values > high), f"is outside the range [{low:g}, {high:g}]. {advice}")
        return np.concatenate(parts)


def _table_of_cells(log: Log) -> Table:
    return log.context_columns.table if log.records.added_up is None else log.records.added_up.table


def read_segments(log: Log, name: str) -> tuple[str, dict[str, Callable[[Log], Mask]]]:
    """The column's own name, and what finds the rows with each of its values. Case or a stray space makes no other."""
    table = log.context_columns.table
    name = require_column(table, name, "guardrails")
    spellings, actions = over_pieces(log, partial(_spellings_and_actions, name), [name])
    labels = {key: each[0] for key, each in spellings.items()}
    _require_few(len(labels), table, name)
    if name == log.spec.group or any(re.search(IDENTIFIER, label) for label in labels.values()):
        raise InputError(f"{table.name}: {name!r} names people, so it cannot make segments.")
    if shares_differ(list(actions.values())):
        raise InputError(
            f"{table.name}: the arms' shares differ with {name!r} by more than chance, so it seems to come after the "
            "action. A segment must be known before acting."
        )
    return name, {labels[key]: partial(_rows_of_segment, name, key) for key in sorted(labels, key=labels.__getitem__)}


def _spellings_and_actions(name: str, log: Log) -> tuple[dict[str, list[str]], dict[str, Ints]]:
    labels, numbers = _segments(log, name)
    actions = dict(zip(labels, actions_by_kind(log.records, numbers), strict=False))
    return {key: [label] for key, label in labels.items()}, actions


def _rows_of_segment(name: str, key: str, log: Log) -> Mask:
    if name not in (known := _SEGMENTS.setdefault(log, {})):
        known[name] = _segments(log, name)
    labels, numbers = known[name]
    if key not in labels:  # a piece of a large log may lack a segment
        return np.zeros(len(numbers), bool)
    return numbers == list(labels).index(key)


def _segments(log: Log, name: str) -> tuple[dict[str, str], Ints]:
    """Each segment's first spelling by its folded one, and for each row, the place of its segment among those."""
    table, labels, parts = log.context_columns.table, dict[str, str](), []
    for batch in table.batches([name]):
        texts, codes = categories_of(batch, name)
        for text in texts:
            labels.setdefault(folded(text), text)
        _require_few(len(labels), table, name)
        parts.append(np.array([list(labels).index(folded(text)) for text in texts], np.int8)[codes])
    return labels, np.concatenate(parts)


def _require_few(count: int, table: Table, name: str) -> None:
    if count > MOST_SEGMENTS:
        raise InputError(f"{table.name}: {name!r} would make more than {MOST_SEGMENTS} segments. Merge its values.")


def with_outcomes(log: Log, names: Collection[str]) -> Log:
    """The log with these columns among its outcomes, which are no features."""
    if not (names := [name for name in names if name not in (log.spec.reward, *log.spec.outcomes)]):
        return log
    return derived(log, partial(_with_outcomes, names))


def _with_outcomes(names: list[str], log: Log) -> Log:
    changed, contexts = copy.copy(log), log.context_columns
    changed.records = replace(log.records, spec=replace(log.spec, outcomes=(*log.spec.outcomes, *names)))
    changed.context_columns = replace(contexts, names=tuple(name for name in contexts.names if name not in names))
    return changed
