"""What the readers of files share."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from banditcert.core.errors import InputError
from banditcert.core.files import reading


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except (UnicodeError, pa.ArrowException, csv.Error) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from error
            ragged = " Look for a title above the header, decimal commas, or a cut line." * ("Expected" in str(error))
            raise InputError(f"{path} cannot be read: {error}.{ragged}") from error


def open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig")
