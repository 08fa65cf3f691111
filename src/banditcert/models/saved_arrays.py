"""Checking the arrays of a saved scorer, so that a damaged one is refused when it loads, not when it serves."""

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.storage import State

# A length of None matches any.
Shape = tuple[int | None, ...]


def saved_numbers(state: State, name: str, shape: Shape) -> Floats:
    """The array `name`, which must hold finite floats."""
    array = _shaped(state, name, shape)
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise InputError(f"The saved model is damaged: {name} must hold finite numbers.")
    return array


def saved_indices(state: State, name: str, shape: Shape, stop: int, start: int = 0) -> Ints:
    """The array `name`, which must hold whole numbers in range(start, stop)."""
    array = _shaped(state, name, shape)
    if array.dtype.kind not in "biu" or (array < start).any() or (array >= stop).any():
        raise InputError(f"The saved model is damaged: {name} must hold whole numbers from {start} to {stop - 1}.")
    return array.astype(np.int64)


def _shaped(state: State, name: str, shape: Shape) -> Array:
    array = np.asarray(state.arrays[name])
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        raise InputError(f"The saved model is damaged: {name} has the shape {array.shape}, which does not fit.")
    return array
