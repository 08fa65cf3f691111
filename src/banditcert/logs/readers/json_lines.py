"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from banditcert.core.errors import InputError
from banditcert.logs.cells import as_column
from banditcert.logs.readers.parsing import open_text, parsing
from banditcert.logs.tables import Piece, Table


def open_json_lines(path: Path, keep_empty_rows: bool) -> Table:
    def records() -> Iterator[dict[str, Any]]:
        with parsing(path), open_text(path) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        yield {**json.loads(line)}
                except (ValueError, TypeError) as error:
                    problem = f"JSON Lines needs one whole {{...}} object on each line ({error})"
                    raise InputError(f"{path}, line {number}: {problem}.") from error

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        remaining = ([record.get(name) for name in columns] for record in records())
        while rows := list(islice(remaining, size)):
            yield str(path), len(rows), dict(zip(columns, map(as_column, zip(*rows, strict=True)), strict=True))

    return Table(str(path), tuple(dict.fromkeys(key for record in records() for key in record)), read)
