"""The labels in a column, in the forms by which they are matched across file formats."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, distinct_texts
from banditcert.logs.durations import holds_durations, in_seconds, seconds_in
from banditcert.logs.ids import id_text, unguarded
from banditcert.logs.structure.names import EMAIL, UUID
from banditcert.logs.values import MISSING

# An e-mail address or a UUID, anywhere in a text. Either may name a person, so no policy or report shows one.
IDENTIFIER = rf"(?:^|[\s@]){EMAIL}|(?:%40|＠)[\w-]+\.[a-z]|{UUID}|[0-9a-fA-F]{{32}}"
# A long id that has lost its last digits, in a float or in a spreadsheet.
ROUNDED_ID = re.compile(r"\d\.\d+e\+(1[6-9]|2\d)|\d\.\d{1,5}E\+\d\d")
_TYPED = re.compile(
    r"(?P<code>0\d+)|(?P<fraction>-?\d{1,7}\.\d+)|(?P<clock>\d\d?:\d\d)|(?P<time>\d{4}-\d\d-\d\d[ t]\d\d:.*)"
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def categories_of(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The labels in a batch, and which of them each row has."""
    if holds_durations(batch.columns[name]):
        lengths, codes = distinct_texts(in_seconds(batch.columns[name]))
        return [length and f"{length} seconds" for length in lengths], codes
    return distinct_labels(batch.text(name))


def distinct_labels(text: Column) -> tuple[list[str], Ints]:
    """The labels in some text, and which each cell has."""
    texts, codes = distinct_texts(text)
    return list(map(usual_spelling, texts)), codes


def usual_spelling(text: str) -> str:
    """The one form of a label that tools spell in several ways: TRUE is true, and 3.0 is 3."""
    label = unicodedata.normalize("NFC", text)
    if label.lower() in ("true", "false"):
        return label.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label) if "." in label else label  # most labels skip the search


def meaning(label: str) -> str:
    """What is left of a label without the differences between file formats: 0.50 for 0.5, NA for an empty cell."""
    if re.fullmatch(MISSING, label):
        return ""
    text = id_text(label)
    text = re.sub(r"(?<=\d)\.0+\b", "", text) if "." in text else text  # in the ends of a bin, or a time's seconds
    return re.sub(r"[ T]00:00:00$", "", text) if ":" in text else text


def folded(label: str) -> str:
    """What is left of a label without its letter case and its stray spaces."""
    return " ".join(unguarded(unicodedata.normalize("NFKC", label)).translate(_INVISIBLE).casefold().split())


@lru_cache(maxsize=4096)
def gist(label: str) -> str:
    """The `meaning` of the `folded` label. That of a duration is its length."""
    seconds = seconds_in(label)
    return folded(meaning(label)) if seconds is None else f"{seconds} seconds"


def by_value(label: str) -> str:
    """What is left of a `gist` once a tool has given it a type: 007 is 7, 9:30 is 09:30:00, and a time is in UTC."""
    if not (found := _TYPED.fullmatch(label)):
        return label
    if found.lastgroup == "code":
        return label.lstrip("0") or "0"
    if found.lastgroup == "clock":
        return gist(f"{label}:00")
    if found.lastgroup == "fraction":  # as one of Python's floats, a float32's 0.1 is 0.10000000149011612
        return id_text(narrow) if float(narrow := np.float32(label)) == float(label) else label
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(label.upper().removesuffix(" UTC"))
        return meaning(str(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time))
    return label


def is_identifier(text: str) -> bool:
    """Whether it holds an e-mail address or a UUID."""
    return re.search(IDENTIFIER, text) is not None
