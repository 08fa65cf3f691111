"""What a bound is: weights that depend only on the log, and a formula.

Notation: a log has n rows and K actions, and its costs c lie in [-1, 0]. The logger is π0, and p is its probability of
the logged action. The learned policy is π, and π_i is its probability of the action logged in row i. R is its expected
cost. KL is the divergence of its parameters' distribution, the posterior, from the prior.

A bound sees the policy only through the KL and a few means over the rows. Each mean comes from an array of weights W:

- weights on the logged action, (n,), give the mean of π_i W[i];
- weights on all actions, (n, K), give the mean of Σ_a π(a|x_i) W[i, a].

Several policies, called fits, are trained at once. So a formula receives `means` of shape (terms, fits), with those on
the logged action first, and `kl` of shape (fits,).

A formula runs on NumPy arrays and on torch tensors, and is differentiated by the trainer. So write it with
arithmetic and `namespace(kl)`'s exp, expm1, log and sqrt, and branch only on `held_constant` values.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints, namespace
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    """Anything that the trainer can minimise. A subclass defines `logged_weights` and `loss`.

    Attributes:
        rows: n, the number of rows in the log. At least 2.
        delta: δ, the chance that a bound is wrong.
        kl: the KL used in training: exact, or lemma-d1 for the paper's upper bound on it. Certificates use the exact.
        needs_distribution: the class has `action_weights`, which need the logger's probability of every action.
        default_family: the kind of policy that the class trains unless another is asked for.
        learns_sigma: training moves σ. Otherwise it stays at 1.
        is_linear: every mean is linear in π. A class for which this is false defines `tangent`.

    Raises:
        InputError: a setting is out of range.
    """

    rows: int
    delta: float = 0.05
    kl: Literal["exact", "lemma-d1"] = "exact"

    needs_distribution: ClassVar[bool] = False
    default_family: ClassVar[str] = "gaussian"
    learns_sigma: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require(self.rows >= 2, "The number of rows", self.rows, "at least 2")
        require(0 < self.delta < 1, "delta", self.delta, "between 0 and 1")
        require(self.kl in ("exact", "lemma-d1"), "kl", self.kl, "exact or lemma-d1")

    @abstractmethod
    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        """Return the weights on the logged action.

        Args:
            costs: (rows,) the logged costs, in [-1, 0].
            propensities: (rows,) the logger's probability of each logged action.

        Returns:
            One (rows,) array for each mean that the objective needs.
        """

    def action_weights(self, distribution: Floats) -> list[Floats]:
        """Return the weights on all actions. This is called only if `needs_distribution` is true.

        Args:
            distribution: (rows, K) the logger's probability of every action.

        Returns:
            One (rows, K) array for each further mean that the objective needs.
        """
        return []

    def lambdas(self) -> Floats:
        """Return the grid of L values of λ that a bound may choose from. It must not depend on the log's contents."""
        return np.ones(1)

    @abstractmethod
    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        """Return what training minimises.

        Args:
            means: (terms, fits) a batch's mean for each array of weights, with those on the logged action first.
            kl: (fits,) each posterior's divergence from its prior.
            lam: (L, 1) the grid from `lambdas`.

        Returns:
            (fits,) losses.
        """

    def tangent(self, weights: Array, chosen: Array) -> Array:
        """Return the weights of the objective's linear approximation at the current policy, unless it `is_linear`.

        Args:
            weights: (..., terms) the weights on the logged action.
            chosen: (...) the current policy's probability of that action.

        Returns:
            (..., terms) weights that give the objective's gradient at that policy.
        """
        return weights

    def prepared(self, features: Floats, feature_rows: Ints, feedback: Feedback, actions: int) -> Feedback:
        """Return the feedback to train on. An objective that needs a model of the costs fits it here.

        Args:
            features: (contexts, d).
            feature_rows: (rounds,) the row of `features` that each round has.
            feedback: the whole of the log that is trained on.
            actions: K.
        """
        return feedback

    def played(self, mean: Floats) -> Floats:
        """Return the parameters to play by, (K, d), given the `mean` that training ended with."""
        return mean

    def weights(self, feedback: Feedback) -> tuple[list[Floats], list[Floats]]:
        """Compute both kinds of weights, in float64. One that overflows is infinite, which leaves a bound true.

        Args:
            feedback: some or all of the log's rows.

        Returns:
            The results of `logged_weights` and `action_weights`.

        Raises:
            InputError: the objective needs the logger's whole distribution, and the feedback lacks it.
        """
        with np.errstate(over="ignore"):
            logged = self.logged_weights(feedback.costs.astype(float), feedback.propensities.astype(float))
            if not self.needs_distribution:
                return logged, []
            if feedback.distribution is None:
                raise InputError(f"{type(self).__name__} needs the logger's probability of every action.")
            return logged, self.action_weights(feedback.distribution.astype(float))

    @property
    def largest_log_sigma(self) -> float:
        """The highest value of ln σ that training may reach."""
        # Above σ = 1, Lemma D.1 is no upper bound: it turns negative, and training would follow it there.
        return 0 if self.kl == "lemma-d1" else math.inf

    def training_kl(self, squared_distance: Array, log_sigma: Array, parameters: int) -> Array:
        """Return the KL that training uses, as the setting `kl` chooses. `gaussian_kl` describes the arguments.

        Args:
            squared_distance: (fits,) ‖μ - m‖².
            log_sigma: (fits,) ln σ.
            parameters: the number of entries in μ.
        """
        if self.kl == "lemma-d1":
            return squared_distance / 2 - parameters * log_sigma
        return gaussian_kl(squared_distance, log_sigma, parameters)


