"""Sakhi, Alquier and Chopin (2022), Proposition 3; the paper's "Sakhi et al. 2" (equation 55)."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, Floats, namespace
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class Bernstein(Clipped, Bound):
    """A bound on clipped IPS that tightens as its variance falls. It needs the logger's probability of every action.

        R ≤ Rτ + G + (KL + ln(2L/δ))/(nλ) + λ l g(λb) Vτ

    Here Rτ = mean[π_i (c_i - ξ)/max(p_i, τ) + ξ Σ_a π(a) min(π0(a)/τ, 1)], G is `context_slack`,
    g(u) = (e^u - 1 - u)/u² and Vτ = mean Σ_a π(a) π0(a)/max(π0(a), τ)². The control variate ξ leaves the expectation
    of Rτ as it is, and sets l = max(ξ², (1 + ξ)²) and b = (1 + ξ)/τ - ξ. λ is the best of L = 100 values.

    Attributes:
        rows, delta, kl: as for `Bound`.
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).
        xi: ξ in [-1, 0], chosen without this log. The paper has 0. At -0.5, l is a quarter as large.

    Raises:
        InputError: a setting is out of range.
    """

    xi: float = 0.0

    needs_distribution = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(-1 <= self.xi <= 0, "xi", self.xi, "from -1 to 0")

    @property
    def largest_square(self) -> float:
        """l, the most that (c - ξ)² can be."""
        return max(self.xi**2, (1 + self.xi) ** 2)

    @property
    def largest_shortfall(self) -> float:
        """b, the most by which a row's term of Rτ can fall below its expectation."""
        return (1 + self.xi) / self.clip - self.xi

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return super().logged_weights(costs - self.xi, propensities)

    def action_weights(self, distribution: Floats) -> list[Floats]:
        clipped = np.maximum(distribution, self.clip)
        variance = distribution / clipped**2
        return [variance, self.xi * distribution / clipped] if self.xi else [variance]

    def lambdas(self) -> Floats:
        smallest = math.sqrt(2 * self.clip * math.log(1 / self.delta) / (5 * self.rows * self.largest_square))
        largest = 2 / self.largest_shortfall
        return np.linspace(min(smallest, largest), largest, 100)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        risk, variance = means[0] + means[2] if self.xi else means[0], means[1]
        u = lam * self.largest_shortfall
        g = (namespace(kl).expm1(u) - u) / u**2
        complexity = (kl + math.log(2 * len(lam) / self.delta)) / self.rows
        return risk + self.context_slack(kl) + complexity * (1 / lam) + lam * g * self.largest_square * variance
