"""Turning a table's context columns into a matrix of numbers, the same way at training and at prediction."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal, Self
from urllib.parse import quote

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require, whole_number
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.core.storage import State
from banditcert.logs.cells import MISSING, Batch, Column, is_pandas_own
from banditcert.logs.ids import id_text
from banditcert.logs.limits import MAX_FEATURES, batch_rows
from banditcert.logs.tables import MATRIX, Table

LARGEST = 1e30  # leaves float32 room to subtract and add


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "vector", "category"]
    size: int = 1  # its columns in the matrix, the flag aside
    categories: tuple[str, ...] = ()
    flags_missing: bool = False  # one more column says whether the cell was empty
    is_format_1: bool = False  # from a policy of that format, which goes on reading its cells as it always did

    def numbers(self, batch: Batch) -> Floats:
        """(rows, size), with NaN for an empty cell."""
        if self.kind == "vector":
            values = batch.vectors(self.name, self.size)
        else:
            values = batch.numbers(self.name, "Correct it, or use --categorical or --ignore.")[:, None]
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        if np.fmax.reduce(values, None) > LARGEST or np.fmin.reduce(values, None) < -LARGEST:
            if batch.lenient:
                return np.where(np.abs(values) > LARGEST, np.nan, values)
            row = int((np.abs(values) > LARGEST).any(1).argmax())
            batch.fail(self.name, row, "a feature is infinite or above 1e30. Leave the cell empty if it is unknown.")
        return values

    def slot(self, label: str) -> int:
        """The label's place among the categories, or -1. Its own spelling counts first, and then any other of it."""
        if label in self._slots:
            return self._slots[label]
        if self.is_format_1:  # it learned the values of a partition as the folders' names spell them
            return self._slots.get(quote(label, safe="") or "__HIVE_DEFAULT_PARTITION__", -1)
        return self._slots_by_meaning.get(_meaning(label), -1)

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {category: slot for slot, category in enumerate(self.categories)}

    @cached_property
    def _slots_by_meaning(self) -> dict[str, int]:
        return {_meaning(category): slot for category, slot in reversed(self._slots.items())}


def _meaning(label: str) -> str:
    """What is left of a label without the differences between file formats: 0.50 for 0.5, NA for an empty cell."""
    if re.fullmatch(MISSING, label):
        return ""
    without_zeros = re.sub(r"(?<=\d)\.0+\b", "", id_text(label))  # in the ends of a bin, or the seconds of a time
    return re.sub(r"[ T]00:00:00$", "", without_zeros)


