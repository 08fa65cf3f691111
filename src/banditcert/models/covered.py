"""Predicted rewards, discounted where the logging policy seldom goes."""

from dataclasses import dataclass
from typing import Self

from banditcert.core.arrays import Floats
from banditcert.core.checks import number_above
from banditcert.core.storage import State
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state


@dataclass(frozen=True, eq=False)
class CoveredScorer(Scorer):
    """The part of each action's reward that a log can vouch for."""

    rewards: Scorer  # predicts them
    logger: Scorer  # predicts the logging policy's probabilities
    rare: float  # the probability at which half of a reward counts

    kind = "covered"

    def scores(self, features: Floats) -> Floats:
        return covered(self.rewards.as_rewards(self.rewards.scores(features)), self.logger.scores(features), self.rare)

    @property
    def widest(self) -> int:
        return max(self.rewards.widest, self.logger.widest)

    def state(self) -> State:
        state = State({"rare": self.rare}, {}).with_part("rewards", scorer_state(self.rewards))
        return state.with_part("logger", scorer_state(self.logger))

    @classmethod
    def from_state(cls, state: State) -> Self:
        rare = number_above(state.settings["rare"], "A saved model's rare probability")
        return cls(restore_scorer(state.part("rewards")), restore_scorer(state.part("logger")), rare)


def covered(rewards: Floats, propensities: Floats, rare: float) -> Floats:
    """rewards × p/(p + rare), which is what IPS finds on average when `rare` is added to each propensity p."""
    return rewards * propensities / (propensities + rare)
