"""What the readers of files share."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TextIO, TypeAlias

from banditcert.core.errors import InputError
from banditcert.core.files import reading
from banditcert.logs.arrow import pa
from banditcert.logs.limits import MAX_LINE
from banditcert.logs.spec import LogSpec

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
BLOCK = 1 << 21  # characters of text that are read at a time

_LONG_LINE = f"a line is longer than the limit of {MAX_LINE >> 20} MB"
_RAGGED = (
    " Look for a title above the header, decimal commas, a stray quote, a cut line,"
    " or row names that have no cell in the header."
)


@dataclass
class Reading:
    """What the readers are told, as they open the files of one log or of some contexts.

    Attributes:
        spec: the format, and for Vowpal Wabbit's files the features to leave out.
        are_contexts: every row counts. In a log, an empty row or an event with no label does not.
        has_candidates: whether a policy of VW's needs each event to list them. None for any other.
        played: the specs of the saved policies that are to play in this log.
        is_learning: another policy is to be learned from it.
        spare: the names in VW's events that an earlier reading thought worth collecting.
        found: the names in VW's events that an earlier reading found to be users, times or weights.
        vw_log: the `VwLog` of the files so far, if they are VW's.
    """

    spec: LogSpec = field(default_factory=LogSpec)
    are_contexts: bool = False
    has_candidates: bool | None = None
    played: Sequence[LogSpec] = ()
    is_learning: bool = False
    spare: dict[str, bool] | None = None
    found: frozenset[str] | None = None
    vw_log: Any = None


@dataclass(frozen=True)
class Request:
    """Text that a program passes in place of a file."""

    text: str

    def __str__(self) -> str:
        return "the request"


Source: TypeAlias = Path | Request


def fail(source: Source, line: int, problem: str) -> NoReturn:
    raise InputError(f"{source}, line {line}: {problem}")


def suffix_of(path: Path) -> str:
    """In lower case, with no dot, and without that of any compression."""
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix[1:]


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn a parser's complaint into an error that names the file and the likely cause."""
    with reading(path):
        try:
            yield
        except (UnicodeError, pa.ArrowException, csv.Error) as error:
            complaint = str(error)
            if isinstance(error, UnicodeError) or "invalid UTF8" in complaint:
                raise InputError(
                    f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel). "
                    "If it is Parquet or Feather, say so with --format."
                ) from error
            if "straddl" in complaint:
                raise InputError(f"{path}: {_LONG_LINE}, or a quote is never closed.") from error
            raise InputError(f"{path} cannot be read: {error}.{_RAGGED if 'Expected' in complaint else ''}") from error


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower()))


@contextmanager
def _open_text(source: Source) -> Iterator[TextIO]:
    if isinstance(source, Request):
        yield io.StringIO(source.text + "\n", newline=None)
        return
    with parsing(source), io.TextIOWrapper(open_bytes(source), encoding="utf-8-sig") as file:
        yield file


def line_blocks(source: Source) -> Iterator[tuple[int, list[str]]]:
    """The number of each block's first line, and its lines without their ends."""
    first, rest = 1, ""
    with _open_text(source) as file:
        while more := file.read(BLOCK):
            lines = (rest + more).split("\n")
            if len(longest := max(lines, key=len)) > MAX_LINE:
                fail(source, first + lines.index(longest), f"{_LONG_LINE}. Each row needs a line of its own.")
            rest = lines.pop()
            if lines:
                yield first, lines
                first += len(lines)
    if rest:
        yield first, [rest]


def text_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Each line, after its number."""
    for first, lines in line_blocks(source):
        yield from enumerate(lines, first)
