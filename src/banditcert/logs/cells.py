"""A batch of a table's rows, and its cells as numbers, text or vectors. Every complaint names the cell."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import Entries, Matrix, as_dense, is_sparse
from banditcert.logs.arrow import pa, pc
from banditcert.logs.columns import (
    Column,
    as_text,
    cell_text,
    distinct_texts,
    holds_lists,
    holds_numbers,
    holds_vectors,
    is_matrix,
    matches,
    rows_of,
)
from banditcert.logs.durations import holds_durations, in_seconds
from banditcert.logs.limits import MAX_FEATURES
from banditcert.logs.values import GROUPED_NUMBER, LISTS, MISSING, TRUTHS, number_of, text_of


@dataclass(frozen=True)
class Files:
    """The source of rows that are numbered through a whole table. `firsts` are those of each file's first row."""

    whole: str
    names: tuple[str, ...]
    firsts: tuple[int, ...]

    def __str__(self) -> str:
        return self.whole

    def place(self, number: int) -> tuple[str, int]:
        """The row's file, and its number there."""
        file = bisect_right(self.firsts, number) - 1
        return self.names[file], number - self.firsts[file] + 1


@dataclass(frozen=True)
class Batch:
    """Some rows of a table. But for `positions`, which are in the whole table, the attributes are those of `Piece`."""

    source: str | Files
    numbers_in_source: Ints
    columns: dict[str, Column]
    are_events: bool
    positions: Ints
    lenient: bool = False  # a cell that cannot be read counts as empty

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | Ints) -> "Batch":
        columns = {name: rows_of(column, rows) for name, column in self.columns.items()}
        return replace(
            self, numbers_in_source=self.numbers_in_source[rows], columns=columns, positions=self.positions[rows]
        )

    def only(self, rows: Ints) -> "Batch":
        """The same as `self[rows]` for rows that are sorted and distinct. Arrow is quicker to filter than to take."""
        if not all(isinstance(column, pa.Array) for column in self.columns.values()):
            return self[rows]
        is_kept = np.zeros(len(self), bool)
        is_kept[rows] = True
        kept = pa.array(is_kept)
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        return replace(replace(self, columns={})[rows], columns=columns)

    def with_cells(self, name: str, cells: Column) -> "Batch":
        """These rows, with just one column."""
        return replace(self, columns={name: cells})

    def by_file(self, values: Ints) -> Iterator[tuple[str, Ints]]:
        """A value for each row, parted by the rows' files. A batch of a large log may span several."""
        if not (isinstance(self.source, Files) and self.source.names):  # Spark's frame counts as one
            yield str(self.source), values
            return
        files = np.searchsorted(self.source.firsts, self.numbers_in_source, "right") - 1
        yield from ((self.source.names[file], values[files == file]) for file in np.unique(files))

    def fail(self, name: str, row: int, problem: str) -> NoReturn:
        place = "line" if self.are_events else f"column {name!r}, row"
        source, number = self.source, int(self.numbers_in_source[row])
        if isinstance(source, Files):
            source, number = source.place(number)
        raise InputError(f"{source}, {place} {number}: {problem}")

    def refuse(self, name: str, bad: Any, problem: str) -> None:
        """Fail at the first row where `bad` holds, if any, showing its cell."""
        if bad.any():
            row = int(bad.argmax())
            cell = cell_text(self.columns[name], row)
            self.fail(name, row, f"{repr(cell[:60]) if cell else 'an empty cell'} {problem}")

    def text(self, name: str) -> Column:
        """The cells as trimmed text, with "" for an empty one. A tuple gives a tuple, and any other column Arrow."""
        if holds_lists(self.columns[name]):
            if self.lenient:
                return ("",) * len(self) if isinstance(self.columns[name], tuple) else pa.repeat("", len(self))
            self.fail(name, 0, "this column holds lists, where one value a row is needed.")
        return as_text(self.columns[name])

    def numbers(self, name: str, advice: str = "Correct it.") -> Floats:
        """The cells as float64, with NaN for an empty one. Durations are in seconds."""
        cells = self.columns[name]
        if holds_durations(cells):
            return in_seconds(cells)
        as_given = isinstance(cells, tuple) or holds_numbers(cells)
        if (numbers := _ordinary_numbers(cells if as_given else self.text(name))) is not None:
            return numbers
        codes: Ints = np.arange(len(self))
        if not isinstance(cells, tuple) or holds_lists(cells):
            cells, codes = distinct_texts(self.text(name))
        found = list(map(number_of, cells))
        if None in found:
            found = _as_truths(cells) or found
        if None in found and not self.lenient:
            is_bad = np.array([number is None for number in found])[codes]
            cause = _likely_cause(cell_text(self.columns[name], int(is_bad.argmax())).replace("−", "-"))
            self.refuse(name, is_bad, f"is not a number. {cause or advice}")
        return np.array(found, np.float64)[codes]

    def vectors(self, name: str, width: int) -> Floats:
        """The cells as (rows, width), with NaN for an empty one."""
        if is_matrix(self.columns[name]):
            return as_dense(self._matrix(name, width))
        vectors = np.full((len(self), width), np.nan)
        for row, vector in self._filled_vectors(name, width):
            vectors[row] = vector
        return vectors

    def entries(self, name: str, width: int) -> Entries:
        """The same cells as `vectors`, without their zeros. They may be of any width."""
        if is_matrix(self.columns[name]):
            return Entries.of(self._matrix(name, width))
        parts = [Entries.of(np.zeros((0, 0)))]
        for row, vector in self._filled_vectors(name, width):
            entries = Entries.of(vector[None])
            parts.append(entries._replace(rows=entries.rows + row))
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))

    def _matrix(self, name: str, width: int) -> Matrix:
        if (shape := self.columns[name].shape)[1:] != (width,):
            self.fail(name, 0, f"each row must hold {width} numbers, but the shape is {shape}.")
        return self.columns[name]

    def _filled_vectors(self, name: str, width: int) -> Iterator[tuple[int, Floats]]:
        for row, cell in enumerate(self.lists(name)):
            try:
                if cell is not None:
                    yield row, np.asarray(cell, np.float64).reshape(width)
            except (ValueError, TypeError, OverflowError):
                self._unreadable(name, row, f"each row must hold a list of {width} numbers.")

    def lists(self, name: str) -> list[Any]:
        """The cells of a list-valued column, which a text file spells `[1, 2]`; None for an empty one."""
        column = self.columns[name]
        if is_sparse(column):
            self.fail(name, 0, "this column is a sparse matrix, where a list in each row is needed.")
        if isinstance(column, tuple):
            given = [cell if isinstance(cell, LISTS) else text_of(cell) for cell in column]
        elif holds_lists(column):
            return list(column if isinstance(column, np.ndarray) else column.to_numpy(zero_copy_only=False))
        else:
            given = (column if holds_vectors(column) else as_text(column)).to_pylist()
        cells: list[Any] = [None] * len(self)
        for row, cell in enumerate(given):
            try:
                if isinstance(cell, LISTS):
                    cells[row] = cell
                elif cell:
                    cells[row] = json.loads(cell) if isinstance(cell, str) else _dense(cell)
            except (ValueError, TypeError, LookupError, RecursionError):
                self._unreadable(name, row, f"{str(cell)[:60]!r} is not a list like [0.1, 2] within the limits.")
        return cells

    def _unreadable(self, name: str, row: int, problem: str) -> None:
        if not self.lenient:
            self.fail(name, row, f"{problem} Correct it, or use --ignore.")


