"""Compiling numba kernels once, into a cache that jobs starting together can share."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
inlined = numba.njit(inline="always", **OPTIONS)


def kernel(signature: str, *inlined_files: str) -> Callable[[Any], Any]:
    """Compile for one signature. numba notices edits to a kernel's own file only, so name the others that it uses."""
    stamp = zlib.crc32(b"".join(Path(file).read_bytes() for file in (__file__, *inlined_files)))

    def compile_once(function: Any) -> Any:
        function.__qualname__ += f"_{stamp}"
        try:
            dispatcher = numba.njit(cache=True, **OPTIONS)(function)
        except RuntimeError:  # no folder for the cache can be written, so each process compiles for itself
            return numba.njit(signature, **OPTIONS)(function)
        with FileLock(Path(dispatcher.stats.cache_path, "compile.lock")):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return compile_once
