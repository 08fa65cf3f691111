"""London and Sandler (2019), Theorem 1; equation 51 of the paper."""

import math
from dataclasses import dataclass
from typing import Literal

from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.arrays import Array, held_constant, namespace
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class London(Clipped, Bound):
    """London and Sandler's bound on clipped IPS. It needs only the propensities of the logged actions.

        R ≤ Rτ + sqrt(2(Rτ + 1/τ)u) + 2u

    Here Rτ = mean π_i c_i/max(p_i, τ) and u = (KL + ln(n/δ))/(τ(n - 1)).

    Attributes:
        rows, delta, kl: as for `Bound`.
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).
        london_complexity: the u that training uses. `printed` is the one above, and `released` is that of the
            authors' code, (KL + ln(2√n/δ))/(τn). The certificate always uses the printed one.

    Raises:
        InputError: a setting is out of range.
    """

    london_complexity: Literal["released", "printed"] = "printed"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice = self.london_complexity
        require(choice in ("released", "printed"), "london_complexity", choice, "released or printed")

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        return self._limit(means[0], (kl + math.log(self.rows / self.delta)) / (self.clip * (self.rows - 1)))

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        if self.london_complexity == "printed":
            return self.formula(means, kl, lam)
        return self._limit(means[0], (kl + math.log(2 * math.sqrt(self.rows) / self.delta)) / (self.clip * self.rows))

    def _limit(self, risk: Array, complexity: Array) -> Array:
        xp, shortfall = namespace(risk), risk + 1 / self.clip
        # Rounding can take a perfect batch to zero or below, where the root has no slope.
        shortfall = xp.where(held_constant(shortfall) > 1e-12, shortfall, 1e-12)
        return risk + xp.sqrt(2 * shortfall * complexity) + 2 * complexity
