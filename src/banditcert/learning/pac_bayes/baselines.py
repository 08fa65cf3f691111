"""The usual baselines of off-policy learning. Each trains a softmax policy, with no penalty and no bound of its own."""

from dataclasses import dataclass, replace

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.checks import require
from banditcert.core.feedback import Feedback

# Added to a divisor that float32 may have rounded to zero.
_TINY = 1e-30


@dataclass(frozen=True, kw_only=True)
class Unpenalised(Objective):
    """A base for objectives that are just their first mean."""

    default_family = "softmax"
    learns_sigma = False

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means[0]


class Ips(Unpenalised):
    """Minimises mean w_i c_i, with the importance weights w = π_i/p_i."""

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / propensities]


class SelfNormalised(Unpenalised):
    """Minimises Σ w_i c_i / Σ w_i. In training, both sums are over a batch."""

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / propensities, 1 / propensities]

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means[0] / (means[1] + _TINY)


@dataclass(frozen=True, kw_only=True)
class WeightedLikelihood(Clipped, Unpenalised):
    """Maximises Σ r_i/max(p_i, τ) · ln π_i: a classifier of the rewarded actions.

    The maximiser plays each action in proportion to its reward, poor ones too. So it is played almost greedily.

    Attributes:
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).
        temperature: what the fitted scores are divided by. At 1, the policy is the classifier as it was fitted.
    """

    temperature: float = 0.01

    is_linear = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1e-6 <= self.temperature < np.inf, "temperature", self.temperature, "at least 1e-6")

    def played(self, mean: Floats) -> Floats:
        return mean / self.temperature

    def tangent(self, weights: Array, chosen: Array) -> Array:
        return weights / (chosen[..., None] + _TINY)


@dataclass(frozen=True, kw_only=True)
class DoublyRobust(Unpenalised):
    """Minimises mean[Σ_a π(a) ĉ(x_i, a) + w_i (c_i - ĉ(x_i, a_i))], which is unbiased whatever the model ĉ is.

    ĉ is a ridge regression for each action. Each half of the log takes its predictions from a fit to the other half.

    Attributes:
        ridge: the regressions' penalty, for features of unit length.
    """

    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.ridge < np.inf, "ridge", self.ridge, "above 0")

    def prepared(self, features: Floats, feature_rows: Ints, feedback: Feedback, actions: int) -> Feedback:
        predicted = np.empty((len(feedback), actions), np.float32)
        for half in (0, 1):
            fitting, scored = slice(half, None, 2), slice(1 - half, None, 2)
            rows, seen = feature_rows[fitting], feedback[fitting]
            taken = (seen.actions == action for action in range(actions))
            model = np.array([_ridge(features[rows[mask]], seen.costs[mask], self.ridge) for mask in taken], np.float32)
            predicted[scored] = (features @ model.T)[feature_rows[scored]].clip(-1, 0)
        return replace(feedback, predicted_costs=predicted)

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / propensities]

    def weights(self, feedback: Feedback) -> tuple[list[Floats], list[Floats]]:
        if (predicted := feedback.predicted_costs) is None:  # with no model, ĉ = 0 and this is IPS
            return super().weights(feedback)
        residuals = feedback.costs - predicted[np.arange(len(feedback)), feedback.actions]
        return super().weights(replace(feedback, costs=residuals))[0], [predicted]

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means.sum(0)


def _ridge(features: Floats, targets: Floats, penalty: float) -> Floats:
    """Coefficients with no intercept, so that where an action was not tried, it is predicted to earn nothing."""
    from sklearn.linear_model import ridge_regression  # the other baselines do without its start-up time

    if not len(targets):
        return np.zeros(features.shape[1])
    return ridge_regression(features, targets, penalty, solver="cholesky")
