"""Choice rules: how scores become the probabilities with which actions are played."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError

# Policies that average over parameters drawn from N(mean, σ²I), to which the PAC-Bayes bounds apply.
NOISY_FAMILIES = ("gaussian", "mixed-logit")
TRAINABLE_FAMILIES = (*NOISY_FAMILIES, "softmax")
FAMILIES = (*TRAINABLE_FAMILIES, "greedy")
RULED_OUT = -1e9  # a score so low that it is never played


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
    """

    family: str = "greedy"
    sigma: float = 1.0
    floor: float = 0.0

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise InputError(f"Unknown policy {self.family!r}; choose from {', '.join(FAMILIES)}.")
        if not (0 < self.sigma < math.inf and 0 <= self.floor <= 1):
            raise InputError("A policy needs a positive sigma, and a floor from 0 to 1.")

    def probabilities(self, scores: Floats, is_candidate: Mask | None = None) -> Floats:
        """(rows, K) probabilities for (rows, K) float64 `scores`. Only what `is_candidate` marks is played."""
        if is_candidate is None or is_candidate.all():
            return with_floor(self.before_floor(scores), self.floor)
        chosen = self.before_floor(np.where(is_candidate, scores, RULED_OUT))
        return is_candidate * ((1 - self.floor) * chosen + self.floor / is_candidate.sum(1, keepdims=True))

    def before_floor(self, scores: Floats) -> Floats:
        """The probabilities that the rule would give with a floor of 0."""
        if not np.isfinite(scores).all():
            raise InputError("A policy's features must be finite numbers.")
        if self.family in NOISY_FAMILIES:
            from banditcert.policies import exact  # numba is slow to import, and the other families do without it

            return (exact.gaussian if self.family == "gaussian" else exact.mixed_logit)(scores, self.sigma)
        gaps = scores - scores.max(1, keepdims=True)
        odds = np.exp(gaps) if self.family == "softmax" else gaps == 0
        return odds / odds.sum(1, keepdims=True)


def with_floor(probabilities: Floats, floor: float) -> Floats:
    """Move the share `floor` of each row's probability to the uniform distribution."""
    return (1 - floor) * probabilities + floor / probabilities.shape[1]


def draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Draw one column's index for each row."""
    totals = probabilities.cumsum(1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(1)
