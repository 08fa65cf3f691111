"""GP-UCB as a kernel bandit's adviser, which gets most of the play for as long as it does well."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.online.posterior import Posterior

_WIDTH = 1.5  # less than GP-UCB's own, since the bandit explores too
_STEEPNESS = 4.0


@dataclass
class Adviser:
    """It is compared with two rivals: the exponential weights, and the exploring distribution.

    Against an adversary that foresees its choice, the second shows its failure much sooner.

    Attributes:
        excesses: for each rival, the sum of the unbiased estimates of how much more the advice lost.
        squares: the sums of their squares.
    """

    posterior: Posterior
    excesses: Floats = field(default_factory=lambda: np.zeros(2))
    squares: Floats = field(default_factory=lambda: np.zeros(2))

    def choice(self) -> int:
        return self.posterior.most_hopeful(_WIDTH)

    def trust(self) -> float:
        """Its share of the play, which is a half when it trails a rival by one standard error."""
        trailing = max((self.excesses / np.sqrt(1 + self.squares)).tolist())
        return (1 - math.tanh(_STEEPNESS * (trailing - 1) / 2)) / 2  # the logistic function, which cannot overflow so

    def add(self, point: int, loss: float, excesses: Floats) -> None:
        self.posterior.add(point, loss)
        self.excesses, self.squares = self.excesses + excesses, self.squares + excesses**2

    def state(self) -> State:
        return State({}, self.posterior.state().arrays | {"sums": np.array([self.excesses, self.squares])})

    @classmethod
    def from_state(cls, state: State, count: int) -> Self:
        sums = finite_array(state.arrays["sums"], "the sums")
        if sums.shape != (2, 2) or sums[1].min() < 0:
            raise InputError("the adviser's sums are damaged")
        return cls(Posterior.from_state(state, count), *sums)
