"""What the objectives built on hard clipping share."""

from dataclasses import dataclass

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class Clipped(Objective):
    """Its first mean is IPS-max: Rτ = mean π_i c_i / max(p_i, τ)."""

    tau: float | None = None  # n^(-1/4) if not given

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.clip <= 1, "tau", self.tau, "above 0 and at most 1")

    @property
    def clip(self) -> float:
        return self.rows**-0.25 if self.tau is None else self.tau

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        return [costs / np.maximum(propensities, self.clip)]
