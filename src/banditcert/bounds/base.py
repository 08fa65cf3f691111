"""What a bound is: weights that depend only on the log, and a formula.

Notation: n rows, K actions, costs c in [-1, 0], the logger π0 with p = π0(logged action), and the learned policy π.
A weight on the logged action gives the mean over rows of π(a_i|x_i) W[i]; one on all actions gives that of
Σ_a π(a|x_i) W[i, a]. A formula receives those `means`, (terms, fits), the logged ones first, and the KL, (fits,).

A formula runs on NumPy arrays and on torch tensors, and is differentiated by the trainer. So write it with
arithmetic and `namespace(kl)`'s exp, expm1, log and sqrt, and branch only on `held_constant` values.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from banditcert.core.arrays import Array, Floats, namespace
from banditcert.core.checks import require as require  # users' bounds import it from here
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    """Anything that the trainer can minimise."""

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
        """Weights on the logged action, each (rows,)."""

    def action_weights(self, distribution: Floats) -> list[Floats]:
        """Weights on all actions, each (rows, K). Called only if `needs_distribution`."""
        return []

    def lambdas(self) -> Floats:
        """The grid of λ, fixed before the log is seen, which formulas receive with shape (L, 1)."""
        return np.ones(1)

    @abstractmethod
    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        """What training minimises, (fits,)."""

    def tangent(self, weights: Array, chosen: Array) -> Array:
        """Unless `is_linear`: the logged weights, (..., terms), of the tangent at π(a_i|x_i) = `chosen`."""
        return weights

    def weights(self, feedback: Feedback) -> tuple[list[Floats], list[Floats]]:
        """Both kinds of weights, in float64. One that overflows is infinite, which leaves a bound true."""
        with np.errstate(over="ignore"):
            logged = self.logged_weights(feedback.costs.astype(float), feedback.propensities.astype(float))
            if not self.needs_distribution:
                return logged, []
            if feedback.distribution is None:
                raise InputError(f"{type(self).__name__} needs the logger's probability of every action.")
            return logged, self.action_weights(feedback.distribution.astype(float))

    @property
    def largest_log_sigma(self) -> float:
        # Above σ = 1, Lemma D.1 is no upper bound: it turns negative, and training would follow it there.
        return 0 if self.kl == "lemma-d1" else math.inf

    def training_kl(self, squared_distance: Array, log_sigma: Array, parameters: int) -> Array:
        if self.kl == "lemma-d1":
            return squared_distance / 2 - parameters * log_sigma
        return gaussian_kl(squared_distance, log_sigma, parameters)


@dataclass(frozen=True, kw_only=True)
class Bound(Objective):
    """An upper limit on the expected cost that holds for all posteriors at once, with probability 1 - δ."""

    @abstractmethod
    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        """Limits, (..., fits), that all hold together: the choice among them is already paid for."""

    def limit(self, means: Array, kl: Array, lam: Array) -> Array:
        return namespace(kl).amin(self.formula(means, kl, lam).reshape(-1, len(kl)), 0)

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return self.limit(means, kl, lam)

    def certifier(self) -> "Bound":
        """The bound that certifies a policy trained on this one."""
        return self

    def context_slack(self, kl: Array) -> Array:
        """G: how far a mean over the logged contexts can be from that over all contexts, at level δ/2."""
        return namespace(kl).sqrt((kl + math.log(4 * math.sqrt(self.rows) / self.delta)) / (2 * self.rows))


def gaussian_kl(squared_distance: Array, log_sigma: Array, parameters: int) -> Array:
    """KL(N(μ, σ²I) ‖ N(m, I)), from ‖μ - m‖²."""
    return (squared_distance + parameters * (namespace(log_sigma).expm1(2 * log_sigma) - 2 * log_sigma)) / 2
