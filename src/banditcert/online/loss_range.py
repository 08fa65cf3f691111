"""The range that a learner's losses are declared to lie in."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array
from banditcert.core.errors import InputError

# Sums and inner products overshoot an exact limit by a few units in the last place; that is not an error.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class LossRange:
    low: float
    high: float

    @classmethod
    def of(cls, limits: Any) -> Self:
        pair = finite_array(limits, "loss_range")
        if pair.shape != (2,) or not 0 < float(pair[1]) - float(pair[0]) < math.inf:
            raise InputError(f"loss_range must be (low, high) with low below high, not {limits!r}")
        return cls(*pair.tolist())

    @property
    def radius(self) -> float:
        return (self.high - self.low) / 2

    @property
    def middle(self) -> float:
        return self.low + self.radius

    def checked(self, loss: Any) -> float:
        if isinstance(loss, float) and self.low <= loss <= self.high:
            return loss
        values = self.checked_array(loss)
        if values.size != 1:
            raise InputError(f"the loss must be one number, that of the action played, not {values.size}")
        return values.item()

    def scaled(self, loss: Any) -> float:
        """The checked loss, with the range mapped to [-1, 1]."""
        return (self.checked(loss) - self.middle) / self.radius

    def checked_array(self, losses: Any) -> Floats:
        values = finite_array(losses, "the loss").astype(np.float64, copy=False)
        clipped = values.clip(self.low, self.high)
        outside = np.abs(values - clipped) > _ROUNDING * self.radius
        if outside.any():
            raise InputError(
                f"the loss {values[outside][0]} is outside loss_range ({self.low}, {self.high}); "
                "declare the true range when you create the learner"
            )
        return clipped
