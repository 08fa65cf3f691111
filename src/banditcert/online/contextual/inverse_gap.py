"""Inverse gap weighting (Foster and Rakhlin, 2020): an action is explored less, the further it trails the best."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates
from banditcert.policies.choice import ChoiceRule


@dataclass(frozen=True)
class InverseGap(ChoiceRule):
    """Among K candidates, one that trails the best by a gap gets 1/(K + γ · gap). The best get the rest.

    Attributes:
        greed: γ/√K.
    """

    greed: float = 0.0

    @property
    def weighs_rewards(self) -> bool:
        return True

    def _before_floor(self, scores: Floats, candidates: Candidates) -> Floats:
        is_real, count = candidates.is_real, candidates.is_real.sum(1, keepdims=True)
        gaps = scores.max(1, keepdims=True) - scores
        is_best = gaps == 0
        others = (is_real & ~is_best) / (count + self.greed * np.sqrt(count) * gaps)
        return others + is_best * (1 - others.sum(1, keepdims=True)) / is_best.sum(1, keepdims=True)
