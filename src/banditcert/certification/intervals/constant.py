"""Betting with stakes that never change.

The wealth then does not depend on the order of the outcomes. So the limit holds for the average mean if that drifts,
and it holds at every sample size at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from banditcert.certification.intervals.outcomes import Histogram, Outcomes, joined
from banditcert.core.arrays import Floats

# Each is the share of the wealth that the worst possible outcome would lose.
STAKES = np.geomspace(1e-4, 0.95, 16)
_FAVOURED_SHARE = 0.7
_SMALLEST_MEAN = 2.0**-40
_KNOT_STEP, _COARSE_KNOT_STEP, _CHUNK = 0.004, 0.05, 1 << 20


@dataclass(frozen=True)
class Mixture:
    """A gambler who divides the starting wealth among several constant stakes."""

    stakes: Floats = field(default_factory=STAKES.copy)
    shares: Floats = field(default_factory=lambda: np.full(len(STAKES), 1 / len(STAKES)))

    @classmethod
    def suggested_by(cls, pilot: Outcomes, units: int, delta: float) -> "Mixture":
        """Favour the stake that would give the tightest limit from `units` units like those of the pilot."""
        if not pilot.spread:
            return cls()
        best = math.sqrt(2 * math.log(1 / delta) / units) / pilot.spread * pilot.largest_loss(max(pilot.mean, 0))
        even = cls()
        stakes = np.append(even.stakes, np.clip(best, STAKES[0], 0.8))
        return cls(stakes, np.append(even.shares * (1 - _FAVOURED_SHARE), _FAVOURED_SHARE))

    def log_wealth(self, outcomes: Outcomes, mean: float) -> float:
        """The logarithm of the wealth after betting that the true mean is above `mean`."""
        return self._log_wealth(outcomes, _histogram(outcomes), mean)

    def lower_limit(self, outcomes: Outcomes, delta: float, histogram: Histogram | None = None) -> float:
        """A number that is above the true mean with probability at most δ. Pass a `histogram` to save making one."""
        histogram = histogram or _histogram(outcomes)

        def is_rejected(mean: float) -> bool:
            return self._log_wealth(outcomes, histogram, mean) >= -math.log(delta)

        low, high = _SMALLEST_MEAN, outcomes.mean
        if high <= low or not is_rejected(low):
            return 0.0
        while high > low * (1 + 1e-8):  # the wealth falls as the mean rises, so bisection is valid
            middle = math.sqrt(low * high)
            low, high = (middle, high) if is_rejected(middle) else (low, middle)
        return low

    def lower_limits(self, outcomes: Outcomes, delta: float, counts: Sequence[int]) -> list[float]:
        """The limit after each of the rising `counts` of units. With a chance of 1 - δ, all of them are true."""
        parts = [outcomes[start:stop].histogram(_COARSE_KNOT_STEP) for start, stop in pairwise([0, *counts])]
        return [self.lower_limit(outcomes[:count], delta, joined(parts[:seen])) for seen, count in enumerate(counts, 1)]

    def _log_wealth(self, outcomes: Outcomes, histogram: Histogram, mean: float) -> float:
        returns = (histogram.totals - mean * histogram.sizes) / outcomes.largest_loss(mean)
        by_stake = np.log1p(np.outer(self.stakes, returns)) @ histogram.weights
        return float(np.logaddexp.reduce(by_stake + np.log(self.shares)))


def _histogram(outcomes: Outcomes) -> Histogram:
    starts = range(0, max(len(outcomes), 1), _CHUNK)
    return joined([outcomes[start : start + _CHUNK].histogram(_KNOT_STEP) for start in starts])
