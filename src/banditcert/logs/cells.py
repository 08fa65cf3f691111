"""A batch of a table's rows, and its cells as numbers, text or vectors. Every complaint names the cell."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NoReturn, TypeAlias
from uuid import UUID

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import Entries, Matrix, Sparse, as_dense, canonical, is_sparse
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.arrow import pa, pc
from banditcert.logs.durations import holds_durations, in_seconds
from banditcert.logs.limits import MAX_FEATURES
from banditcert.logs.values import GROUPED_NUMBER, LISTS, MISSING, NUMBERS, TRUTHS, are_plain, number_of, text_of

# An Arrow array, a NumPy array of numbers with one or two axes, or a SciPy `csr_array`. In a request to a policy it may
# also be a tuple of Python's plain values, which is read without Arrow, or `SparseRows`.
Column: TypeAlias = Any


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
        columns = {name: _rows_of(column, rows) for name, column in self.columns.items()}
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
        if _is_matrix(self.columns[name]):
            return as_dense(self._matrix(name, width))
        vectors = np.full((len(self), width), np.nan)
        for row, vector in self._filled_vectors(name, width):
            vectors[row] = vector
        return vectors

    def entries(self, name: str, width: int) -> Entries:
        """The same cells as `vectors`, without their zeros. They may be of any width."""
        if _is_matrix(self.columns[name]):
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


def as_column(values: Any) -> Column:
    """A column from a sequence, an array, a Series or a sparse matrix."""
    column = as_typed_column(values)
    return plain(column) if isinstance(column, pa.Array | pa.ChunkedArray) else column


def as_typed_column(values: Any) -> Column:
    """The same before it is made `plain`, so that its type still tells whether it holds categories."""
    if is_sparse(values):
        return _sparse_column(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.astype(f"={values.dtype.kind}{min(values.itemsize, 8)}", copy=False)  # a type that Arrow has
    try:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        is_stream = hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc")  # as a Series of Polars is
        return pa.chunked_array(values) if is_stream else _from_python(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # mixed types: as a text file would show them
        from pandas import isna

        texts = [None if isna(cell) is True else str(cell).encode(errors="replace") for cell in values]
        return pa.array(texts, pa.string())


def _from_python(values: Any) -> Column:
    column = pa.array(values, from_pandas=True)
    if not pa.types.is_duration(column.type) or getattr(values, "dtype", object) != np.dtype(object):
        return column
    # Before version 22, Arrow reads a Timedelta of pandas as 0 unless it is in nanoseconds.
    cells = [cell.to_pytimedelta() if hasattr(cell, "to_pytimedelta") else cell for cell in values]
    return pa.array(cells, from_pandas=True)


def as_plain_column(values: Sequence[Any]) -> Column:
    """The same, but Python's plain values stay as they are."""
    return tuple(values) if are_plain(values) else as_column(values)


def _rows_of(column: Column, rows: slice | Ints) -> Column:
    if isinstance(rows, slice) or _is_matrix(column):
        return column[rows]
    return tuple(column[row] for row in rows) if isinstance(column, tuple) else column.take(rows)


def _sparse_column(matrix: Sparse) -> Column:
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"A sparse matrix must hold (rows, features) real numbers, not {matrix.shape} {matrix.dtype}.")
    try:
        column = csr_array(matrix)
        column.check_format()  # SciPy does not check indices against the shape until it is asked to
    except ValueError as error:
        raise InputError(f"The sparse matrix is malformed: {error}") from error
    return canonical(column)


def _is_matrix(column: Column) -> bool:
    return isinstance(column, np.ndarray | SparseRows) or is_sparse(column)


