"""A large table on this machine. Its pieces are worked on by all cores."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.core.sums import total
from banditcert.core.workers import Scratch, in_workers
from banditcert.logs.arrow import pa
from banditcert.logs.cells import Files
from banditcert.logs.limits import piece_rows
from banditcert.logs.pieces.base import HEAD_ROWS, Pieces, Tallied, bytes_a_row, sampled, tallied, without_rows
from banditcert.logs.pieces.keyed import (
    KEY,
    NUMBER,
    Keyed,
    Keying,
    Units,
    as_arrow,
    in_pieces,
    joined_alike,
    sampling_levels,
)
from banditcert.logs.readers.runs import Run
from banditcert.logs.tables import Table

_BUCKETS = 256  # that users are dealt into, by their sampling levels


class _Section(Protocol):
    """Consecutive rows that a worker can read by itself."""

    @property
    def rows(self) -> int: ...

    def batches(self, keying: Keying, columns: list[str], size: int) -> Iterator[pa.RecordBatch]: ...


class _RowGroups(NamedTuple):
    """Some of a Parquet file's, whose first row has the number `first` in the whole table."""

    table: Table
    first: int
    rows: int

    def batches(self, keying: Keying, columns: list[str], size: int) -> Iterator[pa.RecordBatch]:
        own, first = [self.table.find(name) or name for name in columns], self.first
        for piece in self.table.read(own, size):
            cells = dict(zip(columns, (piece.columns[name] for name in own), strict=True))
            yield keying.batch(cells, np.arange(first, first := first + len(piece.numbers)))
        if first != self.first + self.rows:
            raise InputError(f"{self.table.name} has changed since it was read. Read it again.")


class _Copied(NamedTuple):
    """Rows of any other source, which could not be read from its middle."""

    run: Run
    first: int
    rows: int

    def batches(self, keying: Keying, columns: list[str], size: int) -> Iterator[pa.RecordBatch]:
        (batch,) = self.run.read(columns)
        yield keying.batch({name: batch[name] for name in columns}, np.arange(self.first, self.first + self.rows))


@dataclass(frozen=True, eq=False)
class LocalPieces(Pieces):
    """`tasks` are in the table's order. With users, each has been dealt into `runs`, which have a batch a bucket."""

    keying: Keying
    rows: int
    row_bytes: float
    tasks: list[list[_Section]]
    head: Table
    sources: tuple[Table, Scratch]  # which keep the files of the tasks in being
    runs: list[Run] = field(default_factory=list)
    _dealt: dict[Units, tuple[list[Run], Scratch]] = field(default_factory=dict)  # for a second reading

    @classmethod
    def of(cls, table: Table, columns: Sequence[str]) -> Self:
        """Parquet is read where it lies. Anything else is copied to a temporary folder."""
        head = table.only(np.arange(HEAD_ROWS))
        row_bytes = bytes_a_row(head, columns)
        scratch, size, parts = Scratch(), piece_rows(row_bytes), table.parts or (table,)
        if all(part.row_groups for part in parts):
            sections = _row_groups(parts, size)
        else:
            sections = _copied(table, columns, size, scratch.path)
        names, firsts, tasks = list[str](), [], list[list[_Section]]()
        for name, section in sections:
            if name not in names[-1:]:
                names.append(name)
                firsts.append(section.first)
            if not tasks or sum(each.rows for each in tasks[-1]) + section.rows > size:
                tasks.append([])
            tasks[-1].append(section)
        keying = Keying(without_rows(table, columns), Files(table.name, tuple(names), tuple(firsts)))
        rows = sum(each.rows for task in tasks for each in task)
        return cls(keying, rows, row_bytes, tasks, replace(head, columns=tuple(columns)), (table, scratch))

    def by(self, units: Units) -> Self:
        keying = replace(self.keying, units=units)
        if not units.columns:
            return replace(self, keying=keying, runs=[])
        if units not in self._dealt:
            scratch = Scratch()
            dealt = self._map(partial(_dealt, keying, self._size, scratch.path), self.tasks, "sorting by user")
            self._dealt[units] = [run for each in dealt for run in each], scratch
        return replace(self, keying=keying, runs=self._dealt[units][0])

    def total(self, tally: Callable[[Keyed], Tallied], columns: Sequence[str], is_portable: bool = True) -> Tallied:
        keying, names, size = self.keying, self._with_user(columns), self._size
        if self.runs:
            count = math.ceil(self.rows / size)
            edges = np.linspace(0, _BUCKETS, min(count, _BUCKETS) + 1).astype(int).tolist()
            tasks: list[Any] = list(pairwise(edges))
            pieces: Any = partial(_whole_users, self.runs, names, math.ceil(count / _BUCKETS / 2))
        else:
            tasks, pieces = self.tasks, partial(_in_order, keying, names, size)
        return total(self._map(lambda task: tallied(tally, keying, pieces(task)), tasks, "tallying", is_portable))

    def _sampled(self, share: float) -> Iterator[pa.RecordBatch]:
        keying, columns, size = self.keying, list(self.keying.like.columns), self._size

        def of_task(task: list[_Section]) -> list[pa.RecordBatch]:
            return [sampled(batch, share) for batches in _in_order(keying, columns, size, task) for batch in batches]

        if not self.runs:
            yield from (batch for batches in self._map(of_task, self.tasks, "sampling") for batch in batches)
        for run in self.runs:
            if batches := run.part(0, math.ceil(share * _BUCKETS)).read([*columns, NUMBER, KEY]):
                batch = sampled(pa.concat_batches(batches), share)
                yield batch.take(np.argsort(batch[NUMBER].to_numpy()))

    @property
    def _size(self) -> int:
        return piece_rows(self.row_bytes)

    @staticmethod
    def _map(function: Any, tasks: list[Any], description: str, is_portable: bool = True) -> Iterable[Any]:
        return progress((in_workers if is_portable else map)(function, tasks), description, len(tasks))


