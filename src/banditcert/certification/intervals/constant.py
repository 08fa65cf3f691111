"""Betting with stakes that never change.

The wealth then does not depend on the order of the outcomes. So the limit holds for the average mean if that drifts,
and it holds at every sample size at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from banditcert.certification.intervals.outcomes import Histogram, Outcomes, joined
from banditcert.core.arrays import Floats

# Each is the share of the wealth that the worst possible outcome would lose.
STAKES = np.geomspace(1e-4, 0.95, 16)
_FAVOURED_SHARE = 0.7
_SMALLEST_MEAN = 2.0**-40
_COARSE_KNOT_STEP = 0.05


@dataclass(frozen=True)
class Mixture:
    """A gambler who divides the starting wealth among several constant stakes."""

    stakes: Floats = field(default_factory=STAKES.copy)
    shares: Floats = field(default_factory=lambda: np.full(len(STAKES), 1 / len(STAKES)))

    @classmethod
    def suggested_by(cls, pilot: Outcomes, units: int, delta: float) -> "Mixture":
        """Favour the stake that would give the tightest limit from `units` units like those of the pilot."""
        if not (pilot.spread and pilot.largest_loss(max(pilot.mean, 0))):
            return cls()
        best = math.sqrt(2 * math.log(1 / delta) / units) / pilot.spread * pilot.largest_loss(max(pilot.mean, 0))
        even = cls()
        stakes = np.append(even.stakes, min(best, 0.8))
        return cls(stakes, np.append(even.shares * (1 - _FAVOURED_SHARE), _FAVOURED_SHARE))

    def log_wealth(self, outcomes: Outcomes, mean: float) -> float:
        """The logarithm of the wealth after betting that the true mean is above `mean`."""
        return self.mixed(self.log_wealth_by_stake(outcomes, outcomes.whole(), mean))

    def lower_limit(self, outcomes: Outcomes, delta: float, histogram: Histogram | None = None) -> float:
        """A number that is above the true mean with probability at most δ. Pass a `histogram` to save making one."""
        histogram = histogram or outcomes.whole()

        def is_rejected(mean: float) -> bool:
            return self.mixed(self.log_wealth_by_stake(outcomes, histogram, mean)) >= -math.log(delta)

        rows = float(histogram.sizes @ histogram.weights)
        low, high = _SMALLEST_MEAN, float(histogram.totals @ histogram.weights) / max(rows, 1)
        if high <= low or not is_rejected(low):
            return 0.0
        while high > low * (1 + 1e-8):  # the wealth falls as the mean rises, so bisection is valid
            middle = math.sqrt(low * high)
            low, high = (middle, high) if is_rejected(middle) else (low, middle)
        return low

    def lower_limits(self, outcomes: Outcomes, delta: float, counts: Sequence[int]) -> list[float]:
        """The limit after each of the rising `counts` of units. With a chance of 1 - δ, all of them are true."""
        parts = outcomes.between([0, *counts], _COARSE_KNOT_STEP)
        return [self.lower_limit(outcomes, delta, joined(parts[:seen])) for seen in range(1, len(counts) + 1)]

    def log_wealth_by_stake(self, outcomes: Outcomes, histogram: Histogram, mean: float) -> Floats:
        """That of each stake, had it all the wealth. Those from the pieces of a log add up."""
        returns = (histogram.totals - mean * histogram.sizes) / outcomes.largest_loss(mean)
        return np.log1p(np.outer(self.stakes, returns)) @ histogram.weights

    def mixed(self, by_stake: Floats) -> float:
        return float(np.logaddexp.reduce(by_stake + np.log(self.shares)))
