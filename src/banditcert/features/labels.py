"""The labels in a column, in the forms by which they are matched across file formats."""

import re
import unicodedata

from banditcert.core.arrays import Ints
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, distinct_texts
from banditcert.logs.durations import holds_durations, in_seconds, seconds_in
from banditcert.logs.ids import id_text, unguarded
from banditcert.logs.structure.names import EMAIL, UUID
from banditcert.logs.values import MISSING

# An e-mail address or a UUID, anywhere in a text. Either may name a person, so no policy or report shows one.
IDENTIFIER = rf"(?:^|[\s@]){EMAIL}|(?:%40|＠)[\w-]+\.[a-z]|{UUID}|[0-9a-fA-F]{{32}}"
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
    without_zeros = re.sub(r"(?<=\d)\.0+\b", "", id_text(label))  # in the ends of a bin, or the seconds of a time
    return re.sub(r"[ T]00:00:00$", "", without_zeros)


def folded(label: str) -> str:
    """What is left of a label without its letter case and its stray spaces."""
    return " ".join(unguarded(unicodedata.normalize("NFKC", label)).translate(_INVISIBLE).casefold().split())


def gist(label: str) -> str:
    """The `meaning` of the `folded` label. That of a duration is its length."""
    seconds = seconds_in(label)
    return folded(meaning(label)) if seconds is None else f"{seconds} seconds"


def is_identifier(text: str) -> bool:
    """Whether it holds an e-mail address or a UUID."""
    return re.search(IDENTIFIER, text) is not None
