"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from banditcert.core.errors import InputError
from banditcert.logs.limits import MAX_NESTING
from banditcert.logs.readers.nesting import from_records, too_deep
from banditcert.logs.readers.parsing import text_lines
from banditcert.logs.tables import Table


def open_json_lines(path: Path, keep_empty_rows: bool) -> Table:
    def records() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(text_lines(path), 1):
            if line.strip():
                yield _record(line, path, number)

    table = from_records(str(path), records)
    if not table.columns and next(records(), None) is None:
        raise InputError(f"{path} is empty.")
    return table


def _record(line: str, path: Path, number: int) -> dict[str, Any]:
    try:
        record = {**json.loads(line)}
    except RecursionError as error:
        raise too_deep(f"{path}, line {number}") from error
    except (ValueError, TypeError) as error:
        problem = f"JSON Lines needs one whole {{...}} object on each line ({error})"
        raise InputError(f"{path}, line {number}: {problem}.") from error
    if line.count("[") + line.count("{") > MAX_NESTING and _depth(record) > MAX_NESTING:
        raise too_deep(f"{path}, line {number}")
    return record


def _depth(record: dict[str, Any]) -> int:
    depth = 0
    level: list[Any] = [record]
    while level:
        depth += 1
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inside for value in values if isinstance(value, dict | list)]
    return depth
