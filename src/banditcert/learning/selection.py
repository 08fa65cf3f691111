"""Dividing training rows into folds, and choosing among candidates by how they do on the rows that they did not see."""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from banditcert.core.arrays import Floats, Ints

FOLDS = 4
# A lead of fewer standard errors than this is a tie. Against many rivals the simplest candidate gets a wider margin,
# since one of them is often a little ahead by luck.
TIE, _TIE_WITH_SIMPLEST = 0.5, 1.3


def folds(rows: int, groups: Ints | None, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Rows to fit on and rows to validate on; each row validates once. A group stays whole, if there are two."""
    places, seed = np.arange(rows), int(rng.integers(2**31))
    if rows == 1:
        return [(places, places)]
    if groups is not None and (count := len(np.unique(groups))) > 1:
        return list(GroupKFold(min(FOLDS, count), shuffle=True, random_state=seed).split(places, groups=groups))
    return list(KFold(min(FOLDS, rows), shuffle=True, random_state=seed).split(places))


def standard_error(values: Floats, counts: Floats | None = None) -> float:
    """Of their mean, where each value stands for `counts` rows."""
    counts = np.ones(len(values)) if counts is None else counts
    return float(np.linalg.norm(counts * (values - np.average(values, weights=counts))) / counts.sum())


def lead(differences: Floats, counts: Floats | None = None) -> float:
    """By how many standard errors their mean is above 0."""
    return float(np.average(differences, weights=counts)) / (standard_error(differences, counts) + 1e-100)


def simplest_within_noise(losses: Sequence[Floats] | Floats, counts: Floats | None = None) -> int:
    """The place of the first candidate that does about as well as any.

    Args:
        losses: for each candidate, from the simplest to the most complex, its loss on each validation row.
        counts: how many rows each of those stands for.
    """
    least = min(losses, key=lambda each: np.average(each, weights=counts))
    if lead(losses[0] - least, counts) < _TIE_WITH_SIMPLEST:
        return 0
    return next(place for place, each in enumerate(losses) if lead(each - least, counts) < TIE)
