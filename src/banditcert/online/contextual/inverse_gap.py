"""Inverse gap weighting (Foster and Rakhlin, 2020): an action is explored less, the further it trails the best."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.models.links import LINKS
from banditcert.policies.choice import ChoiceRule


@dataclass(frozen=True)
class InverseGap(ChoiceRule):
    """Among K candidates, one that trails the best by a gap gets 1/(K + γ · gap). The best get the rest.

    Attributes:
        greed: γ/√K.
        link: the key in `models.links.LINKS` that turns scores into expected rewards.
    """

    greed: float = 0.0
    link: str = "identity"

    def probabilities(self, scores: Floats, candidates: Ints | None = None, is_scored: Mask | None = None) -> Floats:
        is_candidate = np.ones(scores.shape, bool) if candidates is None else candidates >= 0
        rewards, count = LINKS[self.link](scores.astype(np.float64)), is_candidate.sum(1, keepdims=True)
        gaps = np.where(is_candidate, rewards, -np.inf).max(1, keepdims=True) - rewards
        is_best = is_candidate & (gaps == 0)
        others = (is_candidate & ~is_best) / (count + self.greed * np.sqrt(count) * np.abs(gaps))
        chosen = others + is_best * (1 - others.sum(1, keepdims=True)) / is_best.sum(1, keepdims=True)
        return (1 - self.floor) * chosen + is_candidate * self.floor / count

    def probabilities_of_one(self, scores: Floats) -> list[float]:
        """The inherited shortcut is for the greedy rule, and would not explore."""
        return self.probabilities(scores)[0].tolist()
