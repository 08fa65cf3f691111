"""Array types, and what code written once for NumPy and torch needs."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# A NumPy array or a torch tensor, in code that is written once for both.
Array: TypeAlias = Any


def namespace(array: Array) -> Any:
    """The module, numpy or torch, whose functions work on `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def held_constant(array: Array) -> Array:
    """The same values with no gradient. NumPy arrays carry theirs in the imaginary part, in the CPU's trainer."""
    return array.real if namespace(array) is np else array.detach()
