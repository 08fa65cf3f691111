"""Tables from what a Python program holds: data frames, Arrow streams, records and arrays."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.files import as_path
from banditcert.core.matrices import is_sparse
from banditcert.logs.arrow import pa
from banditcert.logs.columns import as_column, as_typed_column
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.joined import check_distinct, joined, name_of_several
from banditcert.logs.readers.nesting import from_records, with_flat_structs
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.readers.streams import is_stream, read_stream
from banditcert.logs.tables import MATRIX, Table, in_memory


def as_table(data: Any, reading: Reading | None = None, plain_cells: bool = False) -> Table:
    """A table from a path, a DataFrame, an Arrow stream, a dict of columns, records, or a dense or sparse matrix.

    With `plain_cells`, records are read without Arrow. That serves a policy, but nothing can be fitted to them.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return open_table(as_path(data), reading)
    if is_sparse(data):  # before dicts, because one of SciPy's formats is a dict
        column = as_column(data)
        return in_memory("the sparse matrix", column.shape[0], {MATRIX: column} if column.shape[1] else {})
    if hasattr(data, "iloc"):
        return _from_pandas(data) if data.ndim == 2 else _from_matrix(data)
    if is_stream(data):
        return read_stream(data)
    if hasattr(data, "__arrow_c_stream__") and pa.types.is_struct((rows := _stream(data)).type):
        columns = [(field.name, column) for field, column in zip(rows.type, rows.flatten(), strict=True)]
        return _from_columns("the table", len(rows), columns)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_dict({name: data[name] for name in data.dtype.names})
    if isinstance(data, Mapping):
        return _from_dict(data) if holds_columns(data) else from_records("the records", lambda: [data], plain_cells)
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        return from_records("the records", lambda: data, plain_cells)
    return _from_matrix(data)


def paths_in(source: Any) -> list[Path]:
    """Those of a path, or of a list of paths. Any other source has none."""
    listed = source if isinstance(source, list | tuple) else [source]
    return list(map(as_path, listed)) if all(isinstance(each, str | os.PathLike) for each in listed) else []


def open_files(paths: list[Path], reading: Reading) -> Table:
    """The rows of some files or folders, one after another."""
    tables = [open_table(path, reading) for path in paths]
    if len(tables) == 1:
        return tables[0]
    parts = [part for table in tables for part in table.parts or [table]]
    check_distinct([Path(part.name) for part in parts])
    return joined(name_of_several(paths), parts)


def holds_columns(data: Mapping[Any, Any]) -> bool:
    """Whether each value of a dict is a sequence, so that it could be a table and not just one row."""
    return bool(data) and all(map(is_sequence, data.values()))


def is_sequence(value: Any) -> bool:
    if is_sparse(value):
        return True
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 and not isinstance(value, str | bytes | Mapping)


def check_same_order(arguments: Mapping[str, Any]) -> None:
    """Rows are paired by position. Refuse pandas objects whose indexes say that they should be paired otherwise."""
    indexes = {name: value.index for name, value in arguments.items() if hasattr(value, "iloc")}
    for (name, index), (other_name, other) in combinations(indexes.items(), 2):
        if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
            continue
        # An index of 0, 1, … may have been reset, so it is no sign of a mistake that it shares some labels.
        was_reset = any(np.array_equal(each, np.arange(len(each))) for each in (index, other))
        shared = index.isin(other)
        if shared.all() or (shared.any() and not was_reset):
            raise InputError(
                f"The index of {name!r} differs from that of {other_name!r}, so their rows are probably not in the "
                "same order. Align them, or pass arrays if the order is right."
            )


def _stream(data: Any) -> Any:
    try:
        return pa.chunked_array(data)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The table cannot be read: {error}. Give its columns ordinary types.") from error


def _from_pandas(frame: Any) -> Table:
    return _from_columns("the DataFrame", len(frame), [(str(name), column) for name, column in frame.items()])


def _from_dict(data: Mapping[Any, Any]) -> Table:
    lengths = {name: values.shape[0] if is_sparse(values) else len(values) for name, values in data.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The columns of a dict must have the same number of rows, but they have {lengths}.")
    check_same_order(data)
    columns = [(str(name), values) for name, values in data.items()]
    return _from_columns("the dict", max(lengths.values()), columns)


def _from_columns(name: str, length: int, columns: list[tuple[str, Any]]) -> Table:
    typed = {key: as_typed_column(values) for key, values in columns}
    cells = {key: as_column(column) if hasattr(column, "type") else column for key, column in typed.items()}
    # The names come from the list, so that a repeated one is noticed.
    table = Table(name, tuple(key for key, _ in columns), in_memory(name, length, cells).read)
    fields = [pa.field(key, column.type) for key, column in typed.items() if hasattr(column, "type")]
    names, table = table.columns, with_flat_structs(table, fields)
    as_text = {field.name for field in fields if field.type == pa.string()}
    if any(key in as_text and _holds_dicts(values) for key, values in columns):
        # Arrow has no type for records with a field of mixed types, so these are taken apart row by row.
        rows = [dict(zip(names, row, strict=True)) for row in zip(*(each for _, each in columns), strict=True)]
        return replace(from_records(name, lambda: rows), labels=table.labels)
    return table


def _holds_dicts(values: Any) -> bool:
    may_hold = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    return may_hold and dict in map(type, values)


def _from_matrix(data: Any) -> Table:
    try:
        matrix = np.asarray(data)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"Contexts must be an array of numbers, or a DataFrame if they hold text: {error}") from error
    if matrix.ndim not in (1, 2):
        raise InputError(f"Contexts must have the shape (rows, features), not {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    return in_memory("the array", len(matrix), {MATRIX: matrix} if matrix.shape[1] else {})
