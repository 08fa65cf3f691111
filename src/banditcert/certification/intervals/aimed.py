"""Betting with stakes that aim to end just above 1/δ, which gives about the width of a normal interval.

The gambler knows how many outcomes are left, and stakes more while far from the goal and less when near it (compare
Voráček and Orabona, "STaR-Bets", 2025). The normal approximation only chooses the stakes, so the limit is true at every
sample size. It is for one look, and the outcomes must be in random order.
"""

import math

import numpy as np
from scipy.special import ndtri

from banditcert.certification.intervals.binned import Binned
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Histogram, Outcomes, joined
from banditcert.core.arrays import Array, Floats

# This share of δ goes to constant stakes. They reject every mean that is far too low at once, which saves trying each.
_CONSTANT_SHARE = 0.01
_OVERSHOOT = 0.1  # aim this far above ln(1/δ), so that a near miss still rejects
_LARGEST_STAKE = 0.9  # as a share of the wealth
_BATCHES, _KNOT_STEP = 100, 0.1
_GRID_STEP = 0.03  # in standard errors
_POINTS_AT_ONCE, _MOST_POINTS = 128, 16_384


def lower_limit(outcomes: Outcomes, pilot: Outcomes, delta: float, least_spread: float = 0.0) -> float:
    """A number that is above the true mean with probability at most δ.

    Rejecting one mean does not imply rejecting a lower one, so bisection would not be valid. The limit is the last
    point of a grid below which every point is rejected.

    Args:
        outcomes: in random order.
        pilot: other outcomes like them, perhaps none. They set the grid and the first stakes, and are not bet on.
        delta: δ.
        least_spread: a pilot with less spread than this is not believed.
    """
    if not len(outcomes):
        return 0.0
    batches = in_batches(outcomes)
    whole = outcomes.whole() if isinstance(outcomes, Binned) else joined(batches)
    limit = Mixture().lower_limit(outcomes, delta * _CONSTANT_SHARE, whole)
    grid = _Grid(pilot, len(outcomes), least_spread)
    # A pilot that understates the noise makes the first stakes far too large, so it must soon be outweighed.
    pilot = pilot[: max(len(outcomes) // 10, 20) if pilot.spread >= least_spread else 0]
    first = grid.first_index_from(limit)
    for start in range(first, first + _MOST_POINTS, _POINTS_AT_ONCE):
        means = grid.points(np.arange(start, start + _POINTS_AT_ONCE))
        rejected = rejects(means, batches, outcomes, pilot, delta * (1 - _CONSTANT_SHARE))
        if not rejected.all():
            survivor = int(rejected.argmin())
            return float(means[survivor - 1]) if survivor else limit
        limit = float(means[-1])
    return limit


class _Grid:
    """Means from 0 upwards, about `_GRID_STEP` standard errors apart near the truth. Only the pilot decides them."""

    def __init__(self, pilot: Outcomes, units: int, least_spread: float) -> None:
        typical_total = max(pilot.mean, 0) * pilot.rows / max(len(pilot), 1)
        # Outcomes may be on any scale, so the steps are relative. A pilot of zeros means that outcomes are rare.
        rarest = math.sqrt(len(pilot) + 1)
        variation = min(max(pilot.spread, least_spread) / typical_total, rarest) if typical_total else rarest
        self._ratio = min(_GRID_STEP * math.hypot(variation, 0.5 / rarest) / math.sqrt(units), 0.02)
        # Below this mean the steps are even, so that the grid starts at 0.
        self._knee = (max(pilot.mean, 0) or 1 / rarest**2) / 20

    def points(self, indices: Array) -> Floats:
        return self._knee * np.expm1(self._ratio * indices)

    def first_index_from(self, mean: float) -> int:
        return math.floor(math.log1p(mean / self._knee) / self._ratio) + 1


def in_batches(outcomes: Outcomes) -> list[Histogram]:
    return (
        outcomes.batches if isinstance(outcomes, Binned) else outcomes.between(batch_edges(len(outcomes)), _KNOT_STEP)
    )


def batch_edges(units: int) -> list[int]:
    """Stakes change between batches. They are short at first, while little is known, and at the end, to finish well."""
    towards_the_end = units - np.floor(units * np.linspace(1, 0, _BATCHES + 1) ** 2)
    doubling = 2.0 ** np.arange(4, math.log2(towards_the_end[1] + 1))
    return np.unique(np.concatenate([towards_the_end, doubling])).astype(int).tolist()


def rejects(means: Floats, batches: list[Histogram], outcomes: Outcomes, pilot: Outcomes, delta: float) -> Array:
    """Whether the gambler who bets against each of `means` reaches 1/δ."""
    goal, log_wealth = -math.log(delta), np.zeros(len(means))
    largest_loss = outcomes.largest_loss(means)
    variance = _RunningVariance(means, np.asarray(largest_loss))
    variance.add(pilot.histogram(_KNOT_STEP))
    left = float(len(outcomes))
    for batch in batches:
        progress = np.exp(np.clip(log_wealth - goal - _OVERSHOOT, -100, -_OVERSHOOT))
        density = np.exp(-(ndtri(progress) ** 2) / 2) / math.sqrt(2 * math.pi)
        stakes = np.minimum(density / (progress * np.sqrt(variance.estimate() * left)), _LARGEST_STAKE / largest_loss)
        stakes[log_wealth >= goal] = 0
        gains = variance.add(batch)
        log_wealth += np.log1p(stakes[:, None] * gains) @ batch.weights
        left -= round(batch.weights.sum())
    return log_wealth >= goal


class _RunningVariance:
    """For each mean, the mean square of a unit's gain over it so far. It starts from one imagined gain."""

    def __init__(self, means: Floats, imagined_gain: Floats) -> None:
        self._means, self._imagined = means[:, None], imagined_gain**2
        self._units, self._sums, self._squares = 0.0, np.zeros(len(means)), np.zeros(len(means))

    def add(self, batch: Histogram) -> Floats:
        """Take in a batch, and return its gains, (means, knots)."""
        gains = batch.totals - self._means * batch.sizes
        self._units += batch.weights.sum()
        self._sums += gains @ batch.weights
        self._squares += np.square(gains) @ batch.weights
        return gains

    def estimate(self) -> Floats:
        # If the outcomes so far are too low for noise to explain, a rare large one must be still to come.
        unexplained = np.maximum(-self._sums - 2 * np.sqrt(self._squares), 0)
        return (self._imagined + self._squares + unexplained**2) / (self._units + 1)