def plain(column: Column) -> Column:
    """An Arrow column in one piece, and in the ordinary layout for its values, which every kernel of Arrow takes."""
    if isinstance(
        column, pa.ChunkedArray
    ):  # each chunk may have a dictionary of its own, and those cannot all be merged
        chunks = list(map(plain, column.chunks or [pa.nulls(0, column.type)]))
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(column))
    if kind in (usual := _usual_types()):
        return column.cast(usual[kind])
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if isinstance(kind, pa.BaseExtensionType) and not is_pandas_own(column):
        if kind.extension_name == "arrow.uuid":
            return pa.array([cell and str(UUID(bytes=cell)) for cell in column.storage.to_pylist()], pa.string())
        return plain(column.storage)
    if pa.types.is_struct(kind) and kind.num_fields:
        fields = list(map(plain, column.flatten()))
        return pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=column.is_null())
    if pa.types.is_map(kind):
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    if holds_lists(column):
        ends = np.cumsum(np.append(0, pc.list_value_length(column).fill_null(0)), dtype=np.int64)
        return pa.LargeListArray.from_arrays(pa.array(ends), plain(column.flatten()), mask=column.is_null())
    return column


@cache
def _usual_types() -> dict[Any, Any]:
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary(), pa.float16(): pa.float32()}


def holds_numbers(column: Column) -> bool:
    if isinstance(column, tuple):
        return all(cell is None or isinstance(cell, NUMBERS) for cell in column)
    if _is_matrix(column):
        return column.ndim == 1
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def holds_lists(column: Column) -> bool:
    if _is_matrix(column):
        return column.ndim > 1
    if isinstance(column, tuple):
        return any(issubclass(kind, LISTS) for kind in set(map(type, column)))
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
    return isinstance(column.type, kinds)


def holds_string_lists(column: Column) -> bool:
    return not _is_matrix(column) and holds_lists(column) and column.type.value_type in (pa.string(), pa.large_string())


def holds_record_lists(column: Column) -> bool:
    return not _is_matrix(column) and holds_lists(column) and pa.types.is_struct(column.type.value_type)


def holds_vectors(column: Column) -> bool:
    """Whether each cell is a list, or one of Spark's vectors."""
    is_struct = isinstance(column, pa.StructArray)
    return is_spark_vector([field.name for field in column.type]) if is_struct else holds_lists(column)


def is_spark_vector(fields: Collection[str]) -> bool:
    """Whether a record with these fields is how Spark ML saves a vector."""
    return "type" in fields and "values" in fields and set(fields) <= {"type", "size", "indices", "values"}


def _dense(vector: dict[str, Any]) -> Any:
    if vector["type"] != 0:
        return vector["values"]
    if vector["size"] > MAX_FEATURES:
        raise ValueError("the sparse vector is too long")
    dense = np.zeros(vector["size"])
    dense[vector["indices"]] = vector["values"]
    return dense


def as_text(column: Column) -> Column:
    if isinstance(column, tuple):
        return tuple(map(text_of, column))
    column = pa.array(column, from_pandas=True) if isinstance(column, np.ndarray) else column
    if is_pandas_own(column):  # as pandas writes them to a text file
        cells = column.type.to_pandas_dtype().__from_arrow__(column)
        column = pa.array(list(map(str, cells)), pa.string(), mask=cells.isna())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # records and raw bytes
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(text.fill_null(""))


def cell_text(column: Column, row: int) -> str:
    """One cell, for a message."""
    is_arrow = not isinstance(column, tuple | np.ndarray)
    return as_text(column[row : row + 1])[0].as_py() if is_arrow else text_of(column[row])


def distinct_texts(column: Column) -> tuple[list[str], Ints]:
    """The texts that occur in a column, and which of them each cell has. Each distinct value is spelt just once."""
    if isinstance(column, np.ndarray):
        distinct, places = np.unique(column, return_inverse=True)
        return list(map(text_of, distinct)), places
    if isinstance(column, tuple):
        numbers: dict[str, int] = {}
        codes = np.array([numbers.setdefault(text, len(numbers)) for text in as_text(column)], np.int32)
        return list(numbers), codes
    encoded = (as_text(column) if pa.types.is_nested(column.type) else column).dictionary_encode(null_encoding="encode")
    return as_text(encoded.dictionary).to_pylist(), encoded.indices.to_numpy()


def is_pandas_own(column: Column) -> bool:
    """Whether a column holds intervals or periods, for which Arrow has no type."""
    if isinstance(column, tuple) or _is_matrix(column):
        return False
    return isinstance(column, pa.ExtensionArray) and column.type.extension_name.startswith("pandas.")


def matches(text: Column, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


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
