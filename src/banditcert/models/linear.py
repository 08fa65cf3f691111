"""Scores that are linear in the features."""

from dataclasses import dataclass
from typing import Self

from banditcert.core.arrays import Floats
from banditcert.core.storage import State
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer, Unit, saved_unit
from banditcert.policies.linear import linear_scores


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    """weights·x for each action. With `unit_length`, x is first scaled to unit length."""

    weights: Floats  # (K, d)
    unit_length: bool = False
    unit: Unit = "rank"

    kind = "linear"

    def scores(self, features: Floats) -> Floats:
        return linear_scores(self.weights, features, self.unit_length)

    @property
    def widest(self) -> int:
        return max(self.weights.shape)

    def state(self) -> State:
        return State({"unit_length": self.unit_length}, {"weights": self.weights})

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(saved_numbers(state, "weights", (None, None)), state.settings["unit_length"], saved_unit(state))
