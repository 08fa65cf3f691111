"""The forms that a column of a table takes, and what its type says that it holds."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import Sparse, canonical, is_sparse
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.arrow import pa, pc
from banditcert.logs.values import LISTS, NUMBERS, are_plain, text_of

# An Arrow array, a NumPy array of numbers with one or two axes, or a SciPy `csr_array`. In a request to a policy it may
# also be a tuple of Python's plain values, which is read without Arrow, or `SparseRows`.
Column: TypeAlias = Any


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


def rows_of(column: Column, rows: slice | Ints) -> Column:
    if isinstance(rows, slice) or is_matrix(column):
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


def is_matrix(column: Column) -> bool:
    return isinstance(column, np.ndarray | SparseRows) or is_sparse(column)


def plain(column: Column) -> Column:
    """An Arrow column in one piece, and in the ordinary layout for its values, which every kernel of Arrow takes."""
    if isinstance(column, pa.ChunkedArray):
        # Each chunk may have a dictionary of its own, and those cannot all be merged.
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
    if is_matrix(column):
        return column.ndim == 1
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def holds_lists(column: Column) -> bool:
    if is_matrix(column):
        return column.ndim > 1
    if isinstance(column, tuple):
        return any(issubclass(kind, LISTS) for kind in set(map(type, column)))
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
    return isinstance(column.type, kinds)


def holds_string_lists(column: Column) -> bool:
    return not is_matrix(column) and holds_lists(column) and column.type.value_type in (pa.string(), pa.large_string())


def holds_record_lists(column: Column) -> bool:
    return not is_matrix(column) and holds_lists(column) and pa.types.is_struct(column.type.value_type)


def holds_vectors(column: Column) -> bool:
    """Whether each cell is a list, or one of Spark's vectors."""
    is_struct = isinstance(column, pa.StructArray)
    return is_spark_vector([field.name for field in column.type]) if is_struct else holds_lists(column)


def is_spark_vector(fields: Collection[str]) -> bool:
    """Whether a record with these fields is how Spark ML saves a vector."""
    return "type" in fields and "values" in fields and set(fields) <= {"type", "size", "indices", "values"}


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
    if isinstance(column, tuple) or is_matrix(column):
        return False
    return isinstance(column, pa.ExtensionArray) and column.type.extension_name.startswith("pandas.")


def matches(text: Column, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
