"""Exponential smoothing: Theorem 4.1 of Aouali, Brunel, Rohde and Korba (ICML 2023), and its extensions."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from banditcert.bounds.base import Bound, Objective
from banditcert.core.arrays import Array, Floats, held_constant, namespace
from banditcert.core.checks import require

ADAPTIVE_ALPHAS = tuple(step / 20 for step in range(1, 21))


@dataclass(frozen=True, kw_only=True)
class Smoothed(Objective):
    """The terms of exponential smoothing, for each α in `alphas`.

    Rα = mean π_i c_i/p_i^α        B = 1 - mean Σ_a π(a) π0(a)^(1-α)
    V = mean[Σ_a π(a) π0(a)^(1-2α) + π_i c_i²/p_i^(2α)]
    """

    alpha: float | Literal["adaptive"] | None = None  # 1 - n^(-1/4) if not given

    needs_distribution = True

    def __post_init__(self) -> None:
        super().__post_init__()
        in_range = isinstance(self.alpha, int | float) and 0 <= self.alpha <= 1
        require(in_range or self.alpha in (None, "adaptive"), "alpha", self.alpha, "from 0 to 1, or adaptive")

    @property
    def alphas(self) -> tuple[float, ...]:
        """The values of α to choose from: twenty if `alpha` is adaptive, and otherwise one."""
        if self.alpha == "adaptive":
            return ADAPTIVE_ALPHAS
        return (1 - self.rows**-0.25 if self.alpha is None else self.alpha,)

    @property
    def moment_alphas(self) -> tuple[float, ...]:
        """For each of `alphas`, the exponent at which the second moment V is computed."""
        return self.alphas

    def logged_weights(self, costs: Floats, propensities: Floats) -> list[Floats]:
        risks = [costs / propensities**alpha for alpha in self.alphas]
        return risks + [(costs / propensities**alpha) ** 2 for alpha in self.moment_alphas]

    def action_weights(self, distribution: Floats) -> list[Floats]:
        possible = distribution > 0
        logarithm = np.log(np.where(possible, distribution, 1))
        powers = [1 - alpha for alpha in self.alphas] + [1 - 2 * alpha for alpha in self.moment_alphas]
        return [np.exp(power * logarithm) * possible for power in powers]

    def terms(self, means: Array) -> tuple[Array, Array, Array]:
        """Turn `means`, (terms, fits), into the estimate Rα, the bias B and the moment V, each (alphas, fits)."""
        risk, logged_moment, support, expected_moment = means.reshape(4, -1, means.shape[1])
        return risk, 1 - support, logged_moment + expected_moment


@dataclass(frozen=True, kw_only=True)
class ExpSmoothing(Smoothed, Bound):
    """The paper's bound, on IPS with propensities raised to a power α. It needs the logger's whole distribution.

    For λ and α that are fixed beforehand,

        |R - Rα| ≤ G + B + k/λ + λV/2

    Here Rα = mean π_i c_i/p_i^α, G is `context_slack` and k = (KL + ln(4/δ))/n. The bias term is
    B = 1 - mean Σ_a π(a) π0(a)^(1-α), and the second moment is V = mean[Σ_a π(a) π0(a)^(1-2α) + π_i c_i²/p_i^(2α)].

    Training takes λ from each batch, which the theorem does not allow. So the certificate uses a slightly wider form,
    which stays true when λ and α are chosen from the data.

    Attributes:
        rows, delta, kl: as for `Bound`.
        alpha: α in [0, 1], or `adaptive` to choose it from twenty values (equation 14). By default it is 1 - n^(-1/4).
        lambda_rule: training's λ. `printed` is the minimiser sqrt(2k/V); `released` is the authors' code's 2·sqrt(kV).
        certificate: the wider form. `grid` is a union bound over 100 values of λ, `any-lambda` is Proposition C.2,
            and `any-alpha` is Proposition C.3.

    Raises:
        InputError: a setting is out of range.

    Example:
        >>> ExpSmoothing(rows=10_000).alphas
        (0.9,)
    """

    lambda_rule: Literal["released", "printed"] = "printed"
    certificate: Literal["grid", "any-lambda", "any-alpha"] = "grid"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.lambda_rule in ("released", "printed"), "lambda_rule", self.lambda_rule, "released or printed")
        require(self.certificate in CERTIFIERS, "certificate", self.certificate, " or ".join(CERTIFIERS))
        require(self.certificate != "any-alpha" or self.alpha != 0, "alpha", self.alpha, "above 0 for any-alpha")

    def lambdas(self) -> Floats:
        return np.geomspace(0.01 / math.sqrt(self.rows), 10, 100)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        risk, bias, moment = self.terms(means)
        k = (kl + math.log(4 * len(lam) * len(self.alphas) / self.delta)) / self.rows
        return risk + self.context_slack(kl) + bias + k / lam[..., None] + lam[..., None] * moment / 2

    def loss(self, means: Array, kl: Array, lam: Array) -> Array:
        xp, (risk, bias, moment) = namespace(kl), self.terms(means)
        k = (kl + math.log(4 / self.delta)) / self.rows
        # V is zero on a batch where the policy has left the logger's support.
        held_k, held_moment = held_constant(k), held_constant(moment) + 1e-30
        lam = xp.sqrt(2 * held_k / held_moment) if self.lambda_rule == "printed" else 2 * xp.sqrt(held_k * held_moment)
        losses = risk + self.context_slack(kl) + bias + k / lam + lam * moment / 2
        if len(losses) == 1:
            return losses[0]
        trade_off = held_constant(bias) + xp.sqrt(2 * held_k * held_moment)  # equation 14
        # Each fit trains on the α with the best trade-off, or on the mean of those that tie.
        best = trade_off == xp.amin(trade_off, 0)
        return (losses * best).sum(0) / best.sum(0)

    def certifier(self) -> Bound:
        return CERTIFIERS[self.certificate](**asdict(self))


class AnyLambda(ExpSmoothing):
    """Proposition C.2, which holds for every λ in (0, 1) at once."""

    def lambdas(self) -> Floats:
        return np.geomspace(0.01 / math.sqrt(self.rows), 1, 1000, endpoint=False)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        (risk, bias, moment), lam = self.terms(means), lam[..., None]
        widened_kl = kl + namespace(kl).log(2 / lam)  # the KL, plus the price of choosing λ freely
        k = 2 * (widened_kl + math.log(4 * len(self.alphas) / self.delta)) / self.rows
        return risk + self.context_slack(widened_kl) + bias + k / lam + lam * moment / 2


class AnyAlpha(ExpSmoothing):
    """Proposition C.3, which is one-sided and holds for every α in (0, 1] at once."""

    @property
    def moment_alphas(self) -> tuple[float, ...]:
        # The statement takes V at α, but the proof moves to a power of 1/2 that lies between α and min(2α, 1).
        return tuple(min(2 * alpha, 1) for alpha in self.alphas)

    def formula(self, means: Array, kl: Array, lam: Array) -> Array:
        (risk, bias, moment), lam = self.terms(means), lam[..., None]
        widened_kl = namespace(kl).stack([kl + math.log(2 / alpha) for alpha in self.alphas])
        k = (widened_kl + math.log(4 * len(lam) / self.delta)) / self.rows
        return risk + self.context_slack(widened_kl) + bias + k / lam + lam * moment / 2


CERTIFIERS: dict[str, type[ExpSmoothing]] = {"grid": ExpSmoothing, "any-lambda": AnyLambda, "any-alpha": AnyAlpha}
