"""The labels in a column, in the forms by which they are matched across file formats."""

import re
import unicodedata

from banditcert.core.arrays import Ints
from banditcert.logs.cells import MISSING, Batch, Column
from banditcert.logs.ids import id_text


def categories_of(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The labels in a batch, and which of them each row has."""
    return distinct_labels(batch.text(name))


def distinct_labels(text: Column) -> tuple[list[str], Ints]:
    """The labels in some text, and which each cell has. Those that tools spell in several ways have one form."""
    encoded = text.dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    labels = [label.lower() if label.lower() in ("true", "false") else label for label in labels]
    return [re.sub(r"^(-?\d+)\.0+$", r"\1", label) for label in labels], encoded.indices.to_numpy()


def meaning(label: str) -> str:
    """What is left of a label without the differences between file formats: 0.50 for 0.5, NA for an empty cell."""
    if re.fullmatch(MISSING, label):
        return ""
    without_zeros = re.sub(r"(?<=\d)\.0+\b", "", id_text(label))  # in the ends of a bin, or the seconds of a time
    return re.sub(r"[ T]00:00:00$", "", without_zeros)