@dataclass(frozen=True, kw_only=True)
class Bound(Objective):
    """An upper limit on the expected cost that holds for all posteriors at once, with probability 1 - δ.

    Since it holds for all of them, the same rows may train a policy and certify it. A subclass defines
    `logged_weights` and `formula`; docs/own-methods.md has an example.

    Attributes:
        rows: n, the number of rows in the log. At least 2.
        delta: δ, the chance that the bound is wrong.
        kl: the KL used in training: exact, or lemma-d1 for the paper's upper bound on it.

    Raises:
        InputError: a setting is out of range.
    """

    @abstractmethod
    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        """Return one or more upper limits on each fit's expected cost.

        The smallest will be used, so they must all hold together: a union bound over λ belongs in the formula.

        Args:
            means: (terms, fits) the mean for each array of weights, with those on the logged action first.
            kl: (fits,) each posterior's divergence from its prior.
            lam: (L, 1) the grid from `lambdas`.

        Returns:
            (..., fits) limits, such as (L, fits) with one for each λ.
        """

    def limit(self, means: Array, kl: Array, lam: Array) -> Array:
        """Return each fit's smallest limit, (fits,), among those that `formula` gives for `means`, `kl` and `lam`."""
        return namespace(kl).amin(self.formula(means, kl, lam).reshape(-1, len(kl)), 0)

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return self.limit(means, kl, lam)

    def certifier(self) -> "Bound":
        """Return the bound that certifies a policy trained on this one. Usually that is the same bound."""
        return self

    def context_slack(self, kl: Array) -> Array:
        """Return G = sqrt((KL + ln(4√n/δ))/(2n)), for each value in `kl`.

        A quantity in [0, 1] has a mean over the logged contexts that is within G of its mean over all contexts, with
        probability 1 - δ/2.
        """
        return namespace(kl).sqrt((kl + math.log(4 * math.sqrt(self.rows) / self.delta)) / (2 * self.rows))


def gaussian_kl(squared_distance: Array, log_sigma: Array, parameters: int) -> Array:
    """Return the divergence KL(N(μ, σ²I) ‖ N(m, I)) of a Gaussian posterior from its prior.

    Args:
        squared_distance: ‖μ - m‖², for each posterior.
        log_sigma: ln σ for each, as a NumPy array or a torch tensor.
        parameters: the number of entries in μ, which is K·d for a linear policy.

    Returns:
        The divergence of each posterior, in nats.

    Example:
        >>> gaussian_kl(np.array([4.0]), log_sigma=np.zeros(1), parameters=10)
        array([2.])
    """
    return (squared_distance + parameters * (namespace(log_sigma).expm1(2 * log_sigma) - 2 * log_sigma)) / 2
