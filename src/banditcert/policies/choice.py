"""Choice rules: how scores become the probabilities with which actions are played."""

import math
import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from banditcert.core.action_range import CELLS, best_bands
from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import whole_number
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.policies import exact

# Policies that average over parameters drawn from N(mean, σ²I), to which the PAC-Bayes bounds apply.
NOISY_FAMILIES = ("gaussian", "mixed-logit")
TRAINABLE_FAMILIES = (*NOISY_FAMILIES, "softmax")
FAMILIES = (*TRAINABLE_FAMILIES, "greedy")
RULED_OUT = -1e9  # a score so low that it is never played
NOT_FINITE = "A policy's features must be finite numbers."
_SYSTEM_RANDOM = random.SystemRandom()


@dataclass(frozen=True)
class ChoiceRule:
    """Turns each row's scores s into probabilities. It does not know how the scores were made.

    Attributes:
        family: with ε standard normal for each action, one of
            gaussian, which plays the largest of s + σε (the paper's equation 12);
            mixed-logit, which draws from softmax(s + σε) (11);
            softmax, which draws from softmax(s) (10);
            greedy, which plays the largest of s, and shares ties evenly.
        sigma: σ, for the first two.
        floor: the share of the play that is instead spread evenly over the actions.
        prices: any number of lists with a price for each action, and last one for any new item. A price is taken off
            the expected reward.
        shares: the share of the play that goes by each of those lists.
        band: for the cells of a continuous action, how many neighbouring ones greedy play is spread evenly over.
    """

    family: str = "greedy"
    sigma: float = 1.0
    floor: float = 0.0
    prices: Sequence[Sequence[float]] = ()
    shares: Sequence[float] = ()
    band: int = 1

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise InputError(f"Unknown policy {self.family!r}; choose from {', '.join(FAMILIES)}.")
        if not (0 < self.sigma < math.inf and 0 <= self.floor <= 1):
            raise InputError("A policy needs a positive sigma, and a floor from 0 to 1.")
        whole_number(self.band, "A policy's band", most=CELLS)
        is_mixture = min(self.shares, default=0) >= 0 and math.isclose(sum(self.shares), bool(self.prices))
        if len(self.prices) != len(self.shares) or not is_mixture:
            raise InputError("A policy needs a share for each of its lists of prices, and these must sum to 1.")

    @property
    def weighs_rewards(self) -> bool:
        """Whether its scores must be expected rewards."""
        return bool(self.prices)

    def probabilities(self, scores: Floats, candidates: Candidates | None = None) -> Floats:
        """(rows, places) probabilities for the float64 `scores` of the `candidates`, by default all the actions.

        A candidate that could not be scored gets only its share of the floor.
        """
        candidates = candidates or Candidates(scores.shape[1])
        if candidates.listed is None:
            return with_floor(self._before_floor(scores, candidates), self.floor)
        is_real = candidates.is_real
        scores = np.where(candidates.is_scored, scores, np.where(is_real, RULED_OUT / 2, RULED_OUT))
        chosen = self._before_floor(scores, candidates)
        return is_real * ((1 - self.floor) * chosen + self.floor / is_real.sum(1, keepdims=True))

    def probabilities_of_one(self, scores: Floats) -> list[float]:
        """The same for (1, K) `scores` of all the actions. Python's lists are then several times quicker than NumPy."""
        if self.family != "greedy" or self.weighs_rewards or self.band > 1:
            return self.probabilities(scores)[0].tolist()
        (row,) = scores.tolist()
        if not math.isfinite(sum(row)):
            raise InputError(NOT_FINITE)
        best, least = max(row), self.floor / len(row)
        most = (1 - self.floor) * (1 / row.count(best)) + least
        return [most if score == best else least for score in row]

    def _before_floor(self, scores: Floats, candidates: Candidates) -> Floats:
        if not self.prices:
            return self._chosen(scores)
        by_prices = [self._chosen(scores - prices[candidates.numbers]) for prices in self._price_lists]
        return np.sum([share * chosen for share, chosen in zip(self.shares, by_prices, strict=True)], axis=0)

    @cached_property
    def _price_lists(self) -> Floats:
        return np.array(self.prices)

    def _chosen(self, scores: Floats) -> Floats:
        if not np.isfinite(scores).all():
            raise InputError(NOT_FINITE)
        if self.family in NOISY_FAMILIES:
            return (exact.gaussian if self.family == "gaussian" else exact.mixed_logit)(scores, self.sigma)
        if self.band > 1:
            return best_bands(scores, self.band)
        best = scores.max(1, keepdims=True)
        odds = np.exp(scores - best) if self.family == "softmax" else scores == best
        if self.family == "greedy" and np.count_nonzero(odds) == len(odds):  # no row has a tie
            return odds.astype(float)
        return odds / odds.sum(1, keepdims=True)


def with_floor(probabilities: Floats, floor: float) -> Floats:
    """Move the share `floor` of each row's probability to the uniform distribution."""
    floored = (1 - floor) * probabilities
    floored += floor / probabilities.shape[1]
    return floored


def draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Draw one column's index for each row."""
    totals = probabilities.cumsum(1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(1)


def draw_one(probabilities: list[float], seed: int | np.random.Generator | None) -> int:
    """What `draw` gives for one row. With no seed, chance comes from the system, so forked servers do not share it."""
    level = _SYSTEM_RANDOM.random() if seed is None else np.random.default_rng(seed).random()
    totals = list(accumulate(probabilities))
    return bisect_right(totals, level * totals[-1])
