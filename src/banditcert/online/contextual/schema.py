"""The columns of a stream of contexts or items. Holding every row to them keeps a bad one out of later fits."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.core.storage import State
from banditcert.features.kinds import holds_labels
from banditcert.logs.columns import Column
from banditcert.logs.limits import MAX_FEATURES
from banditcert.logs.tables import MATRIX, Table, in_memory
from banditcert.online.contextual.cells import Cell, as_cell, spelt_number

Row: TypeAlias = tuple[Cell, ...]
Cells: TypeAlias = Sequence[Cell] | Array  # of one column

_NUMBER_LIKE = re.compile(r"\W*\d[\d.,]*([eE][-+−]?\d+)?\W*")
# A fit may take a column of text for numbers if this share of its cells look like them.
_MANY_NUMBERS = 0.25


@dataclass(frozen=True)
class Field:
    """A column. Its first cell that is not empty decides its kind, and the width of its vectors or sparse rows."""

    name: str
    kind: Literal["empty", "number", "text", "tokens", "vector", "sparse"] = "empty"
    width: int = 0

    def admit(self, value: Any, categorical: Collection[str] = ()) -> tuple[Self, Cell]:
        """The field once it has seen `value`, and the cell to keep. `categorical` is as in `Schema`."""
        cell = as_cell(value, self.name)
        if cell is None or (self.kind == "number" and type(cell) is float):
            return self, cell
        kind, width = _kind_of(cell)
        if (kind, width) == (self.kind, self.width):
            return self, cell
        if kind == "text" and (number := spelt_number(cell)) is not None:
            if math.isnan(number):
                return self, None
            if self.kind == "number":
                return self, number
        if (kind, self.kind) == ("number", "empty") and holds_labels(self.name, categorical):
            # As a float, a long id would lose digits, and a policy learned from the log would not know it again.
            return replace(self, kind="text"), str(value)
        if self.kind == "empty":
            return replace(self, kind=kind, width=width), cell
        if (kind, self.kind) == ("number", "text"):
            return self, str(value)
        expected = {"number": "a number", "text": "text", "tokens": "a list of texts"}.get(
            self.kind, f"{self.width:,} numbers{' in a sparse row' if self.kind == 'sparse' else ''}"
        )
        found = f"{width:,} numbers" if width else repr(value)[:60]
        raise InputError(f"The column {self.name!r} must hold {expected}, as it did before, not {found}.")

    def storage(self, rows: int) -> Array:
        """Room for its cells, all empty. Among numbers, an empty cell is NaN."""
        if self.kind in ("number", "vector"):
            return np.full((rows, self.width) if self.kind == "vector" else rows, np.nan)
        return np.full(rows, None)

    def column(self, cells: Cells) -> Column:
        if self.kind in ("text", "tokens"):
            return pa.array(list(cells), pa.string() if self.kind == "text" else pa.list_(pa.string()))
        if self.kind == "sparse":
            empty = sparse.csr_array((1, self.width))
            return sparse.vstack([empty[:0], *(empty if cell is None else cell for cell in cells)], "csr")
        if self.kind == "vector" and not isinstance(cells, np.ndarray):
            missing = np.full(self.width, np.nan)
            return np.array([missing if cell is None else cell for cell in cells]).reshape(-1, self.width)
        return np.asarray(cells, np.float64)

    def state(self, cells: Cells) -> State:
        if self.kind in ("text", "tokens"):
            return State({"field": asdict(self), "cells": list(cells)}, {})
        column = self.column(cells)
        parts = ("data", "indices", "indptr")
        arrays = {part: getattr(column, part) for part in parts} if self.kind == "sparse" else {"cells": column}
        return State({"field": asdict(self)}, arrays)

    def saved_cells(self, state: State) -> list[Cell]:
        """The inverse of `state`. Each cell is checked again."""
        if self.kind == "sparse":
            data, indices, starts = (state.arrays[part] for part in ("data", "indices", "indptr"))
            matrix = sparse.csr_array((data, indices, starts), (len(starts) - 1, self.width))
            matrix.check_format()
            values = [matrix[row : row + 1] for row in range(matrix.shape[0])]
        elif self.kind in ("text", "tokens"):
            values = state.settings["cells"]
        else:
            values = list(state.arrays["cells"]) if self.kind == "vector" else state.arrays["cells"].tolist()
        return [self.admit(value)[1] for value in values]


@dataclass(frozen=True)
class Schema:
    """The columns are those of the first record. Later records must have them all, and extra ones are ignored.

    Attributes:
        fields: None until there has been a record.
        categorical: the columns whose numbers are labels.
    """

    fields: tuple[Field, ...] | None = None
    categorical: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields or ()]

    def admit(self, record: Mapping[str, Any], source: str) -> tuple[Self, Row]:
        """The schema once it has seen `record`, and the row to keep. `source` names the record in an error."""
        fields = tuple(map(Field, record)) if self.fields is None else self.fields
        names = [field.name for field in fields]
        if list(record) == [MATRIX] and names != [MATRIX] and np.shape(record[MATRIX]) == (len(names),):
            record = dict(zip(names, record[MATRIX], strict=True))  # an array goes by position
        absent = [name for name in (*names, *self.categorical) if name not in record]
        if absent and (nulls := tuple(f"{name}." for name, value in record.items() if value is None)):
            record = {name: None for name in absent if name.startswith(nulls)} | dict(record)  # a null record's fields
            absent = [name for name in absent if name not in record]
        if absent:
            if absent == [MATRIX]:
                raise InputError(f"{source} must be an array, as it was before.")
            raise InputError(f"{source} has no column {absent[0]!r}. Pass None for a value that is missing.")
        admitted = [field.admit(record[field.name], self.categorical) for field in fields]
        fields = tuple(field for field, _ in admitted)
        if fields == self.fields:
            return self, tuple(cell for _, cell in admitted)
        if (width := sum(field.width if field.kind == "vector" else 1 for field in fields)) > MAX_FEATURES:
            raise InputError(f"{source} has {width:,} features; the limit is {MAX_FEATURES:,}.")
        return replace(self, fields=fields), tuple(cell for _, cell in admitted)

    def table(self, name: str, count: int, by_column: Sequence[Cells]) -> Table:
        columns = list(zip(self.fields or (), by_column, strict=True))
        table = in_memory(name, count, {field.name: field.column(cells) for field, cells in columns})
        mixed = [field.name for field, cells in columns if field.kind == "text" and _mixes_numbers_and_labels(cells)]
        return replace(table, labels=(*self.categorical, *mixed))

    def request(self, row: Row) -> Any:
        """One row, in the form that a policy reads fastest."""
        if any(
            field.kind == "sparse" or (field.width and cell is None)
            for field, cell in zip(self.fields or (), row, strict=True)
        ):
            return self.table("the context", 1, self.by_column([row]))
        names = self.names
        if names == [MATRIX] and isinstance(row[0], np.ndarray):
            return row[0][None]
        return [dict(zip(names, row, strict=True))]

    def state(self, by_column: Sequence[Cells]) -> State:
        count = None if self.fields is None else len(self.fields)
        state = State({"columns": count, "categorical": self.categorical}, {})
        for place, (field, cells) in enumerate(zip(self.fields or (), by_column, strict=True)):
            state = state.with_part(f"column{place}", field.state(cells))
        return state

    @classmethod
    def from_state(cls, state: State, count: int) -> tuple[Self, list[Row]]:
        """The schema, and its `count` rows."""
        parts = [state.part(f"column{place}") for place in range(state.settings["columns"] or 0)]
        fields = tuple(Field(**part.settings["field"]) for part in parts)
        columns = [field.saved_cells(part) for field, part in zip(fields, parts, strict=True)]
        if any(len(cells) != count for cells in columns):
            raise InputError("its columns have lost rows")
        schema = cls(None if state.settings["columns"] is None else fields, tuple(state.settings["categorical"]))
        return schema, list(zip(*columns, strict=True)) if columns else [()] * count

    def by_column(self, rows: Sequence[Row]) -> list[Cells]:
        return [[row[place] for row in rows] for place in range(len(self.fields or ()))]


def _kind_of(cell: Cell) -> tuple[Any, int]:
    if is_sparse(cell):
        return "sparse", int(cell.shape[1])
    if isinstance(cell, np.ndarray):
        return "vector", len(cell)
    return {float: "number", str: "text", list: "tokens"}[type(cell)], 0


def _mixes_numbers_and_labels(cells: Cells) -> bool:
    """Whether a fit could take this text for numbers, and then stop at a cell that is none."""
    counts = Counter(filter(None, cells))
    numbers = {text: spelt_number(text) for text in counts}
    labels = [text for text, number in numbers.items() if number is None]
    alike = [text for text, number in numbers.items() if number is not None and not math.isnan(number)]
    total = sum(counts[text] for text in (*labels, *alike))
    alike += filter(_NUMBER_LIKE.fullmatch, labels)
    return bool(labels) and sum(counts[text] for text in alike) > _MANY_NUMBERS * total