def categories_of(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The labels in a batch, and which of them each row has. Those that tools spell in several ways have one form."""
    encoded = batch.text(name).dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    labels = [label.lower() if label.lower() in ("true", "false") else label for label in labels]
    return [re.sub(r"^(-?\d+)\.0+$", r"\1", label) for label in labels], encoded.indices.to_numpy()


@dataclass(frozen=True, eq=False)
class Encoding:
    """Numbers are clipped, centred and scaled; an empty one is 0. Categories are one-hot; an unknown one is all 0."""

    features: tuple[Feature, ...]
    scaling: Floats  # (4, the numbers in a row): low, high, centre and scale
    intercept: bool = True
    lenient: bool = False  # a cell that cannot be read counts as empty. Policies never are, so it is not saved

    @property
    def width(self) -> int:
        return sum(feature.size + feature.flags_missing for feature in self.features) + self.intercept

    def state(self) -> State:
        """All that `from_state` needs."""
        settings = {"features": [asdict(feature) for feature in self.features], "intercept": self.intercept}
        return State(settings, {"scaling": self.scaling})

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The encoding that gave this state. It raises InputError if the sizes are too large or do not agree."""
        saved = ({"is_format_1": True} | each for each in state.settings["features"])
        features = tuple(Feature(**each | {"categories": tuple(each["categories"])}) for each in saved)
        for feature in features:
            size = whole_number(feature.size, f"The size of {feature.name!r}", 0, MAX_FEATURES)
            expected = {"number": 1, "vector": max(size, 1), "category": len(feature.categories)}[feature.kind]
            require(size == expected, f"The size of {feature.name!r}", size, str(expected))
            require(type(feature.flags_missing) is bool, "flags_missing", feature.flags_missing, "true or false")
        encoding = cls(features, state.arrays["scaling"], bool(state.settings["intercept"]))
        whole_number(encoding.width - encoding.intercept, "The number of features", 0, MAX_FEATURES)
        shape = (4, sum(feature.size for feature in features if feature.kind != "category"))
        require(encoding.scaling.shape == shape, "The shape of the scaling", encoding.scaling.shape, str(shape))
        return encoding

    def batches(self, table: Table, rows: Ints | None = None, widest: int = 1) -> Iterator[tuple[Ints, Floats]]:
        """Positions of rows, with their float32 features. Batches leave room for `widest` numbers a row."""
        columns, rename = self._columns_in(table)
        for batch in table.batches(columns, rows, batch_rows(max(self.width, widest))):
            yield batch.positions, self._renamed_and_encoded(batch, rename)

    def columns(self, table: Table) -> list[str]:
        """The columns that must be read from this table."""
        return self._columns_in(table)[0]

    def encode(self, table: Table, batch: Batch) -> Floats:
        """The features of a batch of the table that has `columns`, and perhaps others."""
        return self._renamed_and_encoded(batch, self._columns_in(table)[1])

    def _renamed_and_encoded(self, batch: Batch, rename: Callable[[Batch], dict[str, Column]]) -> Floats:
        cells = rename(batch)
        for feature in self.features:
            if feature.is_format_1 and is_pandas_own(cells[feature.name]):
                cells[feature.name] = cells[feature.name].storage
        return self._encode(replace(batch, columns=cells, lenient=self.lenient))

    def matrix(self, table: Table, rows: Ints) -> Floats:
        matrix, filled = np.empty((len(rows), self.width), np.float32), 0
        for _, features in progress(self.batches(table, rows), "encoding"):
            matrix[filled : filled + len(features)] = features
            filled += len(features)
        if filled < len(rows):
            raise InputError(f"{table.name} has lost rows since it was read. Read it again.")
        return matrix

    def _encode(self, batch: Batch) -> Floats:
        # Columns lie together in memory where they are written one by one.
        order: Literal["C", "F"] = "F" if len(self.features) > 4 else "C"
        matrix, start, scaled = np.zeros((len(batch), self.width), np.float32, order), 0, 0
        for feature in self.features:
            block = matrix[:, start : start + feature.size]
            start += feature.size + feature.flags_missing
            if feature.kind == "category":
                labels, codes = categories_of(batch, feature.name)
                slots = np.array([feature.slot(label) for label in labels])[codes]
                block[slots >= 0, slots[slots >= 0]] = 1
                continue
            values = feature.numbers(batch)
            low, high, centre, scale = self.scaling[:, scaled : scaled + feature.size].astype(values.dtype)
            scaled += feature.size
            values = np.minimum(np.maximum(values, low), high)
            values -= centre
            np.divide(values, scale, out=block, casting="same_kind")
            if (missing := np.isnan(block)).any():
                block[missing] = 0
                if feature.flags_missing:
                    matrix[:, start - 1] = missing.any(1)
        if self.intercept:
            matrix[:, -1] = 1
        return matrix

    def _columns_in(self, table: Table) -> tuple[list[str], Callable[[Batch], dict[str, Column]]]:
        """The columns to read, and what gives them the features' names. An array has none, so it goes by position."""
        names = [feature.name for feature in self.features]
        found = [table.find(name) for name in names]
        if None not in found:
            columns = [column for column in found if column is not None]
            return columns, lambda batch: {name: batch.columns[at] for name, at in zip(names, columns, strict=True)}
        if set(table.columns) - set(table.added) == {MATRIX} and all(
            feature.kind != "vector" for feature in self.features
        ):
            return [MATRIX], lambda batch: dict(zip(names, batch.vectors(MATRIX, len(names)).T, strict=True))
        if names == [MATRIX] and len(table.columns) - len(table.added) == self.features[0].size:
            every = [column for column in table.columns if column not in table.added]
            return every, lambda batch: {MATRIX: np.column_stack([batch.numbers(column) for column in every])}
        if names == [MATRIX]:
            raise InputError(f"{table.name} must have just the {self.features[0].size} columns that the policy knows.")
        raise InputError(
            f"{table.name} has no column {names[found.index(None)]!r}, which the policy needs. "
            f"{table.describe_columns()}"
        )
