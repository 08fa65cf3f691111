"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from banditcert.core.errors import InputError
from banditcert.logs.limits import MAX_NESTING
from banditcert.logs.readers.nesting import from_records, too_deep
from banditcert.logs.readers.parsing import Reading, Source, fail, text_lines
from banditcert.logs.tables import Table

_DECODER = json.JSONDecoder()
_ONE_OBJECT = "JSON Lines needs one whole {...} object on each line"


def open_json_lines(path: Path, reading: Reading) -> Table:
    def records() -> Iterator[dict[str, Any]]:
        return (json_object(path, number, line) for number, line in text_lines(path) if line.strip())

    table = from_records(str(path), records)
    if not table.columns and next(records(), None) is None:
        raise InputError(f"{path} is empty.")
    return table


def json_object(source: Source, number: int, line: str, decoder: json.JSONDecoder = _DECODER) -> Any:
    """The object on a line. The decoder may give objects as dicts, or as tuples of their keys and values."""
    try:
        found = decoder.decode(line)
    except RecursionError as error:
        raise too_deep(f"{source}, line {number}") from error
    except ValueError as error:
        fail(source, number, f"{_ONE_OBJECT} ({error}).")
    if not isinstance(found, dict | tuple):
        fail(source, number, f"{_ONE_OBJECT}.")
    if line.count("[") + line.count("{") > MAX_NESTING and _depth(found) > MAX_NESTING:
        raise too_deep(f"{source}, line {number}")
    return found


def _depth(record: Any) -> int:
    depth, level = 0, [record]
    while level:
        depth += 1
        inside = (value for each in level for value in _values(each))
        level = [value for value in inside if isinstance(value, dict | tuple | list)]
    return depth


def _values(container: Any) -> Any:
    if isinstance(container, tuple):
        return [value for _, value in container]
    return container.values() if isinstance(container, dict) else container
