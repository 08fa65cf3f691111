"""Tables in files or in memory, read a batch at a time."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch, Files
from banditcert.logs.columns import Column
from banditcert.logs.ids import unguarded
from banditcert.logs.limits import MAX_COLUMNS, MAX_FEATURES, batch_rows

# The name of the one list-valued column that a matrix of contexts becomes.
MATRIX = "contexts"


class Piece(NamedTuple):
    """Consecutive rows of one source, as a reader gives them."""

    source: str | Files
    numbers: Ints  # as a user would count them there
    columns: dict[str, Column]
    are_events: bool = False  # of Vowpal Wabbit's, which are known by their lines


Reader: TypeAlias = Callable[[Sequence[str], int], Iterable[Piece]]


def numbered(source: str, parts: Iterable[tuple[int, dict[str, Column]]]) -> Iterator[Piece]:
    """A piece for each length and its columns, with the rows counted from 1."""
    first = 1
    for length, columns in parts:
        yield Piece(source, np.arange(first, first + length), columns)
        first += length


class RowGroups(NamedTuple):
    """The stretches of a file that can be read by themselves: each one's rows, and the table of some of them."""

    sizes: list[int]
    table: "Callable[[Sequence[int]], Table]"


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
    row_groups: RowGroups | None = None
    vw_format: str | None = None  # that of its events, if it holds requests in one of Vowpal Wabbit's
    explain_reward: Callable[[float], str] | None = None  # that is out of range, if it was not written so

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

    def lacks_type(self, name: str) -> bool:
        """Whether the column is text only because its source has no types, so that it may spell numbers."""
        return self.is_text or name in self.untyped

    def columns_meant(self, names: Iterable[str]) -> list[str]:
        """Those of these names that the table has. The name of a nested record means all its fields."""
        columns: list[str] = []
        for name in filter(None, map(self.find, names)):
            columns += [each for each in self.columns if each.startswith(f"{name}.")] if name in self.nested else [name]
        return list(dict.fromkeys(columns))

    def describe_columns(self) -> str:
        """For a message about a column that is not there."""
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12]) + ", …" * (len(self.columns) > 12)
        titled = self.is_text and sum(not column.startswith("Unnamed: ") for column in self.columns) < 3
        return f"Its columns are {shown}." + " If a title or a comment stands above the header, remove it." * titled

    def batches(self, columns: Sequence[str], rows: Ints | None = None, size: int | None = None) -> Iterator[Batch]:
        """The given columns of every row, or of the sorted positions `rows`, at most `size` rows at a time."""
        size = size or batch_rows(len(columns))
        start = 0
        for piece in self.read(list(dict.fromkeys(columns)), size):
            end = start + len(piece.numbers)
            whole = Batch(*piece, np.arange(start, end))
            low, high = (start, end) if rows is None else np.searchsorted(rows, [start, end])
            if rows is not None and high - low < len(whole):
                for first in range(low, high, size):
                    own = rows[first : min(first + size, high)] - start
                    is_dense = len(own) > max(own[-1] - own[0], 1000) / 2 and np.diff(own).all()
                    yield whole[own[0] : own[-1] + 1].only(own - own[0]) if is_dense else whole[own]
            elif len(whole) > size:
                yield from (whole[first : first + size] for first in range(0, len(whole), size))
            elif len(whole):
                yield whole
            if rows is not None and high == len(rows):
                return
            start = end

    def fail(self, name: str, row: int, problem: str) -> NoReturn:
        """Name the cell at this position in the table. Reading it again finds its file, and its place there."""
        next(self.batches([name], np.array([row]))).fail(name, 0, problem)

    def only(self, rows: Ints) -> "Table":
        """The table with just the sorted `rows`. Messages still count rows as its files do."""

        def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
            for batch in self.batches(columns, rows, size):
                yield Piece(batch.source, batch.numbers_in_source, batch.columns, batch.are_events)

        return replace(self, read=read, parts=(), row_groups=None)


def in_memory(name: str, length: int, cells: dict[str, Column]) -> Table:
    return Table(name, tuple(cells), lambda names, _: numbered(name, [(length, {key: cells[key] for key in names})]))


def with_column(table: Table, name: str, cells: Column) -> Table:
    """The table with one more column, which is held in memory. It replaces any other of that name."""

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        end = 0
        for piece in table.read([column for column in columns if column != name], size):
            start, end = end, end + len(piece.numbers)
            yield piece._replace(columns=piece.columns | {name: cells[start:end]}) if name in columns else piece

    columns = tuple(dict.fromkeys([*table.columns, name]))
    return replace(table, columns=columns, read=read, added=(*table.added, name), row_groups=None)
