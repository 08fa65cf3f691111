"""What the readers of files share."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from banditcert.core.errors import InputError
from banditcert.core.files import reading
from banditcert.logs.arrow import pa
from banditcert.logs.limits import MAX_LINE

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}

_LONG_LINE = f"a line is longer than the limit of {MAX_LINE >> 20} MB"
_RAGGED = (
    " Look for a title above the header, decimal commas, a stray quote, a cut line,"
    " or row names that have no cell in the header."
)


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


def text_lines(path: Path) -> Iterator[str]:
    with parsing(path), io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path}, line {number}: {_LONG_LINE}. Each row needs a line of its own.")
            yield line
