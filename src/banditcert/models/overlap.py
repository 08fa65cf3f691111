"""Keeping a policy to the actions that the logger sometimes takes, where its probabilities were only estimated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state

_RARE = 0.1  # of an even share
_SUREST = 1e-3


def logger_chances(guesser: Scorer, features: Matrix) -> Floats:
    """(rows, K) the logger's probabilities, from a model of whether a guess at its action is right.

    Half of the guesses that it was fitted to were right, and the others were spread evenly over the wrong actions.
    """
    right = guesser.as_rewards(guesser.scores(features)).clip(_SUREST, 1 - _SUREST)
    chances = right / (right + (1 - right) * (right.shape[1] - 1))
    return chances / chances.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class OverlapScorer(Scorer):
    """Another scorer's scores, but with the actions that the logger hardly takes in a context below all the others."""

    inner: Scorer
    guesser: Scorer

    kind = "overlap"

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", "rank" if self.inner.unit == "rank" else "reward")

    def is_rare(self, features: Matrix) -> Mask:
        chances = logger_chances(self.guesser, features)
        return chances < _RARE / chances.shape[1]

    def scores(self, features: Matrix) -> Floats:
        scores = self.inner.as_rewards(self.inner.scores(features))
        # The 2 outweighs any action's cost.
        return scores - self.is_rare(features) * (np.ptp(scores, axis=1, keepdims=True) + 2)

    @property
    def widest(self) -> int:
        return max(self.inner.widest, self.guesser.widest)

    def state(self) -> State:
        state = State({}, {}).with_part("inner", scorer_state(self.inner))
        return state.with_part("guesser", scorer_state(self.guesser))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(restore_scorer(state.part("inner")), restore_scorer(state.part("guesser")))