def _row_groups(parts: Sequence[Table], size: int) -> Iterator[tuple[str, Any]]:
    first = 1
    for part in parts:
        assert part.row_groups is not None
        sizes, start = part.row_groups.sizes, 0
        while start < len(sizes):
            stop = start + max(int(np.searchsorted(np.cumsum(sizes[start:]), size, "right")), 1)
            rows = sum(sizes[start:stop])
            yield part.name, _RowGroups(part.row_groups.table(range(start, stop)), first, rows)
            first, start = first + rows, stop


def _copied(table: Table, columns: Sequence[str], size: int, folder: Path) -> Iterator[tuple[str, Any]]:
    first = 1
    for rows in progress(table.batches(columns, size=size), "copying"):
        batch = pa.record_batch(as_arrow(rows))
        yield str(rows.source), _Copied(Run.written(folder / str(first), batch.schema, [batch]), first, len(batch))
        first += len(batch)


def _in_order(keying: Keying, columns: list[str], size: int, task: list[_Section]) -> Iterator[list[pa.RecordBatch]]:
    """The task's pieces. It has several only if one row group is larger than a piece."""
    return in_pieces((batch for section in task for batch in section.batches(keying, columns, size)), size)


def _dealt(keying: Keying, size: int, folder: Path, task: list[_Section]) -> list[Run]:
    """Copy the task's rows to files, in order of their buckets."""
    runs = []
    for batches in _in_order(keying, list(keying.like.columns), size, task):
        for batch in joined_alike(batches):
            buckets = (sampling_levels(batch[KEY].to_numpy()) * _BUCKETS).astype(np.uint8)
            ends = np.append(0, np.bincount(buckets, minlength=_BUCKETS).cumsum()).tolist()
            dealt, path = batch.take(np.argsort(buckets, kind="stable")), folder / str(batch[NUMBER][0])
            runs.append(Run.written(path, batch.schema, (dealt[start:stop] for start, stop in pairwise(ends))))
    return runs


def _whole_users(
    runs: list[Run], columns: list[str], count: int, buckets: tuple[int, int]
) -> Iterator[list[pa.RecordBatch]]:
    """The buckets from one up to another, as `count` pieces. Each reads them again, which takes no more room."""
    for number in range(count):
        batches = (batch for run in runs for batch in run.part(*buckets).read([*columns, NUMBER, KEY]))
        if count > 1:
            batches = (batch.filter(batch[KEY].to_numpy() % np.uint64(count) == number) for batch in batches)
        yield list(batches)
