"""Eigendecay: how fast a kernel's Mercer eigenvalues μ_j fall, and the rank that this calls for.

`amplitude` is a bound on the eigenfunctions, |φ_j| ≤ amplitude. The proxy of rank m then errs by at most
amplitude² Σ_{j>m} μ_j.
"""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import number_above, whole_number


@dataclass(frozen=True)
class PolynomialDecay:
    """μ_j ≤ scale · j^-beta, with beta > 1."""

    beta: float
    scale: float = 1.0
    amplitude: float = 1.0

    def __post_init__(self) -> None:
        for name, floor in (("beta", 1), ("scale", 0), ("amplitude", 0)):
            number_above(getattr(self, name), name, floor)

    def eigenvalues(self, count: int) -> Floats:
        return self.scale * np.arange(1.0, whole_number(count, "count") + 1) ** -self.beta

    def error(self, rank: int) -> float:
        """A bound on the error of the Mercer proxy of this rank."""
        return self.scale * self.amplitude**2 * whole_number(rank, "rank") ** (1.0 - self.beta) / (self.beta - 1)

    def rank_for(self, tolerance: float) -> int:
        """The smallest rank whose `error` is at most `tolerance`."""
        return max(1, math.ceil((self.error(1) / number_above(tolerance, "tolerance")) ** (1 / (self.beta - 1))))


@dataclass(frozen=True)
class ExponentialDecay:
    """μ_j ≤ scale · exp(-beta j), with beta > 0."""

    beta: float
    scale: float = 1.0
    amplitude: float = 1.0

    def __post_init__(self) -> None:
        for name in ("beta", "scale", "amplitude"):
            number_above(getattr(self, name), name)

    def eigenvalues(self, count: int) -> Floats:
        return self.scale * np.exp(-self.beta * np.arange(1.0, whole_number(count, "count") + 1))

    def error(self, rank: int) -> float:
        """A bound on the error of the Mercer proxy of this rank."""
        tail = math.exp(-self.beta * whole_number(rank, "rank")) / math.expm1(self.beta)
        return self.scale * self.amplitude**2 * tail

    def rank_for(self, tolerance: float) -> int:
        """The smallest rank whose `error` is at most `tolerance`."""
        return max(1, 1 + math.ceil(math.log(self.error(1) / number_above(tolerance, "tolerance")) / self.beta))
