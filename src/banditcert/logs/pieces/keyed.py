"""Rows that know their place in the whole table, and their unit: the user behind them, or else the row itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.hashing import mix
from banditcert.core.seeds import derive_seed
from banditcert.logs import limits
from banditcert.logs.arrow import pa
from banditcert.logs.cells import Batch, Files
from banditcert.logs.columns import plain
from banditcert.logs.structure.users import row_keys, user_keys
from banditcert.logs.tables import Piece, Table

# Two more columns of a piece. A header is trimmed or has no such character, so none of a log's has these names.
NUMBER, KEY = "\x1fnumber", "\x1fkey"


def levels(keys: Ints, *purpose: str | int) -> Floats:
    """A number from 0 to 1 for each unit's key, as if it were drawn at random. No reward has any say in it."""
    return (mix(keys + np.uint64(derive_seed(*purpose))) >> np.uint64(11)).view(np.int64) * 2.0**-53


def sampling_levels(keys: Ints) -> Floats:
    """A sample takes the units whose level is below its share of the log. So a larger sample holds a smaller one."""
    return levels(keys, "sample")


class Units(NamedTuple):
    """What keeps rows together. A row with no user goes with its request or, failing that, is a unit of its own.

    Attributes:
        user: the column of the users, if there are any.
        request: that of the ranked lists' ids, if there are any.
        allow_anonymous: whether a row may have no user.
    """

    user: str | None = None
    request: str | None = None
    allow_anonymous: bool = True

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.user, self.request) if name]


@dataclass(frozen=True)
class Keying:
    """How rows get their keys.

    Attributes:
        like: a table with the whole one's columns, and no rows.
        files: which file each of its rows came from.
        most_rows: a user's rows after so many are left out, so that no robot can fill the memory.
    """

    like: Table
    files: Files
    units: Units = field(default_factory=Units)
    most_rows: int = field(default_factory=lambda: limits.MAX_USER_ROWS)

    def batch(self, columns: dict[str, pa.Array], numbers: Ints) -> pa.RecordBatch:
        """Some rows' cells, with their `numbers` in the whole table, from 1, and their keys."""
        rows, (user, request, allow_anonymous) = Batch(self.files, numbers, columns, False, numbers), self.units
        keys = alone = row_keys(numbers)
        if request:
            keys = mix(user_keys(rows, request, allow_anonymous=True))  # which no user with the same id has
        if user:
            of_users = user_keys(rows, user, allow_anonymous)
            keys = np.where(of_users == alone, keys, of_users)
        return pa.record_batch(columns | {NUMBER: numbers, KEY: keys})

    def piece(self, batches: Sequence[pa.RecordBatch]) -> Keyed:
        """These batches as one piece."""
        if self.units.columns and not (is_kept := self.is_kept(column_of(batches, KEY))).all():
            masks = np.split(is_kept, np.cumsum(list(map(len, batches)))[:-1])
            batches = [batch.filter(mask) for batch, mask in zip(batches, masks, strict=True)]
        joined = list(joined_alike(batches))
        numbers, keys = (column_of(joined, name) for name in (NUMBER, KEY))
        return Keyed(self.table(lambda _: joined), numbers.view(np.int64), keys)

    def is_kept(self, keys: Ints) -> Mask:
        """Which of some rows are among their user's first `most_rows`."""
        is_kept, in_order = np.ones(len(keys), bool), np.sort(keys) if len(keys) > self.most_rows else keys[:0]
        ends = in_order[self.most_rows :]
        for key in np.unique(ends[ends == in_order[: len(ends)]]):
            is_kept[np.flatnonzero(keys == key)[self.most_rows :]] = False
        return is_kept

    def table(self, batches_with: Callable[[list[str]], Iterable[pa.RecordBatch]]) -> Table:
        """A table of the batches that this function gives for some columns."""

        def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
            for batch in batches_with([*columns, NUMBER]):
                yield Piece(self.files, batch[NUMBER].to_numpy(), {name: plain(batch[name]) for name in columns})

        return replace(self.like, read=read)


@dataclass(frozen=True)
class Keyed:
    """Some rows of a large table, with each one's number in it and its unit's key."""

    table: Table
    numbers: Ints
    keys: Ints

    def __len__(self) -> int:
        return len(self.keys)

    def where(self, is_kept: Mask) -> Self:
        if is_kept.all():
            return self
        return type(self)(self.table.only(np.flatnonzero(is_kept)), self.numbers[is_kept], self.keys[is_kept])


def column_of(batches: Sequence[pa.RecordBatch], name: str) -> Ints:
    """The numbers or the keys of some batches."""
    return np.concatenate([np.empty(0, np.uint64), *(each[name].to_numpy().view(np.uint64) for each in batches)])


def joined_alike(batches: Iterable[pa.RecordBatch], enough: float = math.inf) -> Iterator[pa.RecordBatch]:
    """Neighbours are joined until they have `enough` rows, unless their types differ, as those of two files may."""
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in filter(len, batches):
        if waiting and (rows >= enough or batch.schema != waiting[0].schema):
            yield _joined(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    if waiting:
        yield _joined(waiting)


def in_pieces(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    """The batches in lists of about `size` rows."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= size:
            yield waiting
            waiting = []
    if waiting:
        yield waiting


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def as_arrow(batch: Batch) -> dict[str, pa.Array]:
    return {name: pa.array(cells) if isinstance(cells, np.ndarray) else cells for name, cells in batch.columns.items()}
