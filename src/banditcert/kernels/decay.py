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
    """A statement that a kernel's Mercer eigenvalues fall as a power: μ_j ≤ scale · j^-beta. It tells a proxy's rank.

    Attributes:
        beta: the power, above 1.
        scale: the limit on the first eigenvalue, above 0.
        amplitude: a limit on the absolute value of every eigenfunction, above 0.

    Raises:
        InputError: a setting is out of range.

    Example:
        >>> PolynomialDecay(beta=2).rank_for(0.125)
        8
    """

    beta: float
    scale: float = 1.0
    amplitude: float = 1.0

    def __post_init__(self) -> None:
        for name, floor in (("beta", 1), ("scale", 0), ("amplitude", 0)):
            number_above(getattr(self, name), name, floor)

    def eigenvalues(self, count: int) -> Floats:
        """Return the limits on the first `count` eigenvalues. Raises InputError for a count below 1."""
        return self.scale * np.arange(1.0, whole_number(count, "count") + 1) ** -self.beta

    def error(self, rank: int) -> float:
        """Return a limit on the error of the Mercer proxy of this `rank`. Raises InputError for a rank below 1."""
        return self.scale * self.amplitude**2 * whole_number(rank, "rank") ** (1.0 - self.beta) / (self.beta - 1)

    def rank_for(self, tolerance: float) -> int:
        """Return the smallest rank whose `error` is at most `tolerance`. Raises InputError unless that is positive."""
        return max(1, math.ceil((self.error(1) / number_above(tolerance, "tolerance")) ** (1 / (self.beta - 1))))


@dataclass(frozen=True)
class ExponentialDecay:
    """A statement that a kernel's Mercer eigenvalues fall as μ_j ≤ scale · exp(-beta j). It tells a proxy's rank.

    Attributes:
        beta: the rate, above 0.
        scale: the constant factor, above 0.
        amplitude: a limit on the absolute value of every eigenfunction, above 0.

    Raises:
        InputError: a setting is out of range.

    Example:
        >>> ExponentialDecay(beta=1).rank_for(0.01)
        5
    """

    beta: float
    scale: float = 1.0
    amplitude: float = 1.0

    def __post_init__(self) -> None:
        for name in ("beta", "scale", "amplitude"):
            number_above(getattr(self, name), name)

    def eigenvalues(self, count: int) -> Floats:
        """Return the limits on the first `count` eigenvalues. Raises InputError for a count below 1."""
        return self.scale * np.exp(-self.beta * np.arange(1.0, whole_number(count, "count") + 1))

    def error(self, rank: int) -> float:
        """Return a limit on the error of the Mercer proxy of this `rank`. Raises InputError for a rank below 1."""
        tail = math.exp(-self.beta * whole_number(rank, "rank")) / math.expm1(self.beta)
        return self.scale * self.amplitude**2 * tail

    def rank_for(self, tolerance: float) -> int:
        """Return the smallest rank whose `error` is at most `tolerance`. Raises InputError unless that is positive."""
        return max(1, 1 + math.ceil(math.log(self.error(1) / number_above(tolerance, "tolerance")) / self.beta))
