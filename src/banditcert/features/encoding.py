"""Turning a table's context columns into a matrix of numbers, the same way at training and at prediction."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.core.storage import State
from banditcert.logs.cells import Batch, Column
from banditcert.logs.limits import batch_rows
from banditcert.logs.tables import MATRIX, Table

LARGEST = 1e30  # leaves float32 room to subtract and add


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "vector", "category"]
    size: int = 1  # its columns in the matrix, the flag aside
    categories: tuple[str, ...] = ()
    flags_missing: bool = False  # one more column says whether the cell was empty

    def numbers(self, batch: Batch) -> Floats:
        """(rows, size), with NaN for an empty cell."""
        if self.kind == "vector":
            values = batch.vectors(self.name, self.size)
        else:
            values = batch.numbers(self.name, "Correct it, or use --categorical or --ignore.")[:, None]
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        if np.fmax.reduce(values, None) > LARGEST or np.fmin.reduce(values, None) < -LARGEST:
            row = int((np.abs(values) > LARGEST).any(1).argmax())
            batch.fail(self.name, row, "a feature is infinite or above 1e30. Leave the cell empty if it is unknown.")
        return values

    @cached_property
    def slots(self) -> dict[str, int]:
        return {category: slot for slot, category in enumerate(self.categories)}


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

    @property
    def width(self) -> int:
        return sum(feature.size + feature.flags_missing for feature in self.features) + self.intercept

    def state(self) -> State:
        """All that `from_state` needs."""
        settings = {"features": [asdict(feature) for feature in self.features], "intercept": self.intercept}
        return State(settings, {"scaling": self.scaling})

    @classmethod
    def from_state(cls, state: State) -> Self:
        features = (Feature(**each | {"categories": tuple(each["categories"])}) for each in state.settings["features"])
        return cls(tuple(features), state.arrays["scaling"], state.settings["intercept"])

    def batches(self, table: Table, rows: Ints | None = None, widest: int = 1) -> Iterator[tuple[Ints, Floats]]:
        """Positions of rows, with their float32 features. Batches leave room for `widest` numbers a row."""
        columns, rename = self._columns_in(table)
        for batch in table.batches(columns, rows, batch_rows(max(self.width, widest))):
            yield batch.positions, self._encode(replace(batch, columns=rename(batch)))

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
                slots = np.array([feature.slots.get(label, -1) for label in labels])[codes]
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
        if table.columns == (MATRIX,) and all(feature.kind != "vector" for feature in self.features):
            return [MATRIX], lambda batch: dict(zip(names, batch.vectors(MATRIX, len(names)).T, strict=True))
        if names == [MATRIX] and len(table.columns) == self.features[0].size:
            every = list(table.columns)
            return every, lambda batch: {MATRIX: np.column_stack([batch.numbers(column) for column in every])}
        if names == [MATRIX]:
            raise InputError(f"{table.name} must have just the {self.features[0].size} columns that the policy knows.")
        raise InputError(
            f"{table.name} has no column {names[found.index(None)]!r}, which the policy needs. "
            f"{table.describe_columns()}"
        )
