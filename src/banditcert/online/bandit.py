"""Bandit feedback with features: one observed loss is spread over all actions by least squares."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array
from banditcert.core.errors import DivergenceError
from banditcert.core.storage import State
from banditcert.online.action_sets import Action
from banditcert.online.learner import Estimate, Learner
from banditcert.online.theory import Rates, theory_rates, unit_bound

# The practical default explores this multiple of √(m ln N/t), and in at most half of the rounds.
_EXPLORATION_SCALE = 0.2
_MAX_EXPLORATION = 0.5


class FeatureBandit(Learner[Action]):
    """The base of the bandits whose losses are linear in some features of the actions.

    A shift is subtracted from each loss before it is fitted. So the features must be able to express a constant,
    unless that shift is zero. With a horizon, the shift is the middle of the loss range, and the rates are those of
    `online.theory`. Without one, the shift is the mean of the earlier losses. In round t, with N actions and m
    features, η = √(ln N/(1 + V)) and γ = min(1/2, 0.2 √(m ln N/t)), where V sums the variances of the earlier estimates
    under p. A half-life discounts those sums, and t becomes the effective number of rounds, so neither rate falls to 0.
    """

    _error = 0.0  # the most by which the features miss a loss

    @property
    def rank(self) -> int:
        """The number m of independent features, counting the constant where one was added."""
        return self._actions.dimension

    @property
    def leverage(self) -> float:
        """How poorly exploration covers its worst action: g = max_a f(a)' S(ν)⁻¹ f(a), which is at least `rank`.

        Here f(a) are the features of action a, and S(ν) is their second moment under the exploring distribution.
        """
        return self._actions.leverage

    @cached_property
    def _exploration_moments(self) -> tuple[Floats, Floats]:
        return self._actions.exploration.moments()

    def _rates(self) -> Rates:
        if self._horizon is not None:
            return theory_rates(self._horizon, self._log_size(self._horizon), self.rank, self.leverage)
        # The effective sample size of the rounds' weights, which without a half-life is their number.
        round_ = 1 + (self._weight_sum * (self._weight_sum / self._squared_weight_sum) if self._rounds else 0)
        log_size = self._log_size(round_)
        gamma = min(_MAX_EXPLORATION, _EXPLORATION_SCALE * math.sqrt(self.rank * log_size / round_))
        return Rates(math.sqrt(log_size / (1 + self._variance_sum)), gamma)

    def _snapshot(self, action: Action) -> Floats:
        """The estimate is linear in the shifted loss, so that of a loss of 1 is kept, and not the matrix S(p)."""
        coefficients, variance = self._spread(self._actions.features(action))
        return np.concatenate([[self._shift(), variance], coefficients])

    @property
    def _snapshot_size(self) -> int:  # type: ignore[override]
        return 2 + self.rank

    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        observed, (shift, variance) = self._range.scaled(loss), snapshot[:2].tolist()
        return Estimate((observed - shift) * snapshot[2:], observed, (observed - shift) ** 2 * variance)

    def _prompt_estimate(self, action: Action, loss: Any) -> Estimate:
        """With the loss at hand, it is spread directly. That is quicker than making a snapshot."""
        observed = self._range.scaled(loss)
        coefficients, variance = self._spread((observed - self._shift()) * self._actions.features(action))
        return Estimate(coefficients, observed, variance)

    def _shift(self) -> float:
        return self._loss_sum / self._weight_sum if self._horizon is None and self._rounds else 0.0

    def _spread(self, target: Floats) -> tuple[Floats, float]:
        """The coefficients S(p)⁻¹ `target` of an estimated loss function, and its variance."""
        weights, gamma = self._mixture()
        (mean, moment), (explored_mean, explored_moment) = weights.moments(), self._exploration_moments
        # However sharp q becomes, γ S(ν) keeps S(p) invertible.
        _, coefficients, failed = dposv((1 - gamma) * moment + gamma * explored_moment, target)
        if failed:
            raise DivergenceError("the second moment of the features is singular")
        # The variance under p, not q: under a sharp q it vanishes, so η would stay high and one wild estimate could
        # lock the learner onto a bad action.
        average = (1 - gamma) * float(coefficients.dot(mean)) + gamma * float(coefficients.dot(explored_mean))
        variance = float(coefficients.dot(target)) - average**2
        return coefficients, max(variance, 0.0)

    def _bound(self, horizon: int) -> float:
        return unit_bound(horizon, self._log_size(horizon), self.rank, self.leverage, self._error / self._range.radius)

    def _state(self) -> State:
        header, arrays = super()._state()
        return State(header | {"error": self._error}, arrays)

    def _restore_parts(self, state: State) -> None:
        self._error = finite_array(state.settings["error"], "error").item()
