"""Giving ids to candidates, which VW's logs know only by their features."""

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.hashing import mix
from banditcert.core.matrices import Matrix
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.readers.vw.formats import FEATURES
from banditcert.logs.tables import in_memory


class Items:
    """The distinct candidates seen so far. Their ids count from 0, in order of first appearance."""

    def __init__(self) -> None:
        self._ids: dict[int, int] = {}
        self._features: list[SparseRows] = []

    def __len__(self) -> int:
        return len(self._ids)

    def ids_of(self, candidates: SparseRows, sizes: Ints) -> Ints:
        """The id of each candidate of some events, which have `sizes` candidates each."""
        keys = _row_hashes(candidates)
        keys += _earlier_twins(keys, sizes)  # alike candidates of one event are still different choices
        known = self._ids
        before = len(known)
        ids = np.array([known.setdefault(key, len(known)) for key in keys.tolist()], np.int32)
        highest_so_far = np.maximum.accumulate(np.append(before - 1, ids))[:-1]
        self._features.append(candidates[np.flatnonzero(ids > highest_so_far)])
        return ids

    def features(self) -> SparseRows:
        """A row for each id."""
        return SparseRows.stacked(self._features)


def as_catalogue(source: str, features: Matrix) -> Catalogue:
    """An item for each row of features."""
    count = features.shape[0]
    table = in_memory(f"the candidates of {source}", count, {FEATURES: features})
    return Catalogue(tuple(range(count)), ContextColumns(table, (FEATURES,)), ids_are_local=True)


def _row_hashes(rows: SparseRows) -> Ints:
    entries = mix(rows.indices.astype(np.uint64) << np.uint64(32) | rows.data.view(np.uint32))
    return np.diff(np.append(np.uint64(0), np.cumsum(entries))[rows.indptr])


def _earlier_twins(keys: Ints, sizes: Ints) -> Ints:
    """How many earlier candidates of the same event have the same key."""
    within_event = keys + mix(np.repeat(np.arange(len(sizes), dtype=np.uint64), sizes))
    twins = np.zeros(len(keys), np.uint64)
    ordered = np.sort(within_event)
    is_repeat = np.append(False, ordered[1:] == ordered[:-1])
    if is_repeat.any():
        places = np.arange(len(keys))
        twins[np.argsort(within_event, kind="stable")] = places - np.maximum.accumulate(np.where(is_repeat, 0, places))
    return twins
