"""The parser's loops are compiled where numba is installed. A server without it runs them as they are written."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

HAS_NUMBA = find_spec("numba") is not None
if HAS_NUMBA:
    import numba

    from banditcert.core.compiled import kernel


def helper(function: Any) -> Any:
    """For a function that only compiled ones call."""
    return numba.njit(function) if HAS_NUMBA else function


def compiled(*examples: Any, inlined_files: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """For a function whose arguments have the types of these `examples`."""
    if not HAS_NUMBA:
        return lambda function: function
    signature: Any = tuple(map(numba.typeof, examples))
    return kernel(signature, *inlined_files)


def as_data(text: str) -> Any:
    """Its UTF-8, as those functions take it."""
    data = text.encode(errors="surrogatepass")
    return np.frombuffer(data, np.uint8) if HAS_NUMBA else data
