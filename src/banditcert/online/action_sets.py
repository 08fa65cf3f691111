"""What the learner needs from a set of actions: finite lists, paths and the unit ball all provide it.

Each action a has features f(a). The learner plays q(a) ∝ exp(scores·f(a)) mixed with an exploration distribution ν,
and S(p) is the second moment E_p[ff'].
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from banditcert.core.arrays import Floats

Action = TypeVar("Action")
Arrays = Mapping[str, NDArray[Any]]


class Distribution(ABC, Generic[Action]):
    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Action: ...

    @abstractmethod
    def probability(self, action: Action) -> float:
        """The mass of `action`, or its density in a continuous set."""

    @abstractmethod
    def occupancy(self) -> Floats:
        """The vector whose product with `ActionSet.loss_vector(loss)` is the expected loss."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """E[f] and E[ff']."""


class ActionSet(ABC, Generic[Action]):
    dimension: int  # of the features
    exploration: Distribution[Action]
    leverage: float  # g = max_a f(a)' S(ν)⁻¹ f(a), or a bound on it

    @abstractmethod
    def weigh(self, scores: Floats) -> Distribution[Action]:
        """The distribution q(a) ∝ exp(scores·f(a))."""

    @abstractmethod
    def log_size(self, rounds: float) -> float:
        """ln N: the logarithm of the number of actions that can be told apart in so many rounds."""

    @abstractmethod
    def checked(self, action: Any) -> Action:
        """The user's `action` in its standard form, or an InputError."""

    @abstractmethod
    def features(self, action: Action) -> Floats: ...

    @abstractmethod
    def loss_vector(self, loss: Any) -> Floats:
        """A round's whole loss function as a vector; vectors add as the functions do."""

    @abstractmethod
    def loss_of(self, action: Action, vector: Floats) -> float: ...

    @abstractmethod
    def least_loss(self, vector: Floats) -> float:
        """The loss of the best action."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, arrays: Arrays) -> Self: ...
