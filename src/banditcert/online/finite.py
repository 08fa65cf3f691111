"""A finite list of actions, named by their indices."""

import math
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError
from banditcert.online import loops
from banditcert.online.action_sets import ActionSet, Arrays, Distribution
from banditcert.online.designs import leverages

MAX_ACTIONS = 1_000_000


class FiniteActions(ActionSet[int]):
    """Unrelated actions: the features of each are its indicator, and are never formed as a matrix."""

    def __init__(self, count: int) -> None:
        self.count = self.dimension = whole_number(count, "the number of actions", most=MAX_ACTIONS)
        self.exploration = Categorical(np.full(count, 1 / count))
        self.leverage = count

    def weigh(self, scores: Floats) -> "Categorical":
        return Categorical(loops.softmax(scores))

    def log_size(self, rounds: float) -> float:
        return math.log(self.count)

    def checked(self, action: Any) -> int:
        if type(action) is int and 0 <= action < self.count:
            return action
        return whole_number(action, "the action's index", least=0, most=self.count - 1)

    def features(self, action: int) -> Floats:
        indicator = np.zeros(self.count)
        indicator[action] = 1
        return indicator

    def loss_vector(self, loss: Any) -> Floats:
        vector = finite_array(loss, "the losses")
        if vector.shape != (self.count,):
            raise InputError(f"expected one loss for each of the {self.count:,} actions, not the shape {vector.shape}")
        return vector

    def loss_of(self, action: int, vector: Floats) -> float:
        return float(vector[action])

    def least_loss(self, vector: Floats) -> float:
        return float(vector.min())

    def arrays(self) -> Arrays:
        return {"count": np.array(self.count)}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        return cls(arrays["count"].item())


class FeatureActions(FiniteActions):
    """Actions with linearly independent features, explored by the distribution `design`."""

    def __init__(self, features: Floats, design: Floats) -> None:
        super().__init__(len(features))
        self.dimension = features.shape[1]
        self._columns = np.ascontiguousarray(features.T, dtype=np.float64)
        self.exploration = Categorical(design.astype(np.float64), self._columns)
        self.leverage = float(leverages(self._columns.T, design).max())

    def weigh(self, scores: Floats) -> "Categorical":
        return Categorical(loops.softmax(scores @ self._columns), self._columns)

    def features(self, action: int) -> Floats:
        return self._columns[:, action]

    def mean_features(self, masses: Floats) -> Floats:
        return self._columns @ masses

    def distribution(self, masses: Floats) -> "Categorical":
        return Categorical(masses, self._columns)

    def arrays(self) -> Arrays:
        return {"features": self._columns.T, "design": self.exploration.occupancy()}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        features, design = finite_array(arrays["features"], "features"), finite_array(arrays["design"], "design")
        if design.shape != (len(features),) or design.min() < 0 or not math.isclose(design.sum(), 1):
            raise InputError("the exploration is not a distribution over the actions")
        return cls(features, design)


class Categorical(Distribution[int]):
    """`columns` are the (m, N) features, where the actions have any."""

    def __init__(self, masses: Floats, columns: Floats | None = None) -> None:
        self._masses = masses
        self._columns = columns

    def sample(self, rng: np.random.Generator) -> int:
        return loops.quantile(self._masses, rng.random())

    def probability(self, action: int) -> float:
        return float(self._masses[action])

    def occupancy(self) -> Floats:
        return self._masses

    def moments(self) -> tuple[Floats, Floats]:
        assert self._columns is not None
        return loops.moments(self._columns, self._masses)
