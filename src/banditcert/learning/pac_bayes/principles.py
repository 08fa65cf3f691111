"""The learning principles of the paper's Appendix D.5.

Each minimises the terms of a bound, but with weights that the user chooses. So it has no certificate of its own.
"""

from dataclasses import dataclass

from banditcert.bounds.clipping import Clipped
from banditcert.bounds.exp_smoothing import Smoothed
from banditcert.core.arrays import Array
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class SmoothingPrinciple(Smoothed):
    """Minimises Rα + λ1‖μ - m‖² + λ2 V + λ3 B (equation 59), with the terms of exponential smoothing.

    σ stays at 1, so the squared distance ‖μ - m‖² from the prior's mean is twice the KL.

    Attributes:
        distance_weight: λ1.
        variance_weight: λ2.
        bias_weight: λ3.
    """

    distance_weight: float = 1e-5
    variance_weight: float = 1e-5
    bias_weight: float = 1e-5

    learns_sigma = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.alpha != "adaptive", "alpha", self.alpha, "a number")
        for name in ("distance_weight", "variance_weight", "bias_weight"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "at least 0")

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        risk, bias, moment = self.terms(means)
        return (risk + self.distance_weight * 2 * kl + self.variance_weight * moment + self.bias_weight * bias)[0]


@dataclass(frozen=True, kw_only=True)
class LondonPrinciple(Clipped):
    """Minimises Rτ + λ‖μ - m‖² (equation 58): clipped IPS, with a penalty on the distance from the prior's mean.

    Attributes:
        distance_weight: λ.
    """

    distance_weight: float = 1e-5

    default_family = "softmax"
    learns_sigma = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.distance_weight >= 0, "distance_weight", self.distance_weight, "at least 0")

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means[0] + self.distance_weight * 2 * kl
