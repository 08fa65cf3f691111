"""A policy that is a user's own function or fitted model, and the contexts in the form that it expects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import as_dense, is_sparse
from banditcert.logs.cells import Batch
from banditcert.logs.columns import matches
from banditcert.logs.large.rest import over_pieces
from banditcert.logs.limits import batch_rows
from banditcert.logs.log import Log
from banditcert.logs.tables import MATRIX
from banditcert.logs.values import MISSING, NUMBER

# A text file's column has the first of these types whose pattern all its cells match, as in pandas. Else it is text.
_TYPES: dict[type, str] = {bool: r"(?i)^(true|false)$", int: r"^[+-]?\d+$", float: f"{NUMBER}|{MISSING}"}


def is_function(policy: Any) -> bool:
    return callable(policy) or hasattr(policy, "predict")


@dataclass(frozen=True)
class OwnFunction:
    """It is settled once for a whole log, so that every piece of a large one looks alike to it.

    It gets an array or a sparse matrix if the log was made from one. Otherwise it gets a DataFrame, whose index holds
    the rows' positions in the table that the log was read from.

    Attributes:
        call: takes a batch of contexts.
        names: the columns that it is shown.
        labels: its own names for them, if it is a model that was fitted to a DataFrame.
        takes_array: it is a model that was fitted to an array.
        types: those of the columns, if they are a text file's.
        with_gaps: any other's columns of integers that have an empty cell, which makes them floats in every batch.
        classes: the actions that its columns stand for, if it is a classifier's `predict_proba`.
    """

    call: Callable[[Any], Any]
    names: list[str]
    labels: Sequence[str] | None
    takes_array: bool
    types: dict[str, type]
    with_gaps: set[str]
    classes: Sequence[Any] | None

    @classmethod
    def of(cls, policy: Any, log: Log) -> Self:
        is_model, labels = hasattr(policy, "predict"), getattr(policy, "feature_names_in_", None)
        if is_model and not (log.spec.action_range or hasattr(policy, "classes_")):
            raise InputError(f"{type(policy).__name__} is not a fitted classifier whose classes are actions.")
        names = _shown_columns(log, labels)
        is_text = log.context_columns.table.is_text
        types, with_gaps = (_types(log, names), set[str]()) if is_text else ({}, _integers_with_gaps(log, names))
        owner = getattr(policy, "__self__", None) if getattr(policy, "__name__", "") == "predict_proba" else None
        call, takes_array = policy.predict if is_model else policy, is_model and labels is None
        return cls(call, names, labels, takes_array, types, with_gaps, getattr(owner, "classes_", None))

    def answers(self, log: Log, rows: Ints) -> Iterator[tuple[Any, Ints]]:
        """Its answer for each batch of the sorted `rows`, with the rows of that batch."""
        table = log.context_columns.table
        for batch in table.batches(self.names, rows, batch_rows(len(self.names) + len(log.action_ids))):
            contexts = self._contexts(batch, log)
            answer = self.call(contexts)
            _require_same_order(contexts, answer)
            yield answer if self.classes is None else pd.DataFrame(answer, columns=self.classes), batch.positions

    def _contexts(self, batch: Batch, log: Log) -> Any:
        if self.names == [MATRIX] and not isinstance(matrix := batch.columns[MATRIX], pa.Array):
            return matrix if self.labels is None else pd.DataFrame(as_dense(matrix), columns=self.labels)
        labels = self.names if self.labels is None else self.labels
        columns = {label: self._cells(batch, name) for label, name in zip(labels, self.names, strict=True)}
        frame = pd.DataFrame(columns, log.records.in_source(batch.positions))
        return frame.to_numpy() if self.takes_array else frame

    def _cells(self, batch: Batch, name: str) -> Any:
        kind = self.types.get(name)
        if kind is int:  # a float would round a long id
            return pd.to_numeric(np.asarray(batch.text(name)))
        if name in self.with_gaps and isinstance(batch.columns[name], pa.IntegerArray):
            return batch.numbers(name)
        column = batch.numbers(name).astype(kind) if kind in (bool, float) else batch.columns[name]
        if is_sparse(column):
            return [column[row : row + 1] for row in range(len(batch))]
        if isinstance(column, np.ndarray):
            return column if column.ndim == 1 else list(column)
        values = column.to_pandas()
        return values.mask(values == "").array if kind is str else values.array


def _require_same_order(contexts: Any, answer: Any) -> None:
    """Answers go by position. One whose index has the same rows in another order was probably meant to be aligned."""
    if not (hasattr(contexts, "iloc") and hasattr(answer, "iloc")) or len(answer) != len(contexts):
        return
    is_unlabelled = np.array_equal(answer.index, np.arange(len(answer)))
    if not (is_unlabelled or answer.index.equals(contexts.index)) and contexts.index.isin(answer.index).all():
        raise InputError(
            "The index of the policy's answer has the rows of its contexts in another order. Return "
            "answer.loc[contexts.index], or an array if the order is right."
        )


def _shown_columns(log: Log, labels: Sequence[str] | None) -> list[str]:
    """Those that the `labels` mean, or else all the contexts. Unlike a learner, it may read the time or the user."""
    contexts, table = log.context_columns, log.context_columns.table
    if contexts.names == (MATRIX,):
        return [MATRIX]
    allowed = [name for name in table.columns if name in {*contexts.names, *contexts.set_aside}]
    if labels is None:
        return allowed
    if absent := [label for label in labels if table.find(label) not in allowed]:
        raise InputError(f"The policy needs the column {absent[0]!r}, which is not among the contexts of {table.name}.")
    return [str(table.find(label)) for label in labels]


def _types(log: Log, names: Sequence[str]) -> dict[str, type]:
    """They go by every row, also of a large log."""

    def ruled_out_in(piece: Log) -> set[tuple[str, type]]:
        found = set()
        for batch in piece.context_columns.table.batches(names):
            for name in names:
                distinct = pa.compute.unique(batch.text(name))
                for kind, pattern in _TYPES.items():
                    if (name, kind) not in found and not matches(distinct, pattern).all():
                        found.add((name, kind))
        return found

    ruled_out = over_pieces(log, ruled_out_in, names)
    return {name: next((kind for kind in _TYPES if (name, kind) not in ruled_out), str) for name in names}


def _integers_with_gaps(log: Log, names: Sequence[str]) -> set[str]:
    first = next(log.context_columns.table.batches(names, size=1)).columns
    whole = [name for name in names if isinstance(first[name], pa.IntegerArray)]

    def gaps_in(piece: Log) -> set[str]:
        batches = piece.context_columns.table.batches(whole)
        return {name for batch in batches for name in whole if batch.columns[name].null_count}

    return over_pieces(log, gaps_in, whole) if whole else set()
