"""Keeping a policy to the actions that the logger sometimes takes, where its probabilities were only estimated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state

_RARE = 0.1  # of an even share
_SUREST = 1e-3


@dataclass(frozen=True, eq=False)
class LoggerModel:
    """The logger's probabilities, as they were fitted.

    Attributes:
        guesser: the chance of each action, as its expected reward.
        calibration: (2, knots) some probabilities by that model, and how often such actions were really taken.
    """

    guesser: Scorer
    calibration: Floats

    def chances(self, features: Matrix) -> Floats:
        """(rows, K)"""
        chances = self.guesser.as_rewards(self.guesser.scores(features)).clip(_SUREST / 100, 1)
        chances = np.interp(chances / chances.sum(1, keepdims=True), self.calibration[0], self.calibration[1])
        chances = np.maximum(chances, _SUREST / chances.shape[1])
        return chances / chances.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class OverlapScorer(Scorer):
    """Another scorer's scores, but with the actions that the logger hardly takes in a context below all the others."""

    inner: Scorer
    logger: LoggerModel

    kind = "overlap"

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", "rank" if self.inner.unit == "rank" else "reward")

    def is_rare(self, features: Matrix) -> Mask:
        chances = self.logger.chances(features)
        return chances < _RARE / chances.shape[1]

    def scores(self, features: Matrix) -> Floats:
        scores = self.inner.as_rewards(self.inner.scores(features))
        # The 2 outweighs any action's cost.
        return scores - self.is_rare(features) * (np.ptp(scores, axis=1, keepdims=True) + 2)

    @property
    def widest(self) -> int:
        return max(self.inner.widest, self.logger.guesser.widest)

    def state(self) -> State:
        state = State({}, {"calibration": self.logger.calibration}).with_part("inner", scorer_state(self.inner))
        return state.with_part("guesser", scorer_state(self.logger.guesser))

    @classmethod
    def from_state(cls, state: State) -> Self:
        logger = LoggerModel(restore_scorer(state.part("guesser")), saved_numbers(state, "calibration", (2, None)))
        return cls(restore_scorer(state.part("inner")), logger)
