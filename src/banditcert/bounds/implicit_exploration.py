"""Implicit exploration, with the bound of Sakhi, Aouali, Alquier and Chopin (NeurIPS 2024)."""

from dataclasses import dataclass

from banditcert.bounds.pessimism import Pessimistic
from banditcert.core.arrays import Array, Floats


@dataclass(frozen=True, kw_only=True)
class ImplicitExploration(Pessimistic):
    """R ≤ mean[π_i c_i/(p_i + λ/2)] + u."""

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / (propensities + lam / 2) for lam in self.lambdas()]

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        return means + self.complexity(kl, lam)
