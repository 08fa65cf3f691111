"""Running one function on many tasks, on all cores."""

import multiprocessing
import os
import pickle
import shutil
import tempfile
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_HOME = os.getpid()
_IDLE_SECONDS = 6  # workers outlast the pause between two passes, and give their memory back before a fit needs it
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
# Otherwise glibc gives each piece's arrays back to the system, which must clear their pages again for the next.
_KEEPING_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}


class Scratch:
    """A temporary folder that only this user can read. It goes when this object does, or when the process is killed."""

    def __init__(self) -> None:
        from loky.backend import resource_tracker

        def remove(folder: str, owner: int) -> None:
            if os.getpid() == owner:  # and not a fork of it
                shutil.rmtree(folder, ignore_errors=True)
                resource_tracker.unregister(folder, "folder")

        self.path = Path(tempfile.mkdtemp(prefix="banditcert-"))
        resource_tracker.register(str(self.path), "folder")
        weakref.finalize(self, remove, str(self.path), os.getpid())


def in_workers(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The results in the order of the tasks. Only a few wait at a time, so they need not all fit in memory."""
    import cloudpickle
    import loky

    cores = min(loky.cpu_count(), len(tasks))
    # A daemon may not start processes, and a fork would wait for ever on the workers that it has inherited.
    if cores < 2 or multiprocessing.current_process().daemon or os.getpid() != _HOME:
        yield from map(function, tasks)
        return
    warnings.filterwarnings("ignore", "A worker stopped while", module="loky")  # as it was idle. Another takes over
    executor = loky.get_reusable_executor(cores, timeout=_IDLE_SECONDS, env=_ONE_THREAD | _KEEPING_MEMORY)
    scratch = Scratch()
    # The function may hold a large model, so each worker reads it just once.
    (saved := scratch.path / "function").write_bytes(cloudpickle.dumps(function))
    waiting: deque[Any] = deque()
    try:
        for task in tasks:
            waiting.append(executor.submit(_call, saved, task))
            if len(waiting) > 2 * cores:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def _call(saved: Path, task: Any) -> Any:
    return _loaded(saved)(task)


@lru_cache(maxsize=1)
def _loaded(saved: Path) -> Any:
    return pickle.loads(saved.read_bytes())
