"""What every workflow script does around its work."""

import gc
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import banditcert
from banditcert.core.errors import DivergenceError, InputError

Record: TypeAlias = dict[str, Any]
LIBRARIES = ("numpy", "numba", "scipy", "torch", "torchvision", "pandas", "pyarrow", "matplotlib")


@contextmanager
def job(snakemake: Any) -> Iterator[Record]:
    """Yield the record that the job's outputs carry. The log gets any failure."""
    gc.set_threshold(200_000)  # most jobs are short, and spend much of their time looking for garbage otherwise
    record = {
        "rule": snakemake.rule,
        "wildcards": dict(snakemake.wildcards.items()),
        "params": dict(snakemake.params.items()),
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in (banditcert.__name__, *LIBRARIES)},
        },
    }
    Path(snakemake.log[0]).write_bytes(b"")
    try:
        yield record
    except Exception as error:
        _add_to_log(snakemake, traceback.format_exc())
        if isinstance(error, InputError | DivergenceError):
            sys.exit(f"error: {error}")
        raise
    gc.freeze()  # the process is about to exit, and need not collect first


def warn(snakemake: Any, message: str) -> None:
    """Say it on the terminal, and in the job's log, which is all that a cluster keeps."""
    line = f"warning: {message}\n"
    sys.stderr.write(line)
    _add_to_log(snakemake, line)


def _add_to_log(snakemake: Any, text: str) -> None:
    with Path(snakemake.log[0]).open("a", encoding="utf-8") as log:
        log.write(text)
