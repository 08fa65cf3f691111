"""A file of VW's text as blocks of scanned lines."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.limits import MAX_LINE
from banditcert.logs.readers.parsing import open_bytes, parsing
from banditcert.logs.readers.vw import scanner
from banditcert.logs.readers.vw.events import Sparse, fail, feature_rows, other_event

BLOCK = 1 << 21  # characters
MAX_EVENT = 1 << 26  # characters in all the lines of one event

_OTHER_EVENTS = {"ccb": "conditional bandits (CCB)", "slates": "slates", "ca": "continuous actions"}
_LONG_LINE = f"a line is longer than the limit of {MAX_LINE >> 20} MB."


@dataclass(frozen=True)
class Lines:
    path: Path
    numbers: Ints  # from 1
    fields: Any  # an array of scanner.LINE
    features: Sparse  # a row for each line


def scanned_blocks(path: Path, separator: str) -> Iterator[Lines]:
    """The file's lines, in blocks that each end with `separator` or with the file."""
    first, rest = 1, ""
    with parsing(path), io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as file:
        while more := file.read(BLOCK):
            whole, found, rest = (rest + more).rpartition(separator)
            if found:
                yield (lines := _scanned(path, first, whole + found))
                first += len(lines.numbers)
            if len(rest) - rest.rfind("\n") - 1 > MAX_LINE:
                fail(path, first + rest.count("\n"), _LONG_LINE)
            if len(rest) > MAX_EVENT:
                fail(path, first, f"this event is past the limit of {MAX_EVENT >> 20} MB. End each with an empty line.")
    if rest:
        yield _scanned(path, first, rest.removesuffix("\n") + "\n")


def _scanned(path: Path, first: int, text: str) -> Lines:
    data = text.encode()
    array = np.frombuffer(data, np.uint8)
    fields = np.zeros(np.count_nonzero(array == ord("\n")), scanner.LINE)
    most = len(data) // 2  # a feature takes a letter and a space
    hashes, values = np.empty(most, np.int64), np.empty(most)
    scanner.scan(array, fields, hashes, values)
    numbers = first + np.arange(len(fields))
    _refuse_unreadable(path, numbers, data, fields)
    count = fields["features_end"][-1]
    features = feature_rows(path, numbers, hashes[:count], values[:count], fields["features_end"])
    return Lines(path, numbers, fields, features)


def _refuse_unreadable(path: Path, numbers: Ints, data: bytes, fields: Any) -> None:
    kinds, lengths = fields["kind"], np.diff(fields["end"], prepend=0)
    is_stray = (kinds == scanner.UNLABELLED) & ~fields["has_bar"] & ~fields["has_lost_label"]
    bad = (lengths > MAX_LINE + 1) | is_stray | (fields["bad_feature"] >= 0)
    bad |= (kinds == scanner.BAD_LABEL) | (kinds == scanner.OTHER_EVENT)
    if not bad.any():
        return
    row = int(bad.argmax())
    line, end = fields[row], fields["end"][row]
    label = data[end - lengths[row] : end].decode().partition("|")[0].strip()
    if lengths[row] > MAX_LINE + 1:
        problem = _LONG_LINE
    elif line["kind"] == scanner.OTHER_EVENT:
        problem = other_event(next(_OTHER_EVENTS[word] for word in label.split() if word in _OTHER_EVENTS))
    elif not line["has_bar"]:
        problem = f"{label[:60]!r} has no bar, so it is not VW's `label | features`. Remove it, or check --format."
    elif line["kind"] == scanner.BAD_LABEL:
        problem = f"the label {label[:60]!r} is neither `shared` nor `action:cost:probability`, in plain numbers."
    else:
        word = re.split(r"[ \t|\n]", data[line["bad_feature"] : end].decode())[0]
        problem = (
            f"{word[:60]!r} cannot be read. After a colon comes one finite number, like 1.5, "
            "or a feature's category that does not begin like a number. Write other text as name=text, with no colon."
        )
    fail(path, numbers[row], problem)
