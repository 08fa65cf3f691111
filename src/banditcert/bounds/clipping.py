"""What the objectives built on hard clipping share."""

from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class Clipped(Objective):
    """A base for objectives whose first mean is IPS with clipped propensities: Rτ = mean π_i c_i / max(p_i, τ).

    It supplies `logged_weights`. A new bound inherits from this and `Bound`, and reads Rτ as `means[0]`.

    Attributes:
        rows, delta, kl: as for `Objective`.
        tau: τ in (0, 1], to which smaller propensities are raised. By default it is n^(-1/4).

    Raises:
        InputError: a setting is out of range.
    """

    tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.clip <= 1, "tau", self.tau, "above 0 and at most 1")

    @property
    def clip(self) -> float:
        """The τ in use: `tau`, or its default."""
        return self.rows**-0.25 if self.tau is None else self.tau

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / np.maximum(propensities, self.clip)]
