"""The mean of several models' predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import whole_number
from banditcert.core.storage import State
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state


@dataclass(frozen=True, eq=False)
class MeanScorer(Scorer):
    """A weighted mean of scorers, each of which predicts rewards."""

    members: tuple[Scorer, ...]
    shares: Floats  # one for each member; they sum to 1

    kind = "mean"
    unit = "reward"

    def scores(self, features: Floats) -> Floats:
        rewards = (each.as_rewards(each.scores(features)) for each in self.members)
        return np.sum([share * each for share, each in zip(self.shares, rewards, strict=True)], 0)

    @property
    def widest(self) -> int:
        return max(member.widest for member in self.members)

    def state(self) -> State:
        state = State({"members": len(self.members)}, {"shares": self.shares})
        for index, member in enumerate(self.members):
            state = state.with_part(f"member{index}", scorer_state(member))
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        count = whole_number(state.settings["members"], "A saved mean's number of members")
        members = tuple(restore_scorer(state.part(f"member{index}")) for index in range(count))
        return cls(members, saved_numbers(state, "shares", (count,)))
