"""A bound's certificate: its formula on the whole log, with exact propensities and the exact KL."""

import math

import numpy as np

from banditcert.bounds.base import Bound, gaussian_kl
from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.checks import require
from banditcert.core.errors import DivergenceError
from banditcert.core.feedback import Feedback
from banditcert.policies.choice import NOISY_FAMILIES
from banditcert.policies.linear import CHUNK_ROWS, LinearPolicy


class Certifier:
    """Takes a log in pieces, and gives an upper limit on the policy's expected cost, true with probability 1 - δ.

    Neither the prior nor the feature map may have seen these rows.
    """

    def __init__(self, bound: Bound, policy: LinearPolicy, prior_mean: Floats) -> None:
        require(policy.family in NOISY_FAMILIES, "A PAC-Bayes certificate's policy", policy.family, "a noisy one")
        squared_distance = np.sum((policy.mean.astype(float) - prior_mean) ** 2)
        self.bound = bound.certifier()
        self.kl = gaussian_kl(squared_distance, np.log([policy.sigma]), policy.mean.size)
        self._sums: Array = 0

    def add(self, probabilities: Floats, feedback: Feedback) -> None:
        """Take in some rows of the log: their `feedback`, and the policy's (rows, K) `probabilities` in them."""
        logged, on_all_actions = self.bound.weights(feedback)
        chosen = probabilities[np.arange(len(feedback)), feedback.actions]
        self._sums += np.array([chosen @ w for w in logged] + [np.vdot(probabilities, w) for w in on_all_actions])

    @property
    def means(self) -> Floats:
        """The bound's means over the log, (terms, 1), once every row has been added."""
        return self._sums[:, None] / self.bound.rows

    def cost_limit(self) -> float:
        """Return the upper limit, in [-1, 0]. First add every row, except any whose weights are all zero."""
        bound = self.bound
        limit = float(bound.limit(self.means, self.kl, bound.lambdas()[:, None])[0])
        if math.isnan(limit):
            raise DivergenceError(f"The {type(bound).__name__} certificate is not a number.")
        return min(max(limit, -1.0), 0.0)


def certified_cost(
    bound: Bound,
    policy: LinearPolicy,
    prior_mean: Floats,
    features: Floats,
    feedback: Feedback,
    feature_rows: Ints | None = None,
) -> float:
    """Certify a policy by a bound, on a log in memory. The policy may have been trained on this log.

    Args:
        bound: one whose `rows` is the length of the log.
        policy: a gaussian or mixed-logit policy.
        prior_mean: (K, d), the mean of the prior. Neither it nor the feature map may have seen these rows.
        features: (contexts, d).
        feedback: the log's actions, costs and propensities.
        feature_rows: (rounds,), the row of `features` that each round has. By default, round i has row i.

    Returns:
        An upper limit in [-1, 0] on the policy's expected cost, true with probability 1 - δ. Change its sign for a
        lower limit on the reward.

    Raises:
        InputError: the bound is for another number of rows, the policy has no posterior, or the bound needs the
            logger's whole distribution and the feedback lacks it.
        DivergenceError: the formula gave NaN.

    Example:
        Only the second of two actions is rewarded, and the policy plays it 92% of the time:

        >>> from banditcert.bounds import Catoni
        >>> features, actions = np.ones((10_000, 1)), np.arange(10_000) % 2
        >>> feedback = Feedback(actions, -1.0 * actions, np.full(10_000, 0.5))
        >>> policy = LinearPolicy("gaussian", np.array([[-1.0], [1.0]]))
        >>> round(certified_cost(Catoni(rows=10_000), policy, np.zeros((2, 1)), features, feedback), 2)
        -0.8
    """
    require(bound.rows == len(feedback), "The bound's rows", bound.rows, f"the log's {len(feedback)}")
    certifier = Certifier(bound, policy, prior_mean)
    for start in range(0, len(feedback), CHUNK_ROWS):
        rounds = np.arange(start, min(start + CHUNK_ROWS, len(feedback)))
        if not bound.needs_distribution:  # rounds with no weight add nothing, so skip their costly propensities
            rounds = rounds[np.any(certifier.bound.weights(feedback[rounds])[0], 0)]
        contexts = features[rounds if feature_rows is None else feature_rows[rounds]]
        certifier.add(policy.probabilities(contexts), feedback[rounds])
    return certifier.cost_limit()
