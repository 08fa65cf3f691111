"""A bound's certificate: its formula on the whole log, with exact propensities and the exact KL."""

import math

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.bounds.base import Bound, gaussian_kl, require
from banditcert.errors import DivergenceError
from banditcert.feedback import Feedback
from banditcert.policies.linear import CHUNK_ROWS, NOISY_FAMILIES, LinearPolicy


def certified_cost(
    bound: Bound,
    policy: LinearPolicy,
    prior_mean: Floats,
    features: Floats,
    feedback: Feedback,
    feature_rows: Ints | None = None,
) -> float:
    """An upper limit, in [-1, 0], on the policy's expected cost, true with probability 1 - δ.

    Neither the prior nor the feature map may have seen these rows. Round i has features[feature_rows[i]].
    """
    require(policy.family in NOISY_FAMILIES, "A PAC-Bayes certificate's policy", policy.family, "a noisy one")
    require(bound.rows == len(feedback), "The bound's rows", bound.rows, f"the log's {len(feedback)}")
    bound, sums = bound.certifier(), []
    for start in range(0, len(feedback), CHUNK_ROWS):
        rounds = np.arange(start, min(start + CHUNK_ROWS, len(feedback)))
        logged, on_all_actions = bound.weights(feedback[rounds])
        needed = np.any(logged, 0) | bound.needs_distribution
        rounds = rounds[needed]
        propensities = policy.probabilities(features[rounds if feature_rows is None else feature_rows[rounds]])
        chosen = propensities[np.arange(len(rounds)), feedback.actions[rounds]]
        sums.append([chosen @ w[needed] for w in logged] + [np.vdot(propensities, w) for w in on_all_actions])
    squared_distance = np.sum((policy.mean.astype(float) - prior_mean) ** 2)
    kl = gaussian_kl(squared_distance, np.log([policy.sigma]), policy.mean.size)
    limit = float(bound.limit(np.sum(sums, 0)[:, None] / bound.rows, kl, bound.lambdas()[:, None])[0])
    if math.isnan(limit):
        raise DivergenceError(f"The {type(bound).__name__} certificate is not a number.")
    return min(max(limit, -1.0), 0.0)
