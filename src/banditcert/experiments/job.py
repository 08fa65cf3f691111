"""What every workflow script does around its work."""

import gc
import math
import platform
import sys
import time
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
    """Yield the record that the job's outputs carry. The log gets any failure, and what the job used."""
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
    with Path(snakemake.log[0]).open("a", encoding="utf-8") as log:
        try:
            yield record
        except Exception as error:
            traceback.print_exc(file=log)
            if isinstance(error, InputError | DivergenceError):
                sys.exit(f"error: {error}")
            raise
        print(f"cpu_seconds={time.process_time():.1f} peak_mb={_peak_megabytes():.0f}", file=log)
    gc.freeze()  # the process is about to exit, and need not collect first


def warn(snakemake: Any, message: str) -> None:
    """Say it on the terminal, and in the job's log, which is all that a cluster keeps."""
    with Path(snakemake.log[0]).open("a", encoding="utf-8") as log:
        for stream in (sys.stderr, log):
            print(f"warning: {message}", file=stream)


def _peak_megabytes() -> float:
    try:
        import resource
    except ImportError:  # Windows
        return math.nan
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
