"""What the two bounds of Sakhi, Aouali, Alquier and Chopin (NeurIPS 2024) share."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.core.arrays import Array, Floats


@dataclass(frozen=True, kw_only=True)
class Pessimistic(Bound):
    """A bound whose estimator itself depends on λ, so that there is one mean for each λ of the grid."""

    def lambdas(self) -> Floats:
        return np.geomspace(0.25 / math.sqrt(self.rows), 1, 24)

    def complexity(self, kl: Array, lam: Array) -> Array:
        """Return u = (KL + ln(L/δ))/(nλ), of shape (L, fits), for `kl` of shape (fits,) and the grid `lam`, (L, 1)."""
        return (kl + math.log(len(lam) / self.delta)) * (1 / (self.rows * lam))
