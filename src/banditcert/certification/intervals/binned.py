"""Outcomes as histograms on fixed knots, so that those of a log's pieces add up.

Each unit is shared among the four knots around its size and its mean outcome, in the proportions that keep its total
and its size. The logarithm of wealth is concave in those, so this can only lower the wealth, and limits stay true.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from banditcert.certification.intervals.outcomes import Histogram, Outcomes
from banditcert.core.arrays import Floats, Ints

_LARGEST_MEAN, _LEAST_SCALE = 1e12, 1e-4  # lowering an outcome keeps a limit true
_SIZE_RATIO, _SIZES = 1.3, 40


@dataclass(frozen=True)
class Knots:
    """Those of the means are closest near the `centre`, and far from it each is further out by the share `step`."""

    centre: float
    scale: float
    step: float
    floor: float
    most_rows: float
    batches: int

    @classmethod
    def suiting(cls, known: Outcomes, step: float, batches: int) -> Self:
        """For outcomes like these, of which there may be none."""
        deviations = np.abs(known.totals - known.mean * (1 if known.sizes is None else known.sizes))
        scale = max(float(deviations.sum(dtype=np.float64)) / max(known.rows, 1) / 4, _LEAST_SCALE)
        return cls(known.mean, scale, step, known.floor, known.most_rows, batches)

    @cached_property
    def means(self) -> Floats:
        places = np.arange(int(self._place(self.floor)), int(self._place(_LARGEST_MEAN)) + 2)
        return np.maximum(self.centre + self.scale * np.sinh(self.step * places), self.floor)

    @cached_property
    def sizes(self) -> Floats:
        """From the largest down to 0."""
        return np.append(self.most_rows * _SIZE_RATIO ** -np.arange(_SIZES - 1.0), 0)

    def counts(self, outcomes: Outcomes, batch_of: Ints) -> csr_array:
        """(batches, sizes × means): how many of the units are at each knot, in the batch that each is bet on in."""
        shape = self.batches, _SIZES * len(self.means)
        if not len(outcomes):
            return csr_array(shape)
        sizes = None if outcomes.sizes is None else np.maximum(outcomes.sizes, 1e-100)
        means = outcomes.totals.astype(np.float64) if sizes is None else outcomes.totals / sizes
        means.clip(self.floor, _LARGEST_MEAN, out=means)
        below = (self._place(means) - self._place(self.floor)).clip(0, len(self.means) - 2)
        above = _share_towards_next(means, self.means, below)
        first, width, depth = int(below.min()), int(np.ptp(below)) + 2, 1
        cells, shares = below - first, [(0, 1 - above), (1, above)]
        if sizes is not None:
            larger = (np.log(self.most_rows / sizes) / np.log(_SIZE_RATIO)).astype(np.intp).clip(0, _SIZES - 2)
            smaller, depth = _share_towards_next(sizes, self.sizes, larger), int(larger.max()) + 2
            cells += larger * width
            by_size = [(0, 1 - smaller), (width, smaller)]
            shares = [(step + other, share * part) for step, share in shares for other, part in by_size]
        cells += batch_of.astype(np.intp) * (depth * width)
        found = np.zeros(self.batches * depth * width)
        for step, share in shares:
            found[step:] += np.bincount(cells, share, len(found) - step)
        batches, size_places, places = np.unravel_index(used := np.flatnonzero(found), (self.batches, depth, width))
        return csr_array((found[used], (batches, size_places * len(self.means) + first + places)), shape)

    def outcomes(self, counts: csr_array) -> "Binned":
        """The outcomes that these `counts` stand for."""
        stretches = [slice(start, stop) for start, stop in pairwise(counts.indptr) if stop > start]
        batches = [self._histogram(counts.indices[each], counts.data[each]) for each in stretches]
        summed = counts.sum(0)
        whole = self._histogram(used := np.flatnonzero(summed), summed[used])
        return Binned(whole.totals, self.floor, whole.sizes, self.most_rows, whole.weights, batches)

    def _histogram(self, cells: Ints, weights: Floats) -> Histogram:
        sizes = self.sizes[cells // len(self.means)]
        return Histogram(sizes * self.means[cells % len(self.means)], sizes, weights)

    def _place(self, means: Floats | float) -> Ints:
        return np.floor(np.arcsinh((means - self.centre) / self.scale) / self.step).astype(np.intp)


@dataclass(frozen=True)
class Binned(Outcomes):
    """`weights[i]` units have the total `totals[i]`. The same units are in the `batches`, in the order of the bets."""

    weights: Floats = field(default_factory=lambda: np.empty(0))
    batches: list[Histogram] = field(default_factory=list)

    def __len__(self) -> int:
        return round(self.weights.sum())

    def ends(self) -> list[int]:
        """How many units there are by the end of each batch."""
        return [round(count) for count in accumulate(batch.weights.sum() for batch in self.batches)]

    def between(self, edges: Sequence[int], step: float) -> list[Histogram]:
        """The edges must be 0 and the first few `ends`."""
        return self.batches[: len(edges) - 1]

    def total(self, values: Floats) -> float:
        return float(self.weights @ values)

    def whole(self) -> Histogram:
        assert self.sizes is not None
        return Histogram(self.totals, self.sizes, self.weights)


def _share_towards_next(values: Floats, knots: Floats, places: Ints) -> Floats:
    gaps = np.diff(knots)
    return ((values - knots[places]) / np.where(gaps, gaps, np.inf)[places]).clip(0, 1)
