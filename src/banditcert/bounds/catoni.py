"""Sakhi, Alquier and Chopin (2022), Proposition 1; the paper's "Sakhi et al. 1" (Proposition D.3)."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, Floats, namespace


@dataclass(frozen=True, kw_only=True)
class Catoni(Clipped, Bound):
    """A bound of Catoni's form on clipped IPS. It needs only the propensities of the logged actions.

        R ≤ [1 - exp(-τλRτ - (KL + ln(2√n/δ))/n)] / (τ(e^λ - 1))

    Here Rτ = mean π_i c_i/max(p_i, τ). It holds for every λ > 0 at once, so choosing λ from a grid does not loosen it.

    Attributes:
        rows, delta, kl: as for `Bound`.
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).

    Raises:
        InputError: a setting is out of range.

    Example:
        >>> Catoni(rows=10_000).clip
        0.1
    """

    def lambdas(self) -> Floats:
        return np.geomspace(0.5 / math.sqrt(self.rows), 12, 128)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        xp = namespace(kl)
        complexity = (kl + math.log(2 * math.sqrt(self.rows) / self.delta)) / self.rows
        return (1 - xp.exp(-self.clip * lam * means[0] - complexity)) * (1 / (self.clip * xp.expm1(lam)))
