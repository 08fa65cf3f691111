"""What the candidates minimise. Each is a sum over rows, of scores s = weights · design, and gives its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.sample import Sample
from banditcert.models.links import sigmoid

# A block stays in the cache between the product for the scores and that for the gradient.
_BLOCK_CELLS = 1 << 18
# exp of less than this leads to subnormal numbers, which are very slow.
_LOWEST_GAP = -30
# Added to each propensity, as a share of the uniform one, so that a few rows cannot outweigh the rest.
SMOOTHING = 0.2


class Loss(ABC):
    # Roughly the second derivative along a unit-variance feature of one action. It only sets step sizes.
    curvature: float
    # Whether the part of the scores that all actions share matters. A softmax ignores it.
    has_shared_part = False

    @abstractmethod
    def __call__(self, weights: Floats) -> tuple[float, Floats]: ...


class RewardModel(Loss):
    """The cross-entropy of the reward against sigmoid(s) of the logged action. Any reward in [0, 1] will do."""

    has_shared_part = True

    def __init__(self, design: Floats, sample: Sample) -> None:
        self._design, self._rewards = design, sample.rewards
        self._counts, self._slices = sample.evidence(), sample.by_action()
        mean = sample.mean(sample.rewards)
        self.curvature = float(self._counts.sum()) * (mean * (1 - mean) + 1e-4) / (2 * sample.action_count)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        with np.errstate(invalid="ignore"):  # with five columns, OpenBLAS can raise this flag on a correct product
            scores = np.concatenate([self._design[rows] @ own for rows, own in zip(self._slices, weights, strict=True)])
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(np.maximum(-np.abs(scores), _LOWEST_GAP)))
        slopes = self._counts * (sigmoid(scores) - self._rewards)
        value = (self._counts * (softplus - self._rewards * scores)).sum(dtype=np.float64)
        return float(value), np.stack([slopes[rows] @ self._design[rows] for rows in self._slices])


class Likelihood(Loss):
    """-Σ v log softmax(s)[logged action], with v ∝ reward / smoothed propensity.

    Without smoothing, its minimiser plays each action in proportion to its expected reward.
    """

    def __init__(self, design: Floats, sample: Sample) -> None:
        # Rewards that are never low would hide the differences between actions.
        excess = sample.rewards - np.quantile(sample.rewards, 0.25) * (sample.rewards % 1 > 0).any()
        kept = np.flatnonzero(excess > 0)
        masses = (sample.counts * excess / (sample.propensities + SMOOTHING / sample.action_count))[kept]
        self._design, self._actions = design[kept], sample.actions[kept]
        self._masses = (masses * len(kept) / (masses.sum() or 1)).astype(np.float32)
        self.curvature = 0.2 * len(kept) / sample.action_count

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros_like(weights)
        for rows in _blocks(self._design, len(weights)):
            block, masses = self._design[rows], self._masses[rows]
            logged = self._actions[rows], np.arange(len(block))
            gaps = _gaps(weights, block)
            slopes = np.exp(np.maximum(gaps, _LOWEST_GAP))
            totals = slopes.sum(0)
            value += float((masses * (np.log(totals) - gaps[logged])).sum(dtype=np.float64))
            slopes *= masses / totals
            slopes[logged] -= masses
            gradient += slopes @ block
        return value, gradient


class DoublyRobust(Loss):
    """Minus the doubly robust estimate of the value of softmax(s), given a model's (K, rows) `predictions`."""

    def __init__(self, design: Floats, sample: Sample, predictions: Floats) -> None:
        logged = sample.actions, np.arange(len(sample))
        gains = predictions.copy()
        gains[logged] += (sample.rewards - gains[logged]) / (sample.propensities + SMOOTHING / sample.action_count)
        gains -= gains.mean(0)
        gains *= sample.counts
        self._design, self._gains = design, gains / (gains.std() or np.float32(1))
        self.curvature = 0.1 * len(sample) / sample.action_count

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros_like(weights)
        for rows in _blocks(self._design, len(weights)):
            block, gains = self._design[rows], self._gains[:, rows]
            policy = np.exp(np.maximum(_gaps(weights, block), _LOWEST_GAP))
            policy /= policy.sum(0)
            earned = np.einsum("ai,ai->i", policy, gains)
            value -= float(earned.sum(dtype=np.float64))
            gradient += (policy * (earned - gains)) @ block
        return value, gradient


def _gaps(weights: Floats, block: Floats) -> Floats:
    """Scores less each row's largest. They are (K, rows), since NumPy is slow to reduce along a short last axis."""
    scores = weights @ block.T
    scores -= scores.max(0)
    return scores


def _blocks(design: Floats, action_count: int) -> Iterator[slice]:
    step = max(256, _BLOCK_CELLS // (design.shape[1] + action_count))
    return (slice(start, start + step) for start in range(0, len(design), step))
