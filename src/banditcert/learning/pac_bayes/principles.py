"""The learning principles of the paper's Appendix D.5: a bound's terms under free weights, with no certificate."""

from dataclasses import dataclass

from banditcert.bounds.clipping import Clipped
from banditcert.bounds.exp_smoothing import Smoothed
from banditcert.core.arrays import Array
from banditcert.core.checks import require


@dataclass(frozen=True, kw_only=True)
class SmoothingPrinciple(Smoothed):
    """Rα + λ1‖μ - m‖² + λ2 V + λ3 B, with σ = 1, so that ‖μ - m‖² is twice the KL (equation 59)."""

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
    """Rτ + λ‖μ - m‖² (equation 58)."""

    distance_weight: float = 1e-5

    default_family = "softmax"
    learns_sigma = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.distance_weight >= 0, "distance_weight", self.distance_weight, "at least 0")

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        return means[0] + self.distance_weight * 2 * kl
