"""Checks of a user's arguments. Each raises an InputError that names the argument."""

import math
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Unless the condition holds, raise an InputError that says what the argument `name` must be."""
    if not holds:
        raise InputError(f"{name} must be {expected}, not {value!r}.")


def whole_number(value: object, name: str, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def number_above(value: object, name: str, floor: float = 0) -> float:
    if not isinstance(value, Real) or not floor < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above {floor}, not {value!r}")
    return float(value)


def finite_array(values: ArrayLike, name: str) -> Floats:
    """`values` as finite floats: float32 stays float32, and all else becomes float64."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype == object and all(isinstance(value, Decimal | Real) for value in array.flat):
        with suppress(OverflowError, ValueError):  # an integer beyond any float, or a signalling NaN
            array = array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    if not np.isfinite(array).all():
        where = f" (first at index {np.argwhere(~np.isfinite(array))[0].tolist()})" if array.ndim else ""
        raise InputError(f"{name} must be finite, not NaN or infinite{where}")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def as_points(values: ArrayLike, name: str = "points") -> Floats:
    """An (n, D) array of finite floats. A flat array is n points on a line."""
    array = finite_array(values, name)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{name} must have one row for each point, and at least one; the shape is {array.shape}")
    return array.reshape(len(array), -1)
