"""What was on offer in each row: lists of candidates, and lists of numbers that go with them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol, Self

import numpy as np

from banditcert.core.arrays import Array, Ints
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, as_column, as_plain_column, cell_text, holds_lists, matches, plain
from banditcert.logs.limits import MAX_CANDIDATES
from banditcert.logs.values import LISTS

_SEPARATORS = "|;, "


class Numbering(Protocol):
    def numbers(self, cells: Column) -> Ints:
        """Each id's number, or -1."""


@dataclass(frozen=True)
class Lists:
    """A list for each row. That of row i is `values[ends[i] - sizes[i] : ends[i]]`."""

    sizes: Ints
    ends: Ints
    values: Array

    @classmethod
    def of(cls, sizes: Ints, values: Array) -> Self:
        return cls(sizes, np.cumsum(sizes, dtype=np.int64), values)

    @classmethod
    def in_column(cls, column: Column) -> Self:
        """Those of a column of lists, whose values stay a column. An empty cell is an empty list."""
        if isinstance(column, np.ndarray):
            return cls.of(np.full(len(column), column.shape[1]), column.reshape(-1, *column.shape[2:]))
        if isinstance(column, tuple):
            lists = [() if cell is None else cell for cell in column]
            return cls.of(np.array(list(map(len, lists))), as_plain_column(list(chain.from_iterable(lists))))
        return cls.of(pc.list_value_length(column).fill_null(0).to_numpy(), plain(pc.list_flatten(column)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls.of(np.concatenate([part.sizes for part in parts]), np.concatenate([part.values for part in parts]))

    def __getitem__(self, rows: slice) -> Self:
        """Some consecutive rows, of which there must be at least one."""
        sizes, ends = self.sizes[rows], self.ends[rows]
        return self.of(sizes, self.values[ends[0] - sizes[0] : ends[-1]])

    def padded(self, rows: Ints | slice, width: int, fill: float) -> Array:
        """(rows, width): these rows' lists, each followed by `fill`."""
        sizes, places = self.sizes[rows, None], np.arange(width)
        found = self.values.take(self.ends[rows, None] - sizes + places, mode="clip")
        return np.where(places < sizes, found, fill).astype(self.values.dtype, copy=False)

    @property
    def rows(self) -> Ints:
        """The row of each value."""
        return np.arange(len(self.sizes)).repeat(self.sizes)


def as_list_column(lists: Any, name: str, plain_cells: bool = False) -> Column:
    """A column from a user's lists, which may be the rows of an array, or of different lengths.

    `plain_cells` is as in `as_table`.
    """
    if isinstance(lists, np.ndarray) and lists.dtype.kind in "biuf":
        return lists
    if plain_cells and isinstance(lists, LISTS) and all(isinstance(each, LISTS) for each in lists):
        return tuple(lists)
    column = as_column(lists.tolist() if isinstance(lists, np.ndarray) else lists)
    if not (holds_lists(column) or pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        raise InputError(f"The {name} must hold a list for each row.")
    return column


def cell_lists(batch: Batch, name: str) -> Lists:
    """A column of lists, which may be written as text."""
    column = batch.columns[name]
    if isinstance(column, tuple) and not all(cell is None or isinstance(cell, LISTS) for cell in column):
        column = as_column(column)  # lists written as text
    if not (isinstance(column, tuple) or holds_lists(column)):
        column = _parsed(batch.with_cells(name, column), name)
    return Lists.in_column(column)


def candidate_lists(batch: Batch, name: str, numbering: Numbering) -> Lists:
    """Each row's candidates by their numbers. An empty list, a repeated item or an unknown one is refused."""
    cells = cell_lists(batch, name)
    if not cells.sizes.all():
        batch.fail(name, int(cells.sizes.argmin()), "the list of candidates is empty. List what could be chosen.")
    if cells.sizes.max(initial=0) > MAX_CANDIDATES:
        batch.fail(name, int(cells.sizes.argmax()), f"more than the limit of {MAX_CANDIDATES:,} candidates.")

    def refuse(place: int, problem: str) -> None:
        item = cell_text(cells.values, place)
        batch.fail(name, cells.rows[place], f"the candidate {item[:60]!r} {problem}")

    numbers = numbering.numbers(cells.values)
    if (numbers < 0).any():
        refuse(int(numbers.argmin()), "is an unknown item. Give its features with --items, or take it off the list.")
    keys = cells.rows << 32 | numbers
    ordered = np.sort(keys)
    if (is_repeat := ordered[1:] == ordered[:-1]).any():
        refuse(int((keys == ordered[is_repeat.argmax()]).argmax()), "is repeated. List each candidate once.")
    return Lists(cells.sizes, cells.ends, numbers)


def _parsed(batch: Batch, name: str) -> Column:
    """Lists as text files spell them: `[1, 2]`, `['a', 'b']`, `[1 2]`, `{1,2}`, `a|b`, `a;b`, `a,b` or `a b`."""
    text = batch.text(name)
    if not matches(text, r"""^[\[({]\s*['"\[]""").any():
        text = pc.utf8_trim_whitespace(pc.utf8_trim(text, "[](){}"))
        text = pc.if_else(pc.equal(text, ""), None, text)
        separator = next((mark for mark in _SEPARATORS if pc.any(pc.match_substring(text, mark)).as_py()), " ")
        return pc.utf8_split_whitespace(text) if separator == " " else pc.split_pattern(text, separator)
    lists = []
    for row, cell in enumerate(text.to_pylist()):
        try:
            # NumPy prints an array of text with no commas, which Python would read as one long word.
            spaced = cell.replace("' '", "', '").replace("'\n '", "', '")
            lists.append([each if isinstance(each, list) else str(each) for each in ast.literal_eval(spaced or "[]")])
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            batch.fail(name, row, f"{cell[:60]!r} is not a list like ['a', 'b'].")
    return as_column(lists)
