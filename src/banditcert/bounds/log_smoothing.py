"""Logarithmic smoothing (Sakhi, Aouali, Alquier and Chopin, NeurIPS 2024)."""

from dataclasses import dataclass

import numpy as np

from banditcert.bounds.pessimism import Pessimistic
from banditcert.core.arrays import Array, Floats, namespace


@dataclass(frozen=True, kw_only=True)
class LogSmoothing(Pessimistic):
    """A bound on IPS with logarithmically damped weights. It needs only the propensities of the logged actions.

        R ≤ (1 - exp(-λ(S + u)))/λ

    Here S = -mean[π_i ln(1 - λc_i/p_i)]/λ and u = (KL + ln(L/δ))/(nλ). λ is the best of L = 24 values.

    Attributes:
        rows, delta, kl: as for `Bound`.

    Raises:
        InputError: a setting is out of range.
    """

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        # A difference of logarithms, because c/p can overflow, and an infinite weight would make the bound false.
        log_propensities = np.log(propensities)
        return [(log_propensities - np.log(propensities - lam * costs)) / lam for lam in self.lambdas()]

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        return (1 - namespace(kl).exp(-lam * (means + self.complexity(kl, lam)))) * (1 / lam)
