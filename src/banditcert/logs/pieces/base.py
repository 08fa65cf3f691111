"""What a table in pieces can do, wherever its pieces are."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar

import numpy as np

from banditcert.core.sums import total
from banditcert.core.workers import Scratch
from banditcert.logs.arrow import pa
from banditcert.logs.pieces.keyed import KEY, NUMBER, Keyed, Keying, Units, column_of, joined_alike, sampling_levels
from banditcert.logs.readers.runs import Run
from banditcert.logs.tables import Table

Tallied = TypeVar("Tallied")
HEAD_ROWS = 5000
_ENOUGH_ROWS = 1 << 14  # to make a batch worth its fixed cost


class Pieces(ABC):
    """A large table. The pieces depend only on the table, and so no result depends on the number of cores.

    Attributes:
        keying: its columns, and how its rows get their keys.
        rows: how many it has.
        row_bytes: about how much memory one of them takes.
        head: its first rows.
    """

    keying: Keying
    rows: int
    row_bytes: float
    head: Table
    has_fixed_order = True  # a row's number means the same in every pass

    @abstractmethod
    def by(self, units: Units) -> Self:
        """The same rows, with each of these units whole in one piece."""

    @abstractmethod
    def total(self, tally: Callable[[Keyed], Tallied], columns: Sequence[str], is_portable: bool = True) -> Tallied:
        """The sum of each piece's tally, which may read these columns.

        One that is not portable calls a user's own code, which may not work in another process of this machine.
        """

    @abstractmethod
    def _sampled(self, share: float) -> Iterator[pa.RecordBatch]:
        """The `sample`, in batches that each cover a stretch of the table, in any order."""

    def in_order(self) -> Self:
        """The same rows, in pieces of consecutive ones."""
        return self.by(Units())

    def require_readable(self, cause: str) -> None:  # noqa: B027 (a table on this machine always is)
        """Raise InputError unless the whole table could be read into this process, as the `cause` needs."""

    def sample(self, share: float) -> Keyed:
        """The rows of about this share of the units, in the table's order. Their cells stay on disk."""
        scratch, found = Scratch(), list[tuple[int, Run]]()
        for batch in filter(len, self._sampled(share)):
            run = Run.written(scratch.path / str(len(found)), batch.schema, [batch])
            found.append((batch[NUMBER][0].as_py(), run))
        runs = [run for _, run in sorted(found)]

        def batches(columns: list[str], keeping_files: Scratch = scratch) -> Iterator[pa.RecordBatch]:
            return joined_alike((batch for run in runs for batch in run.read(columns)), _ENOUGH_ROWS)

        own = list(batches([NUMBER, KEY]))
        sample = Keyed(self.keying.table(batches), column_of(own, NUMBER).view(np.int64), column_of(own, KEY))
        return sample.where(self.keying.is_kept(sample.keys))

    def _with_user(self, columns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*columns, *self.keying.units.columns]))


def without_rows(table: Table, columns: Sequence[str]) -> Table:
    """A table that knows these columns as `table` does, and that can be sent to a worker."""
    return Table(table.name, tuple(columns), _no_rows, table.is_text, table.labels, table.untyped, table.nested)


def bytes_a_row(head: Table, columns: Sequence[str]) -> float:
    """A power of two, so that it seldom depends on the table's format or on which rows come first."""
    batches = list(head.batches(columns))
    size = sum(cells.nbytes for batch in batches for cells in batch.columns.values()) / sum(map(len, batches))
    return float(2 ** math.ceil(math.log2(size)))


def tallied(tally: Callable[[Keyed], Tallied], keying: Keying, pieces: Iterator[list[pa.RecordBatch]]) -> Tallied:
    """What one worker of this machine, or one task of Spark's, does with its pieces."""
    return total(map(tally, filter(len, map(keying.piece, pieces))))


def sampled(batch: pa.RecordBatch, share: float) -> pa.RecordBatch:
    return batch.take(np.flatnonzero(sampling_levels(batch[KEY].to_numpy().view(np.uint64)) < share))


def _no_rows(*_: object) -> tuple[()]:
    return ()
