"""What the intervals bet on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats

_FEW = 48  # so few units are quicker to use as they are
_MOST_CELLS, _CHUNK, _FINE_STEP = 1 << 22, 1 << 20, 0.004


class Histogram(NamedTuple):
    """`weights[i]` units have the total `totals[i]` over `sizes[i]` rows."""

    totals: Floats
    sizes: Floats
    weights: Floats


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of independent units, each a row or a user. Their mean over rows is known to be at least 0.

    A user's rows are summed, not averaged: an average is biased if users leave once they are rewarded.

    Attributes:
        totals: (units,) the sum of the outcomes of each unit's rows.
        floor: no row's outcome can be below this. It is at most 0.
        sizes: (units,) each unit's number of rows, or None if units are rows. A row may count by its sampling weight.
        most_rows: no unit can have more rows than this.
    """

    totals: Floats
    floor: float = 0.0
    sizes: Floats | None = None
    most_rows: float = 1

    def __len__(self) -> int:
        return len(self.totals)

    def __getitem__(self, units: slice) -> Self:
        return replace(self, totals=self.totals[units], sizes=None if self.sizes is None else self.sizes[units])

    @property
    def rows(self) -> float:
        return len(self) if self.sizes is None else self.total(self.sizes)

    @property
    def mean(self) -> float:
        """Over rows; 0 if there are none."""
        return self.total(self.totals) / max(self.rows, 1)

    @property
    def spread(self) -> float:
        """The standard deviation of a unit's total, around what the mean predicts for its size."""
        deviations = self.totals - self.mean * (1 if self.sizes is None else self.sizes)
        return float(np.sqrt(self.total(np.square(deviations)) / max(len(self), 1)))

    @property
    def error(self) -> float:
        """The standard error of the `mean`."""
        return self.spread * len(self) ** 0.5 / max(self.rows, 1e-9)

    def total(self, values: Floats) -> float:
        """The sum over the units of a value for each of the `totals`."""
        return float(values.sum(dtype=np.float64))

    def whole(self) -> Histogram:
        """A fine histogram of them all."""
        starts = range(0, max(len(self), 1), _CHUNK)
        return joined([self[start : start + _CHUNK].histogram(_FINE_STEP) for start in starts])

    def between(self, edges: Sequence[int], step: float) -> list[Histogram]:
        """A histogram of the units from each of these edges up to the next."""
        return [self[start:stop].histogram(step) for start, stop in pairwise(edges)]

    def largest_loss(self, mean: Floats | float) -> Floats | float:
        """The most that a stake of 1 against this mean can lose on one unit."""
        return self.most_rows * (mean - self.floor)

    def histogram(self, step: float) -> Histogram:
        """Share each total between the two knots around it, in the proportions that keep its mean.

        The logarithm of wealth is concave in a total, so this can only lower the wealth, and limits stay true. Knots
        are closest near the mean, and far from it each is further out than the last by the share `step`.
        """
        totals = self.totals.astype(np.float64)
        sizes = np.ones(len(self)) if self.sizes is None else self.sizes.astype(np.float64)
        if len(self) <= _FEW:
            return Histogram(totals, sizes, np.ones(len(self)))
        centre = totals.mean()
        scale = np.abs(totals - centre).mean() / 4 + 1e-300
        below = np.floor(np.arcsinh((totals - centre) / scale) / step).astype(np.int64)
        places = np.arange(below.min(), below.max() + 2)
        knots = np.clip(centre + scale * np.sinh(step * places), totals.min(), totals.max())
        below -= places[0]
        share_above = np.clip((totals - knots[below]) / np.maximum(np.diff(knots), 1e-300)[below], 0, 1)

        distinct_sizes = np.ones(1)
        if self.sizes is not None:
            distinct_sizes, size_numbers = np.unique(sizes, return_inverse=True)
            below += size_numbers * len(knots)
        if (cells := len(distinct_sizes) * len(knots)) > max(_MOST_CELLS, len(self)):  # weights that seldom repeat
            return Histogram(totals, sizes, np.ones(len(self)))
        weights = np.bincount(below, 1 - share_above, cells) + np.bincount(below + 1, share_above, cells)
        used = np.flatnonzero(weights)
        return Histogram(knots[used % len(knots)], distinct_sizes[used // len(knots)], weights[used].astype(float))


def joined(histograms: list[Histogram]) -> Histogram:
    return Histogram(*map(np.concatenate, zip(*histograms, strict=True)))
