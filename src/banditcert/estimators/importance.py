"""Inverse propensity scoring and its corrections. Equation numbers are those of Aouali et al. (2023).

Every argument that is an array has the shape (rows,).
"""

import numpy as np

from banditcert.core.arrays import Floats


def ips(rewards: Floats, target: Floats, logging: Floats) -> float:
    """Mean of r·w. Unbiased if the logger can play whatever the target plays."""
    return float(np.mean(rewards * target / logging))


def ips_min(rewards: Floats, target: Floats, logging: Floats, cap: float) -> float:
    """Mean of r·min(w, M), equation 6."""
    return float(np.mean(rewards * np.minimum(target / logging, cap)))


def ips_max(rewards: Floats, target: Floats, logging: Floats, tau: float) -> float:
    """Mean of r·π/max(p, τ), equation 6."""
    return ips(rewards, target, np.maximum(logging, tau))


def ips_alpha(rewards: Floats, target: Floats, logging: Floats, alpha: float) -> float:
    """Mean of r·π/p^α, equation 7."""
    return ips(rewards, target, logging**alpha)


def ips_beta(rewards: Floats, target: Floats, logging: Floats, beta: float) -> float:
    """Mean of r·w^β, equation 7. An action that the target never plays has no weight, even at β = 0."""
    return float(np.mean(rewards * (target > 0) * (target / logging) ** beta))


def su(rewards: Floats, target: Floats, logging: Floats, shrinkage: float) -> float:
    """Mean of r·λw/(λ + w²), from Su et al. (2020). It tends to IPS as λ grows."""
    weights = target / logging
    return float(np.mean(rewards * weights / (1 + weights**2 / shrinkage)))


def metelli(rewards: Floats, target: Floats, logging: Floats, mixing: float) -> float:
    """Mean of r·w/(1 - λ + λw) for λ in [0, 1), from Metelli et al. (2021). It is IPS at λ = 0."""
    weights = target / logging
    return float(np.mean(rewards * weights / (1 - mixing + mixing * weights)))


def self_normalised(rewards: Floats, target: Floats, logging: Floats) -> float:
    """Mean of r·w/mean(w), or 0 if no row has any weight."""
    weights = target / logging
    total = weights.sum()
    return float(weights @ rewards / total) if total > 0 else 0.0


def doubly_robust(rewards: Floats, target: Floats, logging: Floats, predicted: Floats, expected: Floats) -> float:
    """Mean of Σ_a π(a) r̂(a) + w·(r - r̂(a_i)). Unbiased, like IPS, if the model r̂ did not see the row it predicts.

    `predicted` is r̂ at the logged action, and `expected` its mean under the target.
    """
    return float(np.mean(expected)) + ips(rewards - predicted, target, logging)


def effective_sample_size(weights: Floats) -> float:
    """(Σw)²/Σw²: how many equally weighted rows would be as precise."""
    largest = weights.max(initial=0)
    if largest == 0:
        return 0.0
    relative = weights / largest
    return float(relative.sum() ** 2 / (relative @ relative))
