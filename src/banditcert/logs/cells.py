"""A batch of a table's rows, and its cells as numbers, text or vectors. Every complaint names the cell."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError

# An Arrow array, or a NumPy array of numbers with one or two axes.
Column: TypeAlias = Any

NUMBER = r"(?i)^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)|true|false)$"
MISSING = r"(?i)^(|na|n/a|#n/a|<na>|nan|null|none|-|\?)$"


@dataclass(frozen=True)
class Batch:
    source: str
    positions: Ints  # of these rows in the whole table
    offset: int  # the position of the source's first row, in a table of several files
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | Ints) -> "Batch":
        columns = {
            name: column[rows] if isinstance(rows, slice) or isinstance(column, np.ndarray) else column.take(rows)
            for name, column in self.columns.items()
        }
        return Batch(self.source, self.positions[rows], self.offset, columns)

    def fail(self, name: str, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.source}, column {name!r}, row {self.positions[row] - self.offset + 1}: {problem}")

    def refuse(self, name: str, bad: Any, problem: str) -> None:
        """Fail at the first row where `bad` holds, if any, showing its cell."""
        if bad.any():
            row = int(bad.argmax())
            cell = as_text(self.columns[name][row : row + 1])[0].as_py()
            self.fail(name, row, f"{repr(cell[:60]) if cell else 'an empty cell'} {problem}")

    def text(self, name: str) -> Column:
        """The cells as trimmed text, with "" for an empty one."""
        if holds_vectors(self.columns[name]):
            self.fail(name, 0, "this column holds lists, where one value a row is needed.")
        return as_text(self.columns[name])

    def numbers(self, name: str, advice: str = "Correct it.") -> Floats:
        """The cells as float64, with NaN for an empty one."""
        column = self.columns[name]
        if holds_numbers(column):
            return (column if isinstance(column, np.ndarray) else _to_floats(column)).astype(np.float64, copy=False)
        text = self.text(name)
        try:
            return _to_floats(text)
        except pa.ArrowInvalid:
            text = pc.replace_substring(text, "−", "-")
        missing = matches(text, MISSING)
        bad = ~(missing | matches(text, NUMBER))
        if bad.any():
            self.refuse(name, bad, f"is not a number. {_likely_cause(text[int(bad.argmax())].as_py()) or advice}")
        text = pc.replace_substring(pc.replace_substring(pc.utf8_lower(text), "true", "1"), "false", "0")
        return _to_floats(pc.if_else(missing, None, text))

    def vectors(self, name: str, width: int) -> Floats:
        """The cells as (rows, width), with NaN for an empty one."""
        column = self.columns[name]
        if isinstance(column, np.ndarray):
            if column.shape[1:] != (width,):
                self.fail(name, 0, f"each row must hold {width} numbers, but the shape is {column.shape}.")
            return column
        vectors = np.full((len(self), width), np.nan)
        for row, cell in enumerate(self.lists(name)):
            try:
                if cell is not None:
                    vectors[row] = np.asarray(cell, np.float64).reshape(width)
            except (ValueError, TypeError):
                self.fail(name, row, f"each row must hold a list of {width} numbers. Correct it, or use --ignore.")
        return vectors

    def lists(self, name: str) -> list[Any]:
        """The cells of a list-valued column, which a text file spells `[1, 2]`; None for an empty one."""
        column = self.columns[name]
        if holds_vectors(column):
            return list(column if isinstance(column, np.ndarray) else column.to_numpy(zero_copy_only=False))
        cells = []
        for row, cell in enumerate(as_text(column).to_pylist()):
            try:
                cells.append(json.loads(cell) if cell else None)
            except ValueError:
                self.fail(name, row, f"{cell[:60]!r} is not a list like [0.1, 2]. Correct it, or use --ignore.")
        return cells


def as_column(values: Any) -> Column:
    """A column from a sequence, an array or a pandas Series."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    try:
        return plain(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # mixed types: read them as a text file would show them
        return pa.array([None if cell is None or cell != cell else str(cell) for cell in values], pa.string())


def plain(column: Column) -> Column:
    """An Arrow column in one piece, without dictionary encoding."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def holds_numbers(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim == 1
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def holds_vectors(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim > 1
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: Column) -> Column:
    column = pa.array(column, from_pandas=True) if isinstance(column, np.ndarray) else column
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # records and raw bytes
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(text.fill_null(""))


def matches(text: Column, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _to_floats(column: Column) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _likely_cause(cell: str) -> str | None:
    if cell.endswith("%"):
        return "It is in percent: write it as a fraction, 0.25 for 25%."
    if re.fullmatch(r"\([\d.]+\)|[\d.]+-", cell):
        return "Write a negative number with its minus sign first."
    if re.fullmatch(r"[+-]?[\d.]*\d,\d[\d,.]*([eE][+-]?\d+)?", cell):
        return "It has a decimal comma or a thousands separator: save numbers with a decimal point only, as 1234.5."
    return None
