"""Writing files whole or not at all, and naming those that cannot be read."""

import os
import signal
import sys
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias
from uuid import uuid4

from banditcert.core.errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]


def as_path(path: StrPath) -> Path:
    """A user's path, with a leading ~ for the home folder. Neither Python nor a shell expands it in --out=~/policy."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser fails on a name like ~draft.csv)


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    target = as_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid4().hex}.partial{target.suffix}")
    with tidy_exit():
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def tidy_exit(finishes: bool = False) -> Iterator[None]:
    """Let the block clean up, or with `finishes` run to its end, before SIGTERM or SIGHUP ends the process.

    By default they end it on the spot. A program's own handlers stay, and only the main thread may set any.
    """
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if not finishes and len(received) == 1:
            raise SystemExit(128 + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    fatal = [each for each in signal.Signals if each.name in names and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, stop)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # a container's first process survives that


@contextmanager
def locked(folder: Path, shared: bool = False) -> Iterator[None]:
    """Keep other threads and processes that ask for this lock waiting, unless all of them ask for it `shared`.

    The lock is on the folder itself, so it leaves no file behind and works where the folder is read-only.
    Windows and some network file systems have no such lock, and go without.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def lies_in(path: Path, other: Path) -> bool:
    """Whether `path` is `other` or is under it, as written or by way of links."""
    return any(
        place.resolve().is_relative_to(other.resolve())
        for place in (path, *Path(os.path.normpath(path.absolute())).parents)
    )


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn a parser's complaint about a missing, cut or altered file into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
