"""Keeping what was slow to parse for later passes, without holding it all in memory."""

import pickle
import weakref
from collections.abc import Callable
from functools import partial
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

MOST_IN_MEMORY = 1 << 25  # bytes. More than that goes to a temporary file that has no name


class Spool:
    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(MOST_IN_MEMORY), Lock()  # noqa: SIM115 (it lasts as long as this)
        weakref.finalize(self, self._file.close)

    def keep(self, value: Any) -> Callable[[], Any]:
        """Return a function that gives the value back."""
        with self._lock:
            start = self._file.seek(0, 2)
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return partial(self._load, start)

    def _load(self, start: int) -> Any:
        with self._lock:
            self._file.seek(start)
            return pickle.load(self._file)
