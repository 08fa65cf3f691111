"""Turning the features of items, and of pairs of a row and a candidate, into numbers."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.errors import InputError
from banditcert.core.hashing import context_hashes, mix
from banditcert.core.matrices import as_dense, commonest_columns, dense_columns
from banditcert.core.storage import State
from banditcert.features.encoding import NO_COLUMNS, Encoding
from banditcert.features.survey import fit_encoding
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import MAX_ITEM_CELLS, batch_rows
from banditcert.logs.log import Log
from banditcert.logs.pairs import PairColumns
from banditcert.logs.tables import Table, in_memory

KnownBy: TypeAlias = Literal["id", "features", "both"]
_SURVEY_PAIRS, _MOST_SPARSE_COLUMNS = 50_000, 512


@dataclass(frozen=True, eq=False)
class EncodedItems:
    """A catalogue as a model sees it.

    Attributes:
        features: (items, e), with an intercept last.
        keys: a hash of each item, under which the model keeps what it has learned of that very item.
    """

    features: Floats
    keys: Ints

    def numbers_of(self, keys: Ints) -> Ints:
        """The number of the item that has each key. For a key that none has, it is the number of items."""
        places = np.searchsorted(self.keys, keys, sorter=self._order).clip(max=len(self.keys) - 1)
        return np.where(self.keys[self._order[places]] == keys, self._order[places], len(self.keys))

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.keys, kind="stable")


@dataclass(frozen=True, eq=False)
class ItemEncoding:
    """Encodes items. `known_by` says what makes an item the same as one that the model was trained on.

    Sparse features are made dense, and only the commonest `columns` are kept.
    """

    encoding: Encoding
    known_by: KnownBy
    columns: Ints | None = None

    @classmethod
    def fit(
        cls, catalogue: Catalogue, most_columns: int = _MOST_SPARSE_COLUMNS, seen: Ints | None = None
    ) -> tuple[Self, list[str]]:
        """The encoding, and notes on it. It looks at the sorted items that may be `seen`, by default all."""
        seen = np.arange(len(catalogue)) if seen is None else seen
        encoding, notes = fit_encoding(_columns(catalogue), seen)
        known_by: KnownBy = "id"
        if catalogue.ids_are_local:
            known_by = "features"
        elif catalogue.features and catalogue.id_column is None and catalogue.ids == tuple(range(len(catalogue))):
            known_by = "both"  # row 3 of another array may well be another item
        columns = None
        if encoding.is_sparse:
            some = seen[:: math.ceil(len(seen) / _SURVEY_PAIRS)]
            most = min(most_columns, _MOST_SPARSE_COLUMNS, MAX_ITEM_CELLS // (2 * len(catalogue)))
            columns = commonest_columns(encoding.matrix(_columns(catalogue).table, some), most)
            if len(columns) < encoding.width - 1 and len(columns) == most:
                notes.append(f"Only the {most} commonest of {encoding.width:,} sparse features are used.")
        return cls(encoding, known_by, columns), [f"Among the items: {note}" for note in notes]

    @property
    def width(self) -> int:
        return self.encoding.width if self.columns is None else len(self.columns)

    def encode(self, catalogue: Catalogue) -> EncodedItems:
        columns = _columns(catalogue)
        if len(catalogue) * self.width > MAX_ITEM_CELLS:
            raise InputError(
                f"{columns.table.name} has {len(catalogue):,} items of {self.width:,} features once encoded; "
                f"the limit is {MAX_ITEM_CELLS:,} numbers. Leave out some features, or merge rare categories."
            )
        features = self.encoding.matrix(columns.table, np.arange(len(catalogue)))
        keys = np.zeros(len(catalogue), np.uint64)
        if self.known_by != "features":
            keys += id_hashes(catalogue.ids)
        if self.known_by != "id" and self.encoding.is_sparse:
            keys += context_hashes(features)
        elif self.known_by != "id":
            step = batch_rows(self.encoding.cells_a_row)
            keys += np.concatenate([context_hashes(features[at : at + step]) for at in range(0, len(keys), step)])
        return EncodedItems(features if self.columns is None else dense_columns(features, self.columns), keys)

    def state(self) -> State:
        arrays = {} if self.columns is None else {"columns": self.columns}
        return State({"known_by": self.known_by}, arrays).with_part("encoding", self.encoding.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Encoding.from_state(state.part("encoding")), state.settings["known_by"], state.arrays.get("columns"))


@dataclass(frozen=True, eq=False)
class PairEncoding:
    """Encodes the features of pairs. With no such `columns`, it gives none."""

    columns: PairColumns
    encoding: Encoding

    @classmethod
    def fit(cls, log: Log, rows: Ints) -> Self:
        """Fit to the pairs of the first few of the sorted `rows`."""
        if not log.pair_columns:
            return cls(PairColumns(), NO_COLUMNS)
        table, records = log.context_columns.table, log.records
        some = rows[: max(_SURVEY_PAIRS // records.places, 20)]
        batch = max(table.batches(log.pair_columns.columns(table), some, len(some)), key=len)
        candidates = records.candidates(batch.positions)
        flat = log.pair_columns.flat(table, batch, candidates, log.action_ids)
        pairs = np.arange(np.count_nonzero(candidates != NO_CANDIDATE))
        found = fit_encoding(ContextColumns(flat, flat.columns, were_chosen=True), pairs)[0]
        return cls(log.pair_columns, replace(found, intercept=False))

    @property
    def width(self) -> int:
        return self.encoding.width

    def encode(self, table: Table, batch: Batch, candidates: Ints, ids: Sequence[ActionId]) -> Floats:
        """(rows, places, width), for a batch that has `columns.columns(table)`. Padding gets zeros."""
        encoded = np.zeros((*candidates.shape, self.width), np.float32)
        if self.width:
            is_real, flat = candidates != NO_CANDIDATE, self.columns.flat(table, batch, candidates, ids)
            encoded[is_real] = as_dense(self.encoding.matrix(flat, np.arange(is_real.sum())))
        return encoded

    def batches(self, log: Log, rows: Ints) -> Iterator[Floats]:
        """The same for the sorted `rows` of a log, a batch at a time."""
        table, size = log.context_columns.table, batch_rows(log.records.places * self.width)
        for batch in table.batches(self.columns.columns(table), rows, size):
            yield self.encode(table, batch, log.records.candidates(batch.positions), log.action_ids)

    def state(self) -> State:
        return State(dict(vars(self.columns)), {}).with_part("encoding", self.encoding.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        columns = PairColumns(tuple(state.settings["lists"]), tuple(state.settings["prefixes"]))
        return cls(columns, Encoding.from_state(state.part("encoding")))


@dataclass(frozen=True, eq=False)
class CandidateEncoding:
    """How a policy sees candidates that have features. `items` are its own, in the order of its actions."""

    item_encoding: ItemEncoding
    pair_encoding: PairEncoding
    items: EncodedItems

    @property
    def width(self) -> int:
        """The number of a candidate's features: the item's, with their intercept, and then the pair's."""
        return self.item_encoding.width + self.pair_encoding.width

    @property
    def feature_names(self) -> list[str]:
        of_items = [f"{feature.name} of the item" for feature in self.item_encoding.encoding.features]
        return of_items + [feature.name for feature in self.pair_encoding.encoding.features]

    def state(self) -> State:
        state = State({}, {"features": self.items.features, "keys": self.items.keys})
        state = state.with_part("item_encoding", self.item_encoding.state())
        return state.with_part("pair_encoding", self.pair_encoding.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        item_encoding = ItemEncoding.from_state(state.part("item_encoding"))
        items = EncodedItems(state.arrays["features"], state.arrays["keys"])
        if items.features.shape != (*items.keys.shape, item_encoding.width) or not np.isfinite(items.features).all():
            raise InputError("The saved model is damaged: its items' features do not fit their encoding.")
        return cls(item_encoding, PairEncoding.from_state(state.part("pair_encoding")), items)


def id_hashes(ids: Sequence[ActionId]) -> Ints:
    """A 64-bit hash of each id, which is the same however a file spells it."""
    texts = (id_text(item).encode(errors="replace") for item in ids)
    return mix(np.array([zlib.crc32(text) << 32 | zlib.crc32(text[::-1]) for text in texts], np.uint64))


def _columns(catalogue: Catalogue) -> ContextColumns:
    return catalogue.features or ContextColumns(in_memory("the items", len(catalogue), {}), ())
