"""Tables from what a Python program holds: data frames, records and arrays."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.errors import InputError
from banditcert.logs.cells import as_column, plain
from banditcert.logs.readers.formats import open_table
from banditcert.logs.tables import MATRIX, Table, in_memory


def as_table(data: Any, keep_empty_rows: bool = False) -> Table:
    """A table from a path, a DataFrame, an Arrow table, one or a list of records, or a (rows, features) array."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return open_table(Path(data), keep_empty_rows)
    if isinstance(data, pa.Table):
        return in_memory("the table", len(data), {name: plain(data[name]) for name in data.column_names})
    if hasattr(data, "iloc") and data.ndim == 2:
        names = tuple(map(str, data.columns))
        cells = {name: as_column(data.iloc[:, index]) for index, name in enumerate(names)}
        labels = tuple(name for name, kind in zip(names, data.dtypes, strict=True) if kind == "category")
        return Table("the DataFrame", names, in_memory("the DataFrame", len(data), cells).read, labels=labels)
    if isinstance(data, Mapping):
        return as_table([data])
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for record in data for key in record)
        cells = {str(key): as_column([record.get(key) for record in data]) for key in keys}
        return in_memory("the records", len(data), cells)
    try:
        matrix = np.asarray(data)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"Contexts must be an array of numbers, or a DataFrame if they hold text: {error}") from error
    if matrix.ndim not in (1, 2):
        raise InputError(f"Contexts must have the shape (rows, features), not {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    return in_memory("the array", len(matrix), {MATRIX: matrix} if matrix.shape[1] else {})
