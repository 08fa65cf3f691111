"""Sakhi, Alquier and Chopin (2022), Proposition 3; the paper's "Sakhi et al. 2" (equation 55)."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, Floats, namespace


@dataclass(frozen=True, kw_only=True)
class Bernstein(Clipped, Bound):
    """A bound on clipped IPS that tightens as its variance falls. It needs the logger's probability of every action.

        R ≤ Rτ + G + (KL + ln(2L/δ))/(nλ) + λ g(λ/τ) Vτ

    Here Rτ = mean π_i c_i/max(p_i, τ), G is `context_slack`, g(u) = (e^u - 1 - u)/u² and
    Vτ = mean Σ_a π(a) π0(a)/max(π0(a), τ)². λ is the best of L = 100 values.

    Attributes:
        rows, delta, kl: as for `Bound`.
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).

    Raises:
        InputError: a setting is out of range.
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
