"""Sakhi, Alquier and Chopin (2022), Proposition 3; the paper's "Sakhi et al. 2" (equation 55)."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, Floats, namespace


@dataclass(frozen=True, kw_only=True)
class Bernstein(Clipped, Bound):
    """R ≤ Rτ + G + (KL + ln(2L/δ))/(nλ) + λ g(λ/τ) Vτ.

    Here g(u) = (e^u - 1 - u)/u² and Vτ = mean Σ_a π(a) π0(a)/max(π0(a), τ)².
    """

    needs_distribution = True

    def action_weights(self, distribution: Floats) -> list[Floats]:
        return [distribution / np.maximum(distribution, self.clip) ** 2]

    def lambdas(self) -> Floats:
        smallest = math.sqrt(2 * self.clip * math.log(1 / self.delta) / (5 * self.rows))
        return np.linspace(min(smallest, 2 * self.clip), 2 * self.clip, 100)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        risk, variance = means
        u = lam / self.clip
        g = (namespace(kl).expm1(u) - u) / u**2
        complexity = (kl + math.log(2 * len(lam) / self.delta)) / self.rows
        return risk + self.context_slack(kl) + complexity * (1 / lam) + lam * g * variance
