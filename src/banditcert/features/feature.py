"""What one context column is, and reading its cells accordingly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Entries
from banditcert.features.hashed import Texts, flags_of, labels_in, text_hashes, tokens_in, words_in
from banditcert.features.labels import ROUNDED_ID, by_value, categories_of, folded, gist, is_identifier, meaning
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_text, distinct_texts, holds_lists, holds_numbers, is_pandas_own
from banditcert.logs.durations import holds_durations, lists_in_seconds, seconds_in
from banditcert.logs.values import TRUTHS

LARGEST = 1e30  # leaves float32 room to subtract and add
TOO_LARGE = "a feature is infinite or above 1e30. Leave the cell empty if it is unknown."
UNSEEN, ROUNDED = -1, -2  # the slots of a label that is none of the categories, and of one that might be any
_LOST_DIGITS = "is a long id that has lost digits as a float or in a spreadsheet. Keep ids as text or as integers."
_HASHED_KINDS = {"words": words_in, "tokens": tokens_in, "hashed category": labels_in}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "vector", "category", "sparse", "words", "tokens", "hashed category"]
    size: int = 1  # its columns in the matrix, the flag aside
    categories: tuple[str, ...] = ()
    flags_missing: bool = False  # one more column says whether the cell was empty
    format: int = 4  # the version of the rules for reading cells. A saved feature keeps those that it was fitted by
    sparse_width: int = 0  # of the matrix that a column of the kind "sparse" must be
    is_duration: bool = False  # a number of seconds
    blanks: tuple[str, ...] = ()  # rare words among its numbers, such as "tbd", which count as empty cells

    @property
    def is_indexed(self) -> bool:
        """Whether a cell is a few of very many indices, of which the encoding keeps `size`."""
        return self.kind == "sparse" or self.kind in _HASHED_KINDS

    @property
    def given_width(self) -> int:
        """How many numbers a cell of a vector or of a sparse column has."""
        return self.sparse_width if self.kind == "sparse" else self.size

    def numbers(self, batch: Batch) -> Floats:
        """For a number or a vector: (rows, size), with NaN for an empty cell. They may be infinite."""
        batch, column = self._as_read(batch), batch.columns[self.name]
        if self.kind == "vector":
            return _as_floats(batch.vectors(self.name, self.size))
        if holds_durations(batch.columns[self.name]) and not (self.is_duration or batch.lenient):
            batch.fail(self.name, 0, "this is a duration, but other rows had plain numbers. Give it in their unit.")
        is_typed = holds_numbers(column) or holds_lists(column) or holds_durations(column)
        if (self.is_duration or self.blanks) and not is_typed:
            texts, codes = distinct_texts(batch.text(self.name))
            cells = np.array([self._as_number(text) for text in texts], object)[codes]
            batch = batch.with_cells(self.name, tuple(cells))
        return _as_floats(batch.numbers(self.name, "Correct it, or use --categorical or --ignore.")[:, None])

    def _as_number(self, text: str) -> float | str | None:
        """The text itself, unless it is one of this feature's own spellings."""
        if self.is_duration and (seconds := seconds_in(text)) is not None:
            return seconds
        return None if folded(text) in self.blanks else text

    def entries(self, batch: Batch) -> Entries:
        """For an indexed feature: each row's indices and their values. NaN counts as 0."""
        if self.kind in _HASHED_KINDS:
            return flags_of(*self._texts(batch), counts_empty=self.kind == "hashed category")
        entries = batch.entries(self.name, self.sparse_width)
        values = _as_floats(entries.values)
        sizes = np.abs(values)
        if not batch.lenient and (sizes > LARGEST).any():
            batch.fail(self.name, int(entries.rows[(sizes > LARGEST).argmax()]), TOO_LARGE)
        return entries._replace(values=values).where(sizes <= LARGEST)

    def texts_by_index(self, batch: Batch) -> dict[int, str]:
        """For a hashed feature: the texts in these rows that may be shown."""
        rows, texts, codes = self._texts(batch)
        if self.kind == "words":  # the parts of an address cannot be told from other words
            cells, places = distinct_texts(batch.text(self.name))
            is_private = np.array(list(map(is_identifier, cells)), bool)[places]
            texts = [texts[code] for code in np.unique(codes[~is_private[rows]])]
        texts = [text for text in texts if not is_identifier(text)]
        return dict(zip(text_hashes(texts).tolist(), texts, strict=True))

    def _texts(self, batch: Batch) -> Texts:
        rows, texts, codes = _HASHED_KINDS[self.kind](self._as_read(batch), self.name)
        if self.format > 2 and self.kind != "words":
            texts = list(map(folded, texts))
        if self.format > 3 and self.kind == "hashed category":
            texts = list(map(by_value, texts))
        return rows, texts, codes

    def slots(self, batch: Batch) -> Ints:
        """For a category: each row's `slot`."""
        labels, codes = categories_of(self._as_read(batch), self.name)
        slots = np.array([self.slot(label) for label in labels])[codes]
        if not batch.lenient:
            batch.refuse(self.name, slots == ROUNDED, _LOST_DIGITS)
        return slots

    def slot(self, label: str) -> int:
        """The label's place among the categories, or UNSEEN or ROUNDED. Its own spelling counts first."""
        if label in self.exact_slots:
            return self.exact_slots[label]
        if self.format == 1:  # it learned the values of a partition as the folders' names spell them
            return self.exact_slots.get(quote(label, safe="") or "__HIVE_DEFAULT_PARTITION__", UNSEEN)
        for form, slots in self._other_slots:
            if (key := form(label)) in slots:
                return slots[key]
        return ROUNDED if self._has_long_ids and ROUNDED_ID.fullmatch(label) else UNSEEN

    @cached_property
    def exact_slots(self) -> dict[str, int]:
        """Each category's place, by its own spelling."""
        return {category: slot for slot, category in enumerate(self.categories)}

    @cached_property
    def _other_slots(self) -> list[tuple[Callable[[str], object], dict[object, int]]]:
        """Ever looser forms of a label, each with the categories' places by that form."""
        forms: list[Callable[[str], object]] = [meaning] if self.format == 2 else [folded, gist]
        if self.format > 2 and set(map(_truth, self.categories)) - {""} == {0, 1}:
            forms.append(_truth)
        if self.format > 3 and any(label.lstrip("-")[:1].isdigit() for label in self.categories):
            forms.append(_value)
        if self.format > 3 and any(map(ROUNDED_ID.fullmatch, self.categories)):
            forms.append(_as_rounded)
        return [(form, {form(label): slot for label, slot in reversed(self.exact_slots.items())}) for form in forms]

    @cached_property
    def _has_long_ids(self) -> bool:
        """Whether its log kept all the digits of ids that are long enough to lose some."""
        has_long = any(len(label) > 11 and label.isdigit() for label in self.categories)
        return self.format > 3 and has_long and not any(map(ROUNDED_ID.fullmatch, self.categories))

    def _as_read(self, batch: Batch) -> Batch:
        """Earlier formats read a duration as its count of ticks, and the first read pandas' own types as records."""
        column = batch.columns[self.name]
        if self.format == 1 and is_pandas_own(column):
            return batch.with_cells(self.name, column.storage)
        if self.format > 2 and self.kind == "vector":
            return batch.with_cells(self.name, lists_in_seconds(column))
        return batch.with_cells(self.name, as_text(column)) if self.format < 3 and holds_durations(column) else batch


def _truth(label: str) -> float | str:
    return TRUTHS.get(text := gist(label), text)


def _value(label: str) -> str:
    return by_value(gist(label))


def _as_rounded(label: str) -> float | str:
    return float(label) if label.isdecimal() or ROUNDED_ID.fullmatch(label) else label


def _as_floats(values: Floats) -> Floats:
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
