"""A policy that is a user's own function or fitted model, and the contexts in the form that it expects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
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
        numeric: the columns of a text file that hold numbers.
        classes: the actions that its columns stand for, if it is a classifier's `predict_proba`.
    """

    call: Callable[[Any], Any]
    names: list[str]
    labels: Sequence[str] | None
    takes_array: bool
    numeric: set[str]
    classes: Sequence[Any] | None

    @classmethod
    def of(cls, policy: Any, log: Log) -> Self:
        is_model, labels = hasattr(policy, "predict"), getattr(policy, "feature_names_in_", None)
        if is_model and not (log.spec.action_range or hasattr(policy, "classes_")):
            raise InputError(f"{type(policy).__name__} is not a fitted classifier whose classes are actions.")
        names, numeric = _shown_columns(log, labels), set[str]()
        if log.context_columns.table.is_text:
            numeric = set(names) - over_pieces(log, partial(_worded_columns, names), names)
        owner = getattr(policy, "__self__", None) if getattr(policy, "__name__", "") == "predict_proba" else None
        call, takes_array = policy.predict if is_model else policy, is_model and labels is None
        return cls(call, names, labels, takes_array, numeric, getattr(owner, "classes_", None))

    def answers(self, log: Log, rows: Ints) -> Iterator[tuple[Any, Ints]]:
        """Its answer for each batch of the sorted `rows`, with the rows of that batch."""
        import pandas as pd

        table = log.context_columns.table
        for batch in table.batches(self.names, rows, batch_rows(len(self.names) + len(log.action_ids))):
            contexts = self._contexts(batch, log)
            answer = self.call(contexts)
            _require_same_order(contexts, answer)
            yield answer if self.classes is None else pd.DataFrame(answer, columns=self.classes), batch.positions

    def _contexts(self, batch: Batch, log: Log) -> Any:
        import pandas as pd

        if self.names == [MATRIX] and not isinstance(matrix := batch.columns[MATRIX], pa.Array):
            return matrix if self.labels is None else pd.DataFrame(as_dense(matrix), columns=self.labels)
        labels = self.names if self.labels is None else self.labels
        columns = {label: self._cells(batch, name, log) for label, name in zip(labels, self.names, strict=True)}
        frame = pd.DataFrame(columns, log.records.in_source(batch.positions))
        return frame.to_numpy() if self.takes_array else frame

    def _cells(self, batch: Batch, name: str, log: Log) -> Any:
        column = batch.numbers(name) if name in self.numeric else batch.columns[name]
        if is_sparse(column):
            return [column[row : row + 1] for row in range(len(batch))]
        if isinstance(column, np.ndarray):
            return column if column.ndim == 1 else list(column)
        values = column.to_pandas()
        return values.mask(values == "").array if log.context_columns.table.is_text else values.array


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


def _worded_columns(names: Sequence[str], log: Log) -> set[str]:
    """The columns of a text file in which some cell is neither a number nor empty, as pandas would find them."""
    worded = set[str]()
    for batch in log.context_columns.table.batches(names):
        for name in set(names) - worded:
            distinct = pa.compute.unique(batch.text(name))
            if not (matches(distinct, NUMBER) | matches(distinct, MISSING)).all():
                worded.add(name)
    return worded
