"""VW's text as blocks of scanned lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.readers.parsing import Source, fail, line_blocks
from banditcert.logs.readers.vw import scanner
from banditcert.logs.readers.vw.compiling import as_data
from banditcert.logs.readers.vw.events import feature_rows, other_event
from banditcert.logs.readers.vw.selection import Selection

MAX_EVENT = 1 << 26  # characters in all the lines of one event

_OTHER_EVENTS = {"ccb": "conditional bandits (CCB)", "slates": "slates", "ca": "continuous actions"}


@dataclass(frozen=True)
class Lines:
    source: Source
    numbers: Ints  # from 1
    texts: list[str]
    fields: Any  # an array of scanner.LINE
    features: SparseRows  # a row for each line


def scanned_blocks(source: Source, has_candidates: bool, selection: Selection | None = None) -> Iterator[Lines]:
    """The lines, in blocks of whole events. An event that `has_candidates` ends at an empty line."""
    first, waiting = 1, list[str]()
    for _, lines in line_blocks(source):
        waiting += lines
        if not has_candidates or "" in lines:
            count = len(waiting) - (lines[::-1].index("") if has_candidates else 0)
            yield _scanned(source, first, waiting[:count], selection)
            first, waiting = first + count, waiting[count:]
        if sum(map(len, waiting)) > MAX_EVENT:
            fail(source, first, f"this event is past the limit of {MAX_EVENT >> 20} MB. End each with an empty line.")
    if waiting:
        yield _scanned(source, first, waiting, selection)


def _scanned(source: Source, first: int, texts: list[str], selection: Selection | None) -> Lines:
    numbers, fields = first + np.arange(len(texts)), np.zeros(len(texts), scanner.LINE)
    kept = map(selection.of_text, numbers.tolist(), texts) if selection and selection.is_active else texts
    data = as_data("\n".join(kept) + "\n")
    most = len(data) // 2  # a feature takes a letter and a space
    hashes, values = np.empty(most, np.int64), np.empty(most)
    scanner.scan(data, fields, hashes, values)
    kinds, ends = fields["kind"], fields["features_end"]
    is_stray = (kinds == scanner.UNLABELLED) & ~fields["has_bar"] & ~fields["has_lost_label"]
    bad = is_stray | (fields["bad_feature"] >= 0) | (kinds == scanner.BAD_LABEL) | (kinds == scanner.OTHER_EVENT)
    if bad.any():
        row = int(bad.argmax())
        fail(source, numbers[row], _problem(texts[row], fields[row], bytes(data)))
    features = feature_rows(source, numbers, hashes[: ends[-1]], values[: ends[-1]], ends)
    return Lines(source, numbers, texts, fields, features)


def _problem(text: str, line: Any, data: bytes) -> str:
    label = text.partition("|")[0].strip()
    if line["kind"] == scanner.OTHER_EVENT:
        return other_event(next(_OTHER_EVENTS[word] for word in label.split() if word in _OTHER_EVENTS))
    if not line["has_bar"]:
        return f"{label[:60]!r} has no bar, so it is not VW's `label | features`. Remove it, or check --format."
    if line["kind"] == scanner.BAD_LABEL:
        return f"the label {label[:60]!r} is neither `shared` nor `action:cost:probability`, in plain numbers."
    word = re.split(rb"[ \t|\n]", data[line["bad_feature"] :], maxsplit=1)[0].decode(errors="replace")
    return (
        f"{word[:60]!r} cannot be read. After a colon comes one finite number, like 1.5, "
        "or a feature's category that does not begin like a number. Write other text as name=text, with no colon."
    )
