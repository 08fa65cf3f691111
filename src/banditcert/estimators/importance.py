"""Inverse propensity scoring (IPS) and its corrections. Equation numbers are those of Aouali et al. (2023)."""

import numpy as np

from banditcert.core.arrays import Floats


def ips(rewards: Floats, target: Floats, logging: Floats) -> float:
    """Estimate a policy's value by inverse propensity scoring: the mean of r·w, where w = target/logging.

    It is unbiased if the logger can play whatever the target plays, but small propensities make it noisy.

    Args:
        rewards: (rows,) the logged rewards.
        target: (rows,) the judged policy's probability of each logged action.
        logging: (rows,) the logger's probability of each logged action, above 0.

    Returns:
        The estimate of the target's mean reward.

    Example:
        A uniform logger took actions 0, 1, 0, 1, and the target always takes action 1:

        >>> rewards, target, logging = np.array([0, 1, 1, 0.5]), np.array([0, 1, 0, 1]), np.full(4, 0.5)
        >>> ips(rewards, target, logging)
        0.75
    """
    return float(np.mean(rewards * target / logging))


def ips_min(rewards: Floats, target: Floats, logging: Floats, cap: float) -> float:
    """Estimate a policy's value with capped weights: the mean of r·min(w, M) (equation 6).

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        cap: M, the largest weight allowed. A lower one gives less variance and more bias.

    Returns:
        The estimate of the target's mean reward.
    """
    return float(np.mean(rewards * np.minimum(target / logging, cap)))


def ips_max(rewards: Floats, target: Floats, logging: Floats, tau: float) -> float:
    """Estimate a policy's value with clipped propensities: the mean of r·π/max(p, τ) (equation 6).

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        tau: τ in [0, 1], to which smaller propensities are raised. At 0 this is IPS.

    Returns:
        The estimate of the target's mean reward.
    """
    return ips(rewards, target, np.maximum(logging, tau))


def ips_alpha(rewards: Floats, target: Floats, logging: Floats, alpha: float) -> float:
    """Estimate a policy's value with exponentially smoothed propensities: the mean of r·π/p^α (equation 7).

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        alpha: α in [0, 1]. At 1 this is IPS; a lower one gives less variance and more bias. See `choose_alpha`.

    Returns:
        The estimate of the target's mean reward.

    Example:
        >>> ips_alpha(np.array([1.0, 0.0]), np.array([0.5, 0.5]), np.array([0.25, 0.75]), alpha=0.5)
        0.5
    """
    return ips(rewards, target, logging**alpha)


def ips_beta(rewards: Floats, target: Floats, logging: Floats, beta: float) -> float:
    """Estimate a policy's value with exponentially smoothed weights: the mean of r·w^β (equation 7).

    An action that the target never plays has no weight, even at β = 0.

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        beta: β in [0, 1]. At 1 this is IPS; a lower one draws the weights towards 1. See `choose_beta`.

    Returns:
        The estimate of the target's mean reward.
    """
    return float(np.mean(rewards * (target > 0) * (target / logging) ** beta))


def su(rewards: Floats, target: Floats, logging: Floats, shrinkage: float) -> float:
    """Estimate a policy's value with the shrunken weights of Su et al. (2020): the mean of r·λw/(λ + w²).

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        shrinkage: λ, above 0. The estimate tends to IPS as λ grows.

    Returns:
        The estimate of the target's mean reward.
    """
    weights = target / logging
    return float(np.mean(rewards * weights / (1 + weights**2 / shrinkage)))


def metelli(rewards: Floats, target: Floats, logging: Floats, mixing: float) -> float:
    """Estimate a policy's value with the corrected weights of Metelli et al. (2021): the mean of r·w/(1 - λ + λw).

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        mixing: λ in [0, 1). At 0 this is IPS; otherwise no weight exceeds 1/λ.

    Returns:
        The estimate of the target's mean reward.
    """
    weights = target / logging
    return float(np.mean(rewards * weights / (1 - mixing + mixing * weights)))


def self_normalised(rewards: Floats, target: Floats, logging: Floats) -> float:
    """Estimate a policy's value as a weighted average of the rewards: the mean of r·w/mean(w).

    It is slightly biased, but unlike IPS it stays within the range of the rewards.

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.

    Returns:
        The estimate of the target's mean reward, or 0 if no row has any weight.
    """
    weights = target / logging
    total = weights.sum()
    return float(weights @ rewards / total) if total > 0 else 0.0


def doubly_robust(rewards: Floats, target: Floats, logging: Floats, predicted: Floats, expected: Floats) -> float:
    """Estimate a policy's value by a reward model r̂, corrected by IPS: the mean of Σ_a π(a) r̂(a) + w·(r - r̂(a_i)).

    Like IPS it is unbiased, provided that the model did not see the row it predicts. A good model lowers the variance.

    Args:
        rewards, target, logging: (rows,) each, as for `ips`.
        predicted: (rows,) the model's prediction for the logged action, r̂(a_i).
        expected: (rows,) its mean prediction under the target, Σ_a π(a) r̂(a).

    Returns:
        The estimate of the target's mean reward.

    Example:
        >>> rewards, target, logging = np.array([0.0, 1.0]), np.array([0.0, 1.0]), np.full(2, 0.5)
        >>> doubly_robust(rewards, target, logging, predicted=np.array([0.25, 0.75]), expected=np.full(2, 0.75))
        1.0
    """
    return float(np.mean(expected)) + ips(rewards - predicted, target, logging)


def effective_sample_size(weights: Floats) -> float:
    """Return (Σw)²/Σw²: the number of equally weighted rows that would be as precise as these weighted ones.

    Args:
        weights: (rows,) importance weights, none of them negative.

    Returns:
        A number from 1 to the number of rows, or 0 if no row has any weight.

    Example:
        >>> effective_sample_size(np.array([2.0, 0.0, 2.0, 0.0]))
        2.0
    """
    largest = weights.max(initial=0)
    if largest == 0:
        return 0.0
    relative = weights / largest
    return float(relative.sum() ** 2 / (relative @ relative))