def _dense(vector: dict[str, Any]) -> Any:
    if vector["type"] != 0:
        return vector["values"]
    if vector["size"] > MAX_FEATURES:
        raise ValueError("the sparse vector is too long")
    dense = np.zeros(vector["size"])
    dense[vector["indices"]] = vector["values"]
    return dense


def _ordinary_numbers(cells: Column) -> Floats | None:
    """The cells as floats, if one call can tell. Any other spelling is left to `number_of`."""
    if isinstance(cells, tuple):
        return np.array(cells, np.float64) if set(map(type, cells)) <= {float, type(None)} else None
    if isinstance(cells, np.ndarray):
        return cells.astype(np.float64, copy=False)
    if (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)) and not cells.null_count:
        return cells.to_numpy().astype(np.float64, copy=False)
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(matches(cells, MISSING), None, cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _as_truths(cells: Sequence[Any]) -> list[float | None] | None:
    """The cells as 1 and 0, if each is empty or a word for true or false. Among other numbers, an f is a mistake."""
    found = [np.nan if re.fullmatch(MISSING, text) else TRUTHS.get(text.lower()) for text in map(text_of, cells)]
    return None if None in found else found


def _likely_cause(cell: str) -> str | None:
    if cell.endswith("%"):
        return "It is in percent: write it as a fraction, 0.25 for 25%."
    if re.fullmatch(r"\([\d.]+\)|[\d.]+-", cell):
        return "Write a negative number with its minus sign first."
    if re.fullmatch(r"[+-]?[\d.]*\d,\d[\d,.]*([eE][+-]?\d+)?", cell) or re.match(GROUPED_NUMBER, cell):
        return "It has a decimal comma or a thousands separator: save numbers with a decimal point only, as 1234.5."
    return None
