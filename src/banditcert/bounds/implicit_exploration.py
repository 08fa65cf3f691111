"""Implicit exploration, with the bound of Sakhi, Aouali, Alquier and Chopin (NeurIPS 2024)."""

from dataclasses import dataclass

from banditcert.bounds.pessimism import Pessimistic
from banditcert.core.arrays import Array, Floats


@dataclass(frozen=True, kw_only=True)
class ImplicitExploration(Pessimistic):
    """A bound on IPS with λ/2 added to each propensity. It needs only the propensities of the logged actions.

        R ≤ mean[π_i c_i/(p_i + λ/2)] + u

    Here u = (KL + ln(L/δ))/(nλ), and λ is the best of L = 24 values.

    Attributes:
        rows, delta, kl: as for `Bound`.

    Raises:
        InputError: a setting is out of range.
    """

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / (propensities + lam / 2) for lam in self.lambdas()]

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        return means + self.complexity(kl, lam)
