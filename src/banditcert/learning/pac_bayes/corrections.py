"""Minimising mean c_i f(w_i), where f corrects the importance weight w = π_i/p_i (the paper's Appendix D.6)."""

import math
from abc import abstractmethod
from dataclasses import dataclass

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Array, Floats, namespace
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class Correction(Objective):
    """An objective with corrected importance weights. It has no certificate of its own.

    It is not linear in π, so each training step follows its tangent at the current policy.

    Attributes:
        strength: the correction's λ. Each correction has a default that depends on the number of rows, n.
    """

    strength: float | None = None

    default_family = "softmax"
    learns_sigma = False
    is_linear = False

    @abstractmethod
    def slope(self, importance: Array) -> Array:
        """Return the derivative f'(w) at each of the `importance` weights."""

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        # The second carries 1/p to `tangent`. It is zero where the cost is, so that the trainer skips the row.
        return [costs / propensities, (costs != 0) / propensities]

    def tangent(self, weights: Array, chosen: Array) -> Array:
        tangent = weights[..., 0] * self.slope(chosen * weights[..., 1])
        return namespace(chosen).stack([tangent, 0 * tangent], -1)

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means[0]


class Su(Correction):
    """The correction f(w) = λw/(λ + w²), of Su, Dimakopoulou, Krishnamurthy and Dudík (2020).

    The strength λ is positive, and defaults to √n. A smaller one shrinks large weights more.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.strength is None or self.strength > 0, "strength", self.strength, "above 0")

    def slope(self, importance: Array) -> Array:
        lam = math.sqrt(self.rows) if self.strength is None else self.strength
        share = lam / (lam + importance**2)
        return share * (2 * share - 1)


class Metelli(Correction):
    """The correction f(w) = w/(1 - λ + λw), of Metelli, Russo and Restelli (2021).

    The strength λ is from 0 to below 1, and defaults to 1/√n. A larger one shrinks large weights more.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.strength is None or 0 <= self.strength < 1, "strength", self.strength, "from 0 to below 1")

    def slope(self, importance: Array) -> Array:
        lam = 1 / math.sqrt(self.rows) if self.strength is None else self.strength
        return (1 - lam) / (1 - lam + lam * importance) ** 2
