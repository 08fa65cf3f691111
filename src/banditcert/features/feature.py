"""What one context column is, and reading its cells accordingly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Entries
from banditcert.features.hashed import flags_of, labels_in, text_hashes, tokens_in, words_in
from banditcert.features.labels import categories_of, meaning
from banditcert.logs.cells import Batch

LARGEST = 1e30  # leaves float32 room to subtract and add
_TOO_LARGE = "a feature is infinite or above 1e30. Leave the cell empty if it is unknown."
_HASHED_KINDS = {"words": words_in, "tokens": tokens_in, "hashed category": labels_in}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "vector", "category", "sparse", "words", "tokens", "hashed category"]
    size: int = 1  # its columns in the matrix, the flag aside
    categories: tuple[str, ...] = ()
    flags_missing: bool = False  # one more column says whether the cell was empty
    is_format_1: bool = False  # from a policy of that format, which goes on reading its cells as it always did
    sparse_width: int = 0  # of the matrix that a column of the kind "sparse" must be

    @property
    def is_indexed(self) -> bool:
        """Whether a cell is a few of very many indices, of which the encoding keeps `size`."""
        return self.kind == "sparse" or self.kind in _HASHED_KINDS

    @property
    def given_width(self) -> int:
        """How many numbers a cell of a vector or of a sparse column has."""
        return self.sparse_width if self.kind == "sparse" else self.size

    def numbers(self, batch: Batch) -> Floats:
        """For a number or a vector: (rows, size), with NaN for an empty cell."""
        if self.kind == "vector":
            values = batch.vectors(self.name, self.size)
        else:
            values = batch.numbers(self.name, "Correct it, or use --categorical or --ignore.")[:, None]
        values = _as_floats(values)
        if np.fmax.reduce(values, None) > LARGEST or np.fmin.reduce(values, None) < -LARGEST:
            if batch.lenient:
                return np.where(np.abs(values) > LARGEST, np.nan, values)
            batch.fail(self.name, int((np.abs(values) > LARGEST).any(1).argmax()), _TOO_LARGE)
        return values

    def entries(self, batch: Batch) -> Entries:
        """For an indexed feature: each row's indices and their values. NaN counts as 0."""
        if self.kind in _HASHED_KINDS:
            return flags_of(*_HASHED_KINDS[self.kind](batch, self.name), counts_empty=self.kind == "hashed category")
        entries = batch.entries(self.name, self.sparse_width)
        values = _as_floats(entries.values)
        sizes = np.abs(values)
        if not batch.lenient and (sizes > LARGEST).any():
            batch.fail(self.name, int(entries.rows[(sizes > LARGEST).argmax()]), _TOO_LARGE)
        return entries._replace(values=values).where(sizes <= LARGEST)

    def texts_by_index(self, batch: Batch) -> dict[int, str]:
        """For a hashed feature: the texts in these rows."""
        _, texts, _ = _HASHED_KINDS[self.kind](batch, self.name)
        return dict(zip(text_hashes(texts).tolist(), texts, strict=True))

    def slots(self, batch: Batch) -> Ints:
        """For a category: each row's `slot`."""
        labels, codes = categories_of(batch, self.name)
        return np.array([self.slot(label) for label in labels])[codes]

    def slot(self, label: str) -> int:
        """The label's place among the categories, or -1. Its own spelling counts first, and then any other of it."""
        if label in self.exact_slots:
            return self.exact_slots[label]
        if self.is_format_1:  # it learned the values of a partition as the folders' names spell them
            return self.exact_slots.get(quote(label, safe="") or "__HIVE_DEFAULT_PARTITION__", -1)
        return self._slots_by_meaning.get(meaning(label), -1)

    @cached_property
    def exact_slots(self) -> dict[str, int]:
        """Each category's place, by its own spelling."""
        return {category: slot for slot, category in enumerate(self.categories)}

    @cached_property
    def _slots_by_meaning(self) -> dict[str, int]:
        return {meaning(category): slot for category, slot in reversed(self.exact_slots.items())}


def _as_floats(values: Floats) -> Floats:
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
