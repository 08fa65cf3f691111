"""Choosing, from training rows, which indices of a sparse or hashed column become features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Entries
from banditcert.core.sampling import thinned
from banditcert.features.feature import LARGEST, Feature
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_SPARSE_FEATURES

_MOST_ROWS, _BATCH_ROWS = 2_000_000, 1 << 13
# While rows are being counted, this many times more indices are remembered than will be kept.
_SPARE = 2


@dataclass(frozen=True)
class Vocabulary:
    """Indices, and what the rows held at each."""

    indices: Ints
    counts: Floats  # of the rows that use it
    sizes: Floats  # the sum of its absolute values
    squares: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, entries: Entries) -> Self:
        """With its indices sorted and distinct."""
        values = entries.values.astype(np.float64)
        return cls.merged([cls(entries.columns, np.ones(len(values)), np.abs(values), values**2, values, values)])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """That of all the parts' rows, with its indices sorted and distinct."""
        every = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        indices, places = np.unique(every.indices, return_inverse=True)
        sums = (np.bincount(places, each) for each in (every.counts, every.sizes, every.squares))
        counts, sizes, squares = np.array(list(sums), np.float64)
        lows, highs = np.zeros((2, len(indices)))  # an absent entry is 0, so the range always includes that
        np.minimum.at(lows, places, every.lows)
        np.maximum.at(highs, places, every.highs)
        return cls(indices.astype(np.int64), counts, sizes, squares, lows, highs)

    def __len__(self) -> int:
        return len(self.indices)

    def commonest(self, most: int) -> Self:
        """Just the indices that most rows use, still sorted."""
        return self.only(np.sort(np.argsort(-self.counts, kind="stable")[:most]))

    def only(self, kept: Ints) -> Self:
        return type(self)(*(each[kept] for each in vars(self).values()))

    def scaling(self) -> Floats:
        """Clip to the range that was seen, and divide by mean(x²)/mean|x|, which leaves a flag at 1."""
        scale = self.squares / self.sizes
        return np.stack([self.lows, self.highs, np.zeros(len(self)), np.where(scale > 1 / LARGEST, scale, LARGEST)])


def fit_vocabularies(
    contexts: ContextColumns, features: Sequence[Feature], rows: Ints, lenient: bool
) -> tuple[dict[str, Vocabulary], float, list[str]]:
    """Return each indexed feature's vocabulary, the mean number of their entries in a row, and notes for the user."""
    if not features:
        return {}, 0, []
    most = MAX_SPARSE_FEATURES // len(features)
    rows = thinned(rows, _MOST_ROWS, np.random.default_rng(0))
    parts: dict[str, list[Vocabulary]] = {feature.name: [] for feature in features}
    for batch in contexts.table.batches(list(parts), rows, _BATCH_ROWS):
        for feature in features:
            found = parts[feature.name]
            found.append(Vocabulary.of(feature.entries(replace(batch, lenient=lenient))))
            if sum(map(len, found)) > 2 * _SPARE * most:
                found[:] = [Vocabulary.merged(found).commonest(_SPARE * most)]
    vocabularies, notes = {}, []
    for name, found in parts.items():
        whole = Vocabulary.merged(found)
        if contexts.usable_indices is not None:
            whole = whole.only(np.flatnonzero(np.isin(whole.indices, contexts.usable_indices)))
        vocabularies[name] = whole.commonest(most)
        if len(whole) > most:
            notes.append(f"Only the {most:,} commonest features of the column {name!r} are used.")
    return vocabularies, sum(float(each.counts.sum()) for each in vocabularies.values()) / len(rows), notes
