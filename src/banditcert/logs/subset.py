"""A log that has only some of another's rows."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.log import Log
from banditcert.logs.offers import Lists
from banditcert.logs.tables import Piece, Table


def log_of_rows(log: Log, rows: Ints) -> Log:
    """The sorted `rows` as a log of their own, with the same actions. No other row can be read from it."""
    records, part = log.records, copy.copy(log)
    by_row = {name: getattr(records, name) for name in ("actions", "rewards", "propensities", "groups", "times")}
    part.records = replace(
        records,
        **{name: values[rows] for name, values in by_row.items() if values is not None},
        table=table_of_rows(records.table, rows),
        lists=_lists_of_rows(records.lists, rows),
        listed_probabilities=_lists_of_rows(records.listed_probabilities, rows),
    )
    part.context_columns = replace(log.context_columns, table=table_of_rows(log.context_columns.table, rows))
    part._inheriting = lambda _: None  # reading it again would bring the other rows back
    return part


def table_of_rows(table: Table, rows: Ints) -> Table:
    """The table with just the sorted `rows`. Messages still count rows as its files do."""

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        return ((batch.source, len(batch), batch.columns) for batch in table.batches(columns, rows, size))

    def row_in_file(position: int) -> int:
        (batch,) = table.batches([], rows[position : position + 1])
        return batch.row_number(0)

    return replace(table, read=read, row_in_file=row_in_file, parts=())


def _lists_of_rows(lists: Lists | None, rows: Ints) -> Lists | None:
    if lists is None:
        return None
    is_kept = np.zeros(len(lists.sizes), bool)
    is_kept[rows] = True
    return Lists.of(lists.sizes[rows], lists.values[is_kept.repeat(lists.sizes)])
