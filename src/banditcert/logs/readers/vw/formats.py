"""Which of VW's formats a file is in, and its reader."""

import json
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from banditcert.logs.readers.parsing import Reading, open_bytes, parsing, suffix_of, text_lines
from banditcert.logs.tables import Table

WIDTH = 1 << 24  # columns that feature names are hashed into
# The one column of contexts is named differently for --cb and --cb_adf, so that no policy reads one for the other.
FEATURES, SHARED = "features", "shared"
CANDIDATES = "candidates"
EVENT = "event"  # the column of a request's events as they were written

TEXT_SUFFIXES = ("vw", "dat", "data", "ldf", "txt", "train", "test", "")
JSON_SUFFIXES = ("json", "jsonl", "ndjson", "dsjson")
# Each format, and the suffixes that its files may have.
VW_SUFFIXES = dict.fromkeys(["vw", "vw-cb", "vw-adf"], TEXT_SUFFIXES) | dict.fromkeys(
    ["vw-json", "dsjson"], JSON_SUFFIXES
)

_HEAD = 1 << 16  # bytes that are looked at where the suffix does not settle it
_FIRST_LINES = 100
_LISTED = rb" *(\d+(:[-+.\deE]+)? +)*"  # a label may begin with the actions that were allowed
_LABELLED_LINE = re.compile(_LISTED + rb"(\w+:([-+.\deE]+|\?):[-+.\deE]+|shared|ccb|slates) [^|]*\|")
_UNLABELLED_LINE = re.compile(_LISTED + rb"('\S* *)?\|\S* .*[^|\s]\s*$")  # a row of a Markdown table ends in a bar too
_JSON_KEY = re.compile(rb'"(_multi|_labelIndex|_label_(?i:cost|probability|ca)|_slots)"\s*:')
# Unlike a table's column of that name, it holds `action:cost:probability` or an object with a cost.
_JSON_LABEL = re.compile(rb'"_label"\s*:\s*("[^":]*:[-+.\deE]+:[-+.\deE]+[ "]|\{[^{}]*"(?i:cost)")')
_DSJSON_KEYS = {"a", "p", "_p", "o", "pdrop", "Timestamp", "EventId", "Version", "VWState", "DeferredAction"}


def vw_reader(format: str) -> Callable[[Path, Reading], Table]:
    def open_vw(path: Path, reading: Reading) -> Table:
        # Imported here, because they load numba, which other formats do not need.
        from banditcert.logs.readers.vw.log import VwLog
        from banditcert.logs.readers.vw.requests import open_requests

        if reading.are_contexts:
            return open_requests(path, format, reading)
        reading.vw_log = reading.vw_log or VwLog(reading, path, format)
        return reading.vw_log.add(path, format)

    return open_vw


def vw_format(path: Path, is_expected: bool = False) -> str | None:
    """The format that the suffix or else the first lines show, if any. One that `is_expected` need show less."""
    suffix = suffix_of(path)
    if suffix in VW_SUFFIXES:
        return suffix
    if suffix not in TEXT_SUFFIXES + JSON_SUFFIXES:
        return None
    with parsing(path), open_bytes(path) as file:
        head = file.read(_HEAD).removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith((b"{", b"[")) and (is_expected or _JSON_KEY.search(head) or _JSON_LABEL.search(head)):
        return "dsjson" if any(is_dsjson(line) for _, line in islice(text_lines(path), _FIRST_LINES)) else "vw-json"
    return "vw" if suffix in TEXT_SUFFIXES and (is_expected or _is_plainly_text(head)) else None


def is_dsjson(line: str) -> bool:
    """Whether an event has its context under the key `c`. In plain JSON, that may be just one of the namespaces."""
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):  # the parser says what is wrong
        return False
    if not (isinstance(event, dict) and isinstance(event.get("c"), dict)) or "_multi" in event:
        return False
    if "_multi" in event["c"] or "EventId" in event:
        return True
    own = {key for key in _DSJSON_KEYS & event.keys() if key == "VWState" or not isinstance(event[key], dict)}
    has_other_features = any(not key.startswith("_") for key in event.keys() - own - {"c"})
    is_labelled = any(key.startswith("_label") for key in event)
    return not has_other_features and (isinstance(event.get("a"), list) or not is_labelled)


def _is_plainly_text(head: bytes) -> bool:
    """Whether these first bytes are VW's text, and not a table whose delimiter is a bar."""
    lines = [line for line in head.splitlines() if line.strip()] or [b""]
    if _UNLABELLED_LINE.match(lines[0]):
        return any(map(_LABELLED_LINE.match, lines)) or all(line.lstrip().startswith(b"|") for line in lines)
    return bool(_LABELLED_LINE.match(lines[0]))
