"""Samples of the training rows, which are `Decisions` with `counts`, and the plain statistics of one."""

import math
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions

# Each action starts with this many imaginary rows, which earn the overall mean.
_PRIOR_ROWS = 2


def draw(decisions: Decisions, rows: Ints, most: int, rng: np.random.Generator) -> Decisions:
    """At most `most` of `rows`. Where rewards are rare, they are what a log knows, so the other rows go first."""
    counts = np.ones(len(rows), np.float32)
    if len(rows) > (most := max(most, 2)):
        is_rewarded = decisions.rewards[rows] > 0
        rare, common = sorted((np.flatnonzero(is_rewarded), np.flatnonzero(~is_rewarded)), key=len)
        counts[:], rare_size = 0, min(len(rare), most // 2)
        for stratum, size in ((rare, rare_size), (common, most - rare_size)):
            counts[rng.choice(stratum, size, replace=False)] = len(stratum) / max(size, 1)
        rows, counts = rows[counts > 0], counts[counts > 0]
    sample, counts = decisions[rows], counts / counts.min()
    if decisions.counts is not None:
        counts *= _as_independent_rows(decisions.counts, decisions.rewards)[rows]
    return replace(sample, rewards=sample.rewards.astype(np.float32), counts=counts)


def _as_independent_rows(weights: Floats, rewards: Floats) -> Floats:
    """Sampling weights, scaled to add up to as many plain rows as would tell the mean reward equally well."""
    squares = weights * (rewards - np.average(rewards, weights=weights)) ** 2 if np.ptp(rewards) else weights
    return weights / np.average(weights, weights=squares)


def counts_of(sample: Decisions) -> Floats:
    assert sample.counts is not None
    return sample.counts


def mean(sample: Decisions, values: Floats) -> float:
    """Of a value for each row, over the rows that the sample stands for."""
    return float(np.average(values.astype(np.float64), weights=sample.counts))


def mean_reward(sample: Decisions) -> float:
    """It is kept away from 0 and 1, so that it has a logit."""
    return min(max(mean(sample, sample.rewards), 1e-6), 1 - 1e-6)


def reward_variance(sample: Decisions) -> float:
    return mean(sample, (sample.rewards - mean_reward(sample)) ** 2)


def evidence(sample: Decisions) -> Floats:
    """Each row's weight in a cross-entropy. A continuous reward is less noisy than a coin, so counts for more."""
    chance = mean_reward(sample)
    return counts_of(sample) * np.float32((chance * (1 - chance) + 1e-9) / (reward_variance(sample) + 1e-9))


def weight_cap(sample: Decisions) -> float:
    """Capping weights at √n keeps the variance in check, at a bias that vanishes (Ionides, 2008)."""
    return max(math.sqrt(counts_of(sample).sum()), 2 * sample.action_count)


def capped_weights(sample: Decisions) -> Floats:
    return 1 / np.maximum(sample.propensities, 1 / weight_cap(sample))


def action_means(sample: Decisions, weights: Floats | float = 1.0, caution: float = 0.0) -> Floats:
    """Each action's mean reward under these weights, less `caution` standard errors.

    With importance weights, that is what always playing the action would earn, by self-normalised IPS.
    """

    def by_action(values: Floats | float) -> Floats:
        return np.bincount(sample.actions, counts_of(sample) * values, sample.action_count).astype(np.float64)

    total = np.maximum(by_action(weights), 1e-9)
    rows = total**2 / np.maximum(by_action(weights**2), 1e-9)
    means = by_action(weights * sample.rewards) / total
    shrunk = (rows * means + _PRIOR_ROWS * mean_reward(sample)) / (rows + _PRIOR_ROWS)
    return shrunk - caution * np.sqrt(reward_variance(sample) / (rows + _PRIOR_ROWS))
