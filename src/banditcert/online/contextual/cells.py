"""One context, in any form that a policy takes, as checked cells that share no memory with the caller's."""

import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.features.feature import LARGEST
from banditcert.logs.columns import as_column
from banditcert.logs.durations import cell_in_seconds
from banditcert.logs.readers.nesting import dotted, flattened
from banditcert.logs.tables import MATRIX
from banditcert.logs.values import WRITTEN_VECTOR, number_of

# None if it is empty; a float; text; a list of texts, which are tokens; a vector; or one row of a sparse matrix.
Cell = Any

_ONE_CONTEXT = "A context is one dict, one row of a DataFrame or one flat array"


def as_record(context: Any) -> dict[str, Any]:
    """The context's values by column. An array is the one column MATRIX."""
    if context is None:
        return {}
    if hasattr(context, "_asdict"):  # from DataFrame.itertuples
        context = context._asdict()
    elif hasattr(context, "iloc") and context.ndim == 2:
        if len(context) != 1:
            raise InputError(f"{_ONE_CONTEXT}, not {len(context):,} rows. Call draw for each.")
        context = context.to_dict("records")[0]
    elif hasattr(context, "iloc"):
        context = context.to_dict() if context.index.inferred_type == "string" else context.to_numpy()
    if is_sparse(context):  # before dicts, because one of SciPy's formats is a dict
        return {MATRIX: context}
    if isinstance(context, Mapping):
        return {dotted(keys): value for keys, value in flattened("The context", dict(context))}
    try:
        vector = _real_numbers(cell_in_seconds(context))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{_ONE_CONTEXT} of numbers: {error}") from error
    if vector.shape[:-1] not in ((), (1,)):
        raise InputError(f"{_ONE_CONTEXT}, not an array of the shape {vector.shape}. Call draw for each row.")
    return {MATRIX: vector.reshape(-1)} if vector.size else {}


def as_cell(value: Any, name: str) -> Cell:
    """A plain copy of a value in the column `name`, or an InputError if no model could read it."""
    value = cell_in_seconds(value)  # as in a table
    if isinstance(value, float | int | Real | Decimal | np.bool_):
        if value != value:
            return None
        if not -LARGEST <= (number := float(value) if not isinstance(value, int) else value) <= LARGEST:
            raise _too_large(name)
        return float(number)
    if isinstance(value, str):
        return _text(value, name)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if is_sparse(value):
        return _sparse_row(value, name)
    if isinstance(value, list | tuple | np.ndarray) or hasattr(value, "iloc"):
        return _list(value, name)
    if isinstance(value, date | time | np.datetime64) or type(value).__module__.startswith("pandas"):
        return str(value)
    raise InputError(f"The column {name!r} must hold numbers, text or lists of them, not {type(value).__name__}.")


def bytes_of(cell: Cell) -> int:
    """About the memory that it takes. Unlike `sys.getsizeof`, this is the same after saving and loading."""
    if cell is None or isinstance(cell, float):
        return 8
    if isinstance(cell, str):
        return 64 + len(cell)
    if isinstance(cell, list):
        return 64 + sum(map(bytes_of, cell))
    return 8 * len(cell) if isinstance(cell, np.ndarray) else 1024 + 16 * int(cell.nnz)


def is_same(cell: Cell, other: Cell) -> bool:
    """Whether two cells of one column are equal."""
    if type(cell) is not type(other):
        return False
    if is_sparse(cell):
        return not (cell != other).nnz
    return np.array_equal(cell, other, equal_nan=True) if isinstance(cell, np.ndarray) else cell == other


def spelt_number(text: str) -> float | None:
    """The number that a text spells, NaN if it stands for an empty cell, and None if it is neither."""
    number = number_of(text)
    return None if number is None or abs(number) > LARGEST else number


def _text(value: str, name: str) -> Cell:
    if re.fullmatch(WRITTEN_VECTOR, value.strip()):  # a log's reader would take the whole column for vectors
        return _vector(value.strip()[1:-1].split(","), name)
    try:
        return value.encode().decode()
    except UnicodeError as error:
        raise InputError(f"The column {name!r} holds text that is not valid Unicode.") from error


def _list(values: Any, name: str) -> Cell:
    if getattr(values, "ndim", 1) == 0:
        return as_cell(values.item(), name)
    if not all(isinstance(each, str) for each in values):
        return _vector(values, name)
    return [token.encode(errors="replace").decode() for token in values]


def _vector(values: Any, name: str) -> Cell:
    try:
        vector = _real_numbers(values).reshape(-1)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"A list in the column {name!r} must hold only numbers or only text: {error}") from error
    if (np.abs(vector) > LARGEST).any():
        raise _too_large(name)
    return vector


def _real_numbers(values: Any) -> Floats:
    if np.iscomplexobj(values):
        raise TypeError("they are complex")
    return np.array(values, np.float64)


def _sparse_row(matrix: Any, name: str) -> Cell:
    row = as_column(matrix.reshape(1, -1) if matrix.ndim == 1 else matrix).astype(np.float64)
    if row.shape[0] != 1:
        raise InputError(f"{_ONE_CONTEXT}, not {row.shape[0]:,} sparse rows. Call draw for each.")
    if (np.abs(row.data) > LARGEST).any():
        raise _too_large(name)
    return row


def _too_large(name: str) -> InputError:
    return InputError(f"The column {name!r} holds a number that is infinite or above 1e30. Pass None if it is unknown.")
