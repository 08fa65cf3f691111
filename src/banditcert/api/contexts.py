"""A log's contexts in the form that a user's own function or classifier expects."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import as_dense, is_sparse
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.cells import Batch
from banditcert.logs.columns import matches
from banditcert.logs.large.rest import over_pieces
from banditcert.logs.limits import batch_rows
from banditcert.logs.log import Log
from banditcert.logs.tables import MATRIX
from banditcert.logs.values import MISSING, NUMBER


def as_user_sees_them(log: Log, columns: Sequence[str] | None, as_array: bool) -> Callable[[Ints], Iterator[Any]]:
    """Return a function that yields the contexts of some sorted rows, a batch at a time.

    A batch is an array or a sparse matrix if the log was made from one, or an array if `as_array`. Otherwise it is a
    DataFrame of the `columns`, by default all the context columns, whose index holds the rows' positions.
    """
    import pandas as pd

    table, allowed = log.context_columns.table, log.context_columns.names
    if allowed != (MATRIX,):  # a user's own policy may read the time, or the user
        allowed = tuple(name for name in table.columns if name in {*allowed, *log.context_columns.set_aside})
    if columns is not None and allowed == (MATRIX,):
        return _named_matrix(as_user_sees_them(log, None, True), columns)
    labels = list(allowed if columns is None else columns)
    names = [table.find(label) or "" for label in labels]
    if absent := [label for label, name in zip(labels, names, strict=True) if name not in allowed]:
        raise InputError(f"The policy needs the column {absent[0]!r}, which is not among the contexts of {table.name}.")
    numeric = set(names) - worded_columns(log, names) if table.is_text else set()

    index = log.records.row_numbers - 1

    def cells(batch: Batch, name: str) -> Any:
        column = batch.numbers(name) if name in numeric else batch.columns[name]
        if is_sparse(column):
            return [column[row : row + 1] for row in range(len(batch))]
        if isinstance(column, np.ndarray):
            return column if column.ndim == 1 else list(column)
        values = column.to_pandas()
        return values.mask(values == "").array if table.is_text else values.array

    def contexts(rows: Ints) -> Iterator[Any]:
        for batch in table.batches(names, rows, batch_rows(len(names) + len(log.action_ids))):
            if names == [MATRIX] and not isinstance(batch.columns[MATRIX], pa.Array):
                yield batch.columns[MATRIX]
                continue
            frame = pd.DataFrame(
                dict(zip(labels, (cells(batch, name) for name in names), strict=True)), index[batch.positions]
            )
            yield frame.to_numpy() if as_array else frame

    return contexts


def _named_matrix(arrays: Callable[[Ints], Iterator[Any]], columns: Sequence[str]) -> Callable[[Ints], Iterator[Any]]:
    import pandas as pd

    return lambda rows: (pd.DataFrame(as_dense(array), columns=columns) for array in arrays(rows))


def worded_columns(log: Log, names: Sequence[str]) -> frozenset[str]:
    """The columns of a text file in which some cell is neither a number nor empty, as pandas would find them."""
    if log.context_columns.worded is not None:
        return log.context_columns.worded
    return frozenset(over_pieces(log, partial(_worded_in, names), names))


def with_worded_columns(worded: frozenset[str], source: EncodedLog) -> EncodedLog:
    """A large log's sample and its pieces must all take the same columns for numbers."""
    log = copy.copy(source.log)
    log.context_columns = replace(log.context_columns, worded=worded)
    return replace(source, log=log)


def _worded_in(names: Sequence[str], log: Log) -> set[str]:
    worded = set[str]()
    for batch in log.context_columns.table.batches(names):
        for name in set(names) - worded:
            distinct = pa.compute.unique(batch.text(name))
            if not (matches(distinct, NUMBER) | matches(distinct, MISSING)).all():
                worded.add(name)
    return worded
