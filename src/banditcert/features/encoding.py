"""Turning a table's context columns into a matrix of numbers, the same way at training and at prediction."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require, whole_number
from banditcert.core.errors import InputError
from banditcert.core.matrices import Entries, Matrix, Sparse, from_entries, stack_rows
from banditcert.core.progress import progress
from banditcert.core.sparse_rows import SparseRows
from banditcert.core.storage import State
from banditcert.features.feature import LARGEST, TOO_LARGE, Feature
from banditcert.logs.arrow import pa
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, distinct_texts
from banditcert.logs.limits import MAX_FEATURES, MAX_SPARSE_FEATURES, batch_rows
from banditcert.logs.tables import MATRIX, Table


@dataclass(frozen=True, eq=False)
class Encoding:
    """Numbers are clipped, centred and scaled; an empty one is 0. Categories are one-hot; an unknown one is all 0.

    An indexed feature has a clipped and scaled column for each index that was kept. Other indices are dropped.
    """

    features: tuple[Feature, ...]
    scaling: Floats  # (4, the columns of all features but the categories): low, high, centre and scale
    intercept: bool = True
    lenient: bool = False  # a cell that cannot be read counts as empty. Policies never are, so it is not saved
    indices: dict[str, Ints] = field(default_factory=dict)  # the sorted ones that each indexed feature keeps
    sparse_cells: int | None = None  # the stored entries of a typical row, if the matrices are sparse

    @property
    def width(self) -> int:
        return sum(feature.size + feature.flags_missing for feature in self.features) + self.intercept

    @property
    def is_sparse(self) -> bool:
        """Whether `batches` and `matrix` give a SciPy `csr_array`, and not a NumPy array."""
        return self.sparse_cells is not None

    @property
    def cells_a_row(self) -> int:
        """About how many numbers an encoded row takes in memory."""
        return self.width if self.sparse_cells is None else self.sparse_cells

    def densified(self) -> Self:
        """The encoding that gives the same features as NumPy arrays."""
        return replace(self, sparse_cells=None)

    def state(self) -> State:
        """All that `from_state` needs."""
        features = [asdict(feature) for feature in self.features]
        settings = {"features": features, "intercept": self.intercept, "sparse_cells": self.sparse_cells}
        indexed = ((place, each.name) for place, each in enumerate(self.features) if each.is_indexed)
        indices = {f"indices{place}": self.indices[name] for place, name in indexed}
        return State(settings, {"scaling": self.scaling, **indices})

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The encoding that gave this state. It raises InputError if the sizes are too large or do not agree."""
        features = tuple(map(_saved_feature, state.settings["features"]))
        indices, most = {}, MAX_FEATURES
        if (cells := state.settings.get("sparse_cells")) is not None:
            most += MAX_SPARSE_FEATURES
            whole_number(cells, "The number of entries in a row", 1, most + 1)
        for place, feature in enumerate(features):
            size = whole_number(feature.size, f"The size of {feature.name!r}", 0, most)
            if feature.is_indexed:
                indices[feature.name] = _saved_indices(state.arrays[f"indices{place}"], feature)
                continue
            expected = {"number": 1, "vector": max(size, 1), "category": len(feature.categories)}[feature.kind]
            require(size == expected, f"The size of {feature.name!r}", size, str(expected))
            require(type(feature.flags_missing) is bool, "flags_missing", feature.flags_missing, "true or false")
        encoding = cls(features, state.arrays["scaling"], bool(state.settings["intercept"]), False, indices, cells)
        whole_number(encoding.width - encoding.intercept, "The number of features", 0, most)
        shape = (4, sum(feature.size for feature in features if feature.kind != "category"))
        require(encoding.scaling.shape == shape, "The shape of the scaling", encoding.scaling.shape, str(shape))
        return encoding

    def batches(self, table: Table, rows: Ints | None = None, widest: int = 1) -> Iterator[tuple[Ints, Matrix]]:
        """Positions of rows, with their float32 features. Batches leave room for `widest` numbers a row."""
        for batch in table.batches(self.columns(table), rows, batch_rows(max(self.cells_a_row, widest))):
            yield batch.positions, self.encode(table, batch)

    def columns(self, table: Table) -> list[str]:
        """The columns that must be read from this table."""
        return self._columns_in(table)[0]

    def encode(self, table: Table, batch: Batch) -> Matrix:
        """The features of a batch of the table that has `columns`, and perhaps others."""
        cells = self._columns_in(table)[1](batch)
        encode = self._encode_sparse if self.is_sparse else self._encode_dense
        return encode(replace(batch, columns=cells, lenient=self.lenient))

    def matrix(self, table: Table, rows: Ints) -> Matrix:
        """The float32 features of the sorted `rows`, all at once."""
        batches = (features for _, features in progress(self.batches(table, rows), "encoding"))
        if self.is_sparse:
            matrix = stack_rows(list(batches) or [from_entries([Entries.of(np.zeros((0, 0)))], (0, self.width))])
            filled = matrix.shape[0]
        else:
            matrix, filled = np.empty((len(rows), self.width), np.float32), 0
            for features in batches:
                matrix[filled : filled + len(features)] = features
                filled += len(features)
        if filled < len(rows):
            raise InputError(f"{table.name} has lost rows since it was read. Read it again.")
        return matrix

    def zeros(self, rows: int) -> Matrix:
        """Rows whose features are all 0, which any scorer of this encoding takes."""
        if self.is_sparse:
            return SparseRows.of(*Entries.of(np.zeros((0, 0))), (rows, self.width))
        return np.zeros((rows, self.width), np.float32)

    @cached_property
    def layout(self) -> list[tuple[Feature, int, Floats]]:
        """Each feature, its first column in the matrix, and its part of the scaling."""
        layout, start, scaled = [], 0, 0
        for feature in self.features:
            size = 0 if feature.kind == "category" else feature.size
            layout.append((feature, start, self.scaling[:, scaled : scaled + size]))
            start, scaled = start + feature.size + feature.flags_missing, scaled + size
        return layout

    def _encode_dense(self, batch: Batch) -> Floats:
        # Columns lie together in memory where they are written one by one.
        order: Literal["C", "F"] = "F" if len(self.features) > 4 else "C"
        matrix = np.zeros((len(batch), self.width), np.float32, order)
        for feature, start, scaling in self.layout:
            block = matrix[:, start : start + feature.size + feature.flags_missing]
            if feature.kind in ("number", "vector"):
                _write_numbers(block, feature, batch, scaling)
            else:
                rows, columns, values = self._entries(feature, batch, scaling)
                block[rows, columns] = values
        if self.intercept:
            matrix[:, -1] = 1
        return matrix

    def _encode_sparse(self, batch: Batch) -> Sparse:
        parts = []
        for feature, start, scaling in self.layout:
            entries = self._entries(feature, batch, scaling)
            parts.append(entries._replace(columns=entries.columns + start))
        if self.intercept:
            parts.append(Entries(np.arange(len(batch)), np.full(len(batch), self.width - 1), np.ones(len(batch))))
        if any(isinstance(column, tuple | SparseRows) for column in batch.columns.values()):  # a request: no SciPy
            rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
            return SparseRows.of(rows, columns, values.astype(np.float32), (len(batch), self.width))
        return from_entries(parts, (len(batch), self.width))

    def _entries(self, feature: Feature, batch: Batch, scaling: Floats) -> Entries:
        """One feature's encoded entries, with its columns counted from 0."""
        if feature.kind == "category":
            slots = feature.slots(batch)
            return Entries(np.arange(len(batch)), slots, np.ones(len(batch), np.float32)).where(slots >= 0)
        if not feature.is_indexed:
            block = np.zeros((len(batch), feature.size + feature.flags_missing), np.float32)
            _write_numbers(block, feature, batch, scaling)
            return Entries.of(block)
        given, kept = feature.entries(batch), self.indices[feature.name]
        places = np.minimum(np.searchsorted(kept, given.columns), len(kept) - 1)
        rows, places, values = given._replace(columns=places).where(kept[places] == given.columns)
        low, high, _, scale = scaling
        return Entries(rows, places, np.clip(values, low[places], high[places]) / scale[places])

    def _columns_in(self, table: Table) -> tuple[list[str], Callable[[Batch], dict[str, Column]]]:
        """The columns to read, and what gives them the features' names. An array has none, so it goes by position."""
        names = [feature.name for feature in self.features]
        found = [table.find(name) for name in names]
        if None not in found:
            columns = [column for column in found if column is not None]
            return columns, lambda batch: {name: batch.columns[at] for name, at in zip(names, columns, strict=True)}
        # A record that is null in every row shows none of its fields.
        parents = [column or _record_of(table, name) for name, column in zip(names, found, strict=True)]
        if all(parents):
            sources = list(zip(names, parents, found, strict=True))
            return parents, lambda batch: {
                name: batch.columns[at] if is_own else _empty_field(batch, at, name) for name, at, is_own in sources
            }
        kinds = [feature.kind for feature in self.features]
        every = [column for column in table.columns if column not in table.added]
        if every == [MATRIX] and kinds == ["sparse"]:
            return [MATRIX], lambda batch: {names[0]: batch.columns[MATRIX]}
        if every == [MATRIX] and {"vector", "sparse"}.isdisjoint(kinds):
            return [MATRIX], lambda batch: dict(zip(names, batch.vectors(MATRIX, len(names)).T, strict=True))
        if names == [MATRIX] and len(every) == self.features[0].given_width:
            return every, lambda batch: {MATRIX: np.column_stack([batch.numbers(column) for column in every])}
        if names == [MATRIX]:
            count = self.features[0].given_width
            raise InputError(f"{table.name} must have just the {count} columns that the policy knows.")
        raise InputError(
            f"{table.name} has no column {names[parents.index('')]!r}, which the policy needs. "
            f"{table.describe_columns()}"
        )


