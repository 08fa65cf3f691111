"""Tables in files or in memory, read a batch at a time."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch, Column
from banditcert.logs.ids import unguarded
from banditcert.logs.limits import MAX_COLUMNS, MAX_FEATURES, batch_rows

# The name of the one list-valued column that a matrix of contexts becomes.
MATRIX = "contexts"

# A piece of a table: its source's name, its number of rows, and its columns.
Piece: TypeAlias = tuple[str, int, dict[str, Column]]
Reader: TypeAlias = Callable[[Sequence[str], int], Iterable[Piece]]


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What is left of a header without its case, spacing and Unicode form."""
    return re.sub(r"[\s_]+", "_", unguarded(unicodedata.normalize("NFKC", name).strip()).casefold())


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    read: Reader
    is_text: bool = False  # its cells have no types of their own
    labels: tuple[str, ...] = ()  # columns whose type says that they are categories
    untyped: tuple[str, ...] = ()  # columns that are text only because they come from the names of folders
    nested: tuple[str, ...] = ()  # records whose fields are among the columns. They can still be read whole
    added: tuple[str, ...] = ()  # columns that were passed beside the table, and are no part of its contexts
    parts: tuple["Table", ...] = ()  # the files that it joins, if there are several
    row_in_file: Callable[[int], int] | None = None  # where rows are left out: the number of the row at a position

    def __post_init__(self) -> None:
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"{self.name} has {len(self.columns):,} columns; the limit is {MAX_FEATURES:,} features.")
        if repeated := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{self.name} has more than one column named {repeated[0]!r}. Rename one of them.")

    def find(self, name: str) -> str | None:
        """The column that `name` means, if there is just one."""
        names = self.columns + self.nested
        if name in names:
            return name
        found = [column for column in names if column_key(column) == column_key(name)]
        return found[0] if len(found) == 1 else None

    def fields_of(self, name: str) -> list[str]:
        """The columns that a nested record became, or else just the column `name`."""
        return [column for column in self.columns if column.startswith(f"{name}.")] if name in self.nested else [name]

    def describe_columns(self) -> str:
        """For a message about a column that is not there."""
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12]) + ", …" * (len(self.columns) > 12)
        titled = self.is_text and sum(not column.startswith("Unnamed: ") for column in self.columns) < 3
        return f"Its columns are {shown}." + " If a title or a comment stands above the header, remove it." * titled

    def batches(self, columns: Sequence[str], rows: Ints | None = None, size: int | None = None) -> Iterator[Batch]:
        """The given columns of every row, or of the sorted positions `rows`, at most `size` rows at a time."""
        size = size or batch_rows(len(columns))
        start, offset, last_source = 0, 0, None
        for source, length, cells in self.read(list(dict.fromkeys(columns)), size):
            if source != last_source:
                offset, last_source = start, source
            piece = Batch(source, np.arange(start, start + length), offset, cells, row_in_file=self.row_in_file)
            if rows is None:
                yield from (piece[first : first + size] for first in range(0, length, size))
            else:
                low, high = np.searchsorted(rows, [start, start + length])
                yield from (piece[rows[i : min(i + size, high)] - start] for i in range(low, high, size))
                if high == len(rows):
                    return
            start += length


def in_memory(name: str, length: int, cells: dict[str, Column]) -> Table:
    return Table(name, tuple(cells), lambda columns, _: [(name, length, {key: cells[key] for key in columns})])


def with_column(table: Table, name: str, cells: Column) -> Table:
    """The table with one more column, which is held in memory. It replaces any other of that name."""

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        start = 0
        for source, length, others in table.read([column for column in columns if column != name], size):
            yield source, length, others | ({name: cells[start : start + length]} if name in columns else {})
            start += length

    return replace(table, columns=tuple(dict.fromkeys([*table.columns, name])), read=read, added=(*table.added, name))
