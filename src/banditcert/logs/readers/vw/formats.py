"""Which of VW's formats a file is in, and its events."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from banditcert.core.errors import InputError
from banditcert.logs.readers.parsing import COMPRESSIONS, open_bytes, parsing

if TYPE_CHECKING:
    from banditcert.logs.readers.vw.events import Events

VW_FORMATS = ("vw", "vw-cb", "vw-adf", "vw-json", "dsjson")

_HEAD = 1 << 16  # bytes that are looked at where the suffix does not settle it
_TEXT_SUFFIXES = ("dat", "data", "ldf", "txt", "train", "test", "")
_JSON_SUFFIXES = ("json", "jsonl", "ndjson")
_LABELLED_LINE = re.compile(rb" *(\w+:[-+.\deE]+:[-+.\deE]+|shared|ccb|slates) [^|]*\|")
_UNLABELLED_LINE = re.compile(rb" *\|\S* .*[^|\s]\s*$")  # a row of a Markdown table ends in a bar too
_JSON_KEY = re.compile(rb'"(_multi|_labelIndex|_label_(?i:cost|probability|ca)|_slots)"\s*:')
_DSJSON_KEY = re.compile(rb'"c"\s*:\s*\{')


def vw_format(path: Path, format: str | None) -> str | None:
    """One of `VW_FORMATS` if `format`, the file's suffix or else its first lines say so, and otherwise None."""
    if format is not None:
        return format if format in VW_FORMATS else None
    if not path.is_file():
        return None
    name = Path(path.name.lower())
    suffix = (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix[1:]
    if suffix in ("vw", "dsjson"):
        return suffix
    if suffix not in _TEXT_SUFFIXES + _JSON_SUFFIXES:
        return None
    with parsing(path), open_bytes(path) as file:
        head = file.read(_HEAD).removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith((b"{", b"[")) and _JSON_KEY.search(head):
        return "dsjson" if _DSJSON_KEY.search(head) else "vw-json"
    return "vw" if suffix in _TEXT_SUFFIXES and _is_plainly_text(head) else None


def _is_plainly_text(head: bytes) -> bool:
    """Whether these first bytes are VW's text, and not a table whose delimiter is a bar."""
    lines = [line for line in head.splitlines() if line.strip()] or [b""]
    if _UNLABELLED_LINE.match(lines[0]):
        return any(map(_LABELLED_LINE.match, lines)) or all(line.lstrip().startswith(b"|") for line in lines)
    return bool(_LABELLED_LINE.match(lines[0]))


def refuse_columns(path: Path, options: dict[str, Any]) -> None:
    """Refuse the first of these options that is not None. They are for tables."""
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"{path} is in VW's format, which has no columns and lists its own candidates. Leave out --{name}, "
                "or name a table's format with --format."
            )


def read_events(path: Path, format: str, labelled: bool = True) -> Iterator["Events"]:
    """Yield a file's events, a block at a time. A block may have none.

    Args:
        path: the file, which may be compressed.
        format: one of `VW_FORMATS`.
        labelled: keep just the events that have a label. Otherwise keep all of them, without labels.
    """
    # Imported here, because they load numba, which other formats do not need.
    from banditcert.logs.readers.vw.json_events import json_events
    from banditcert.logs.readers.vw.text import lists_candidates, text_events

    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_file():
        raise InputError(f"{path} is a folder, a pipe or a device. List VW's files one by one.")
    if format in ("vw-json", "dsjson"):
        return json_events(path, format == "dsjson", labelled)
    return text_events(path, lists_candidates(path) if format == "vw" else format == "vw-adf", labelled)
