"""Giving ids to candidates, which VW's logs know only by their features."""

import numpy as np
from scipy.sparse import vstack

from banditcert.core.arrays import Ints
from banditcert.core.hashing import mix
from banditcert.logs.readers.vw.events import Sparse


class Items:
    """The distinct candidates seen so far. Their ids count from 0, in order of first appearance."""

    def __init__(self) -> None:
        self._ids: dict[int, int] = {}
        self._features: list[Sparse] = []

    def __len__(self) -> int:
        return len(self._ids)

    def ids_of(self, candidates: Sparse, sizes: Ints) -> Ints:
        """The id of each candidate of some events, which have `sizes` candidates each."""
        keys = _row_hashes(candidates)
        keys += _earlier_twins(keys, sizes)  # alike candidates of one event are still different choices
        known = self._ids
        before = len(known)
        ids = np.array([known.setdefault(key, len(known)) for key in keys.tolist()], np.int32)
        highest_so_far = np.maximum.accumulate(np.append(before - 1, ids))[:-1]
        self._features.append(candidates[np.flatnonzero(ids > highest_so_far)])
        return ids

    def features(self) -> Sparse:
        """A row for each id."""
        return vstack(self._features, format="csr")


def _row_hashes(rows: Sparse) -> Ints:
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
