"""What lets threads share a learner, and keeps processes from saving over each other's rounds."""

import hashlib
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, as_path, locked, reading
from banditcert.core.storage import State
from banditcert.online.state import as_written, write_state

_MOST_FILES = 1000
# These keys of a header say nothing of what was learned.
_ASIDE = ("format", "version", "files")

Method = TypeVar("Method", bound=Callable[..., Any])


def exclusive(method: Method) -> Method:
    """Let one thread at a time into the methods of a learner that are marked so."""

    @wraps(method)
    def locked_method(self: "Resumable", *arguments: Any, **options: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **options)

    return cast(Method, locked_method)


class Resumable(ABC):
    """A learner that can be saved while other threads play it.

    It remembers a digest of what it last read from or wrote to each file, and hands those on in its own file. Any other
    saved learner holds rounds that it lacks.
    """

    _is_saving: bool

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._make_locks()

    def __getstate__(self) -> dict[str, Any]:
        """Locks cannot be copied, or sent to another process."""
        return vars(self) | {"_lock": None, "_saving": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_locks()

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the learner, with its open tickets and random state, to a file. `online.load` resumes it exactly.

        Args:
            path: the .npz file to write. A failure leaves an earlier file there as it was.
            overwrite: replace the file even if it holds another learner's rounds.

        Raises:
            InputError: the file holds rounds that this learner lacks, as when another process has saved there.
            OSError: the file cannot be written.
        """
        target = as_path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._saving:
            # A signal's handler may save in the midst of a save, and must not wait for that one's lock.
            is_nested, self._is_saving = self._is_saving, True
            try:
                with nullcontext() if is_nested else locked(target.parent):
                    self._replace(target, overwrite)
            finally:
                self._is_saving = is_nested

    @abstractmethod
    def _state(self) -> State:
        """It must share nothing that a later round changes. `issued` in its header counts the draws."""

    @classmethod
    @abstractmethod
    def _restore(cls, state: State) -> Self: ...

    def _make_locks(self) -> None:
        self._lock, self._saving, self._is_saving = threading.RLock(), threading.RLock(), False

    def _replace(self, target: Path, overwrite: bool) -> None:
        with self._lock:
            state = self._state()
        digest = digest_of(state)
        # A program that is run again writes what it wrote before. But if the file has changed since this learner saw
        # it, those are another's rounds, even where they went alike.
        again = None if _key(target) in self._files else digest
        if not overwrite and _rounds_in(target) not in (None, again, *self._files.values()):
            raise InputError(
                f"{target} holds rounds that this learner lacks: another learner or process saved it. Save to another "
                "file, go on from `online.load` of this one, or pass overwrite=True to give up its rounds."
            )
        files = with_file(self._files, target, digest)
        write_state(target, State(state.settings | {"files": files}, state.arrays))
        self._files = files


def with_file(files: dict[str, str], path: StrPath, digest: str) -> dict[str, str]:
    """The digests of the latest files, once this one is among them."""
    key = _key(path)
    others = [(other, value) for other, value in files.items() if other != key]
    return dict([*others[-_MOST_FILES:], (key, digest)])


def digest_of(state: State) -> str:
    settings = {key: value for key, value in state.settings.items() if key not in _ASIDE}
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name in sorted(state.arrays):
        digest.update(state.arrays[name].tobytes())
    return digest.hexdigest()[:16]


def _key(path: StrPath) -> str:
    """It does not give away the file's name."""
    return hashlib.sha256(bytes(as_path(path).resolve())).hexdigest()[:16]


def _rounds_in(path: Path) -> str | None:
    """The digest of the learner in this file. None if there is none, or if it has never drawn."""
    data = path.read_bytes() if path.exists() else b""
    try:
        with reading(path):
            state = as_written(data)
    except (InputError, RuntimeError):  # zipfile raises the second where a damaged flag reads as encryption
        return None
    return None if state.settings.get("issued") == 0 else digest_of(state)
