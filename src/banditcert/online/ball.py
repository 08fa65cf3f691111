"""Bandits with quadratic losses, where the actions are all points of the unit ball."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError
from banditcert.online.action_sets import ActionSet, Arrays
from banditcert.online.ball_density import BallDensity
from banditcert.online.bandit import FeatureBandit
from banditcert.online.quadratic import QuadraticLoss

MAX_DIMENSION = 20
# The bound is proved against a copy of the ball shrunk to radius 1/n around the best point, which costs this much.
_SHRINKING_COST = 8.0


class Ball(ActionSet[Floats]):
    """The unit ball as an action set. A point's features are its monomials of degree up to 2."""

    def __init__(self, coordinates: int) -> None:
        self._coordinates = whole_number(coordinates, "dimension", most=MAX_DIMENSION)
        self.dimension = (coordinates + 1) * (coordinates + 2) // 2
        self.exploration = self.weigh(np.zeros(self.dimension))
        # Under uniform exploration leverage is a convex function of |a|², so it peaks at the centre or on the sphere.
        ends = QuadraticLoss.features([np.zeros(coordinates), np.eye(coordinates)[0]])
        self.leverage = float((ends @ np.linalg.solve(self.exploration.moments()[1], ends.T)).diagonal().max())

    def weigh(self, scores: Floats) -> BallDensity:
        return BallDensity(QuadraticLoss.from_coefficients(scores))

    def log_size(self, rounds: float) -> float:
        return self._coordinates * math.log(rounds)

    def checked(self, action: Any) -> Floats:
        point = finite_array(action, "the action").astype(np.float64)
        if point.shape != (self._coordinates,) or point @ point > 1 + 1e-6:
            raise InputError(f"the action must be a point of the unit ball in {self._coordinates} dimensions: {action}")
        return point

    def features(self, action: Floats) -> Floats:
        return QuadraticLoss.features(action)

    def loss_vector(self, loss: Any) -> Floats:
        if not isinstance(loss, QuadraticLoss) or len(loss.vector) != self._coordinates:
            raise InputError(f"each round's loss must be a QuadraticLoss in {self._coordinates} dimensions")
        return loss.coefficients()

    def loss_of(self, action: Floats, vector: Floats) -> float:
        return float(self.features(action) @ vector)

    def least_loss(self, vector: Floats) -> float:
        return self.loss_of(QuadraticLoss.from_coefficients(vector).minimiser(), vector)

    def arrays(self) -> Arrays:
        return {"dimension": np.array(self._coordinates)}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        return cls(arrays["dimension"].item())


class QuadraticExpWeights(FeatureBandit[Floats]):
    """A bandit over the whole unit ball, for quadratic losses that need not be convex.

    An action is a point of the ball, as a (dimension,) array, and its propensity is a density.

    Args:
        dimension: the number of coordinates, from 1 to 20.
        horizon: the number of rounds. With it, the learner uses theory parameters and has a `regret_bound`. Without
            it, the learner uses a practical default that usually does much better and has no guarantee.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range, or the horizon is too short for theory parameters.

    Example:
        >>> saddle = QuadraticLoss([[0.5, 0], [0, -0.5]], [0.3, 0])
        >>> learner = QuadraticExpWeights(dimension=2)
        >>> point, density = learner.act()
        >>> learner.update(point, saddle(point))
        >>> point.shape, round(density * math.pi, 6)  # the first draw is uniform on the disc
        ((2,), 1.0)
    """

    _action_set_type = Ball

    def __init__(
        self,
        dimension: int,
        *,
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] = (-1.0, 1.0),
        seed: int = 0,
    ) -> None:
        super().__init__(Ball(dimension), horizon, loss_range, seed, half_life)

    def probabilities(self, actions: Iterable[Any] | None = None) -> Floats:
        """Return this round's density at some points of the ball.

        Args:
            actions: the points, each with `dimension` coordinates. They are required, as the ball cannot be listed.

        Returns:
            One density for each point.

        Raises:
            InputError: no points are given, or one is not in the ball.
        """
        if actions is None:
            raise InputError("the ball has infinitely many actions; pass the points at which you want the density")
        return super().probabilities(actions)

    def _bound(self, horizon: int) -> float:
        return super()._bound(horizon) + _SHRINKING_COST