NO_COLUMNS = Encoding((), np.empty((4, 0)), intercept=False)


def _record_of(table: Table, name: str) -> str:
    """The column that stands where a record with this field should, or else ""."""
    return next((column for column in table.columns if name.startswith(f"{column}.")), "")


def _empty_field(batch: Batch, record: str, name: str) -> Column:
    texts, codes = distinct_texts(batch.text(record))
    batch.refuse(
        record, np.array([text not in ("", "{}") for text in texts])[codes], f"is no record, so {name!r} is missing."
    )
    return (None,) * len(batch) if isinstance(batch.columns[record], tuple) else pa.nulls(len(batch))


def _write_numbers(block: Floats, feature: Feature, batch: Batch, scaling: Floats) -> None:
    """Encode a number or a vector into `block`, which is all 0 and has a last column for its flag if it has one."""
    values, numbers = feature.numbers(batch), block[:, : feature.size]
    if scaling[1, 0] == LARGEST and (is_huge := np.abs(values) > LARGEST).any():  # numbers as given are not clipped
        batch.fail(feature.name, int(is_huge.any(1).argmax()), TOO_LARGE)
    low, high, centre, scale = scaling.astype(values.dtype)
    values = values.clip(low, high)
    values -= centre
    np.divide(values, scale, out=numbers, casting="same_kind")
    if (missing := np.isnan(numbers)).any():
        numbers[missing] = 0
        if feature.flags_missing:
            block[:, -1] = missing.any(1)


def _saved_feature(saved: dict[str, Any]) -> Feature:
    """Format 2 said only whether a feature came from format 1, which said nothing."""
    fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
    fields.setdefault("format", 1 if fields.pop("is_format_1", True) else 2)
    return Feature(**fields)


def _saved_indices(indices: Ints, feature: Feature) -> Ints:
    is_whole = indices.dtype == np.int64 and indices.shape == (feature.size,) and feature.flags_missing is False
    if not (is_whole and len(indices) and (np.diff(indices) > 0).all()):
        raise InputError(f"The saved encoding is damaged: {feature.name!r} must have {feature.size} sorted indices.")
    return indices
