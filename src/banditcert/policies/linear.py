"""Policies whose scores are linear in the features."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.policies.choice import NOISY_FAMILIES, ChoiceRule

CHUNK_ROWS = 1024


def unit_rows(features: Floats) -> Floats:
    """x/‖x‖ for each row, in float32 unless given float64. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=np.float64))
    lengths[lengths == 0] = 1
    return features / lengths.astype(np.float64 if features.dtype == np.float64 else np.float32)[:, None]


def linear_scores(weights: Floats, features: Floats, unit_length: bool) -> Floats:
    """(rows, K) scores for (K, d) weights. They are float64, so that a row's action does not depend on its batch."""
    features = np.asarray(features, np.float64)
    # Each action's scores then lie together in memory, which makes a row's sum or largest several times quicker.
    scores = (weights.astype(np.float64, copy=False) @ features.T).T
    if unit_length:
        lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
        scores /= np.where(lengths > 0, lengths, 1)[:, None]
    return scores


@dataclass(frozen=True, eq=False)
class LinearPolicy:
    """The paper's policies, which the trainer fits. The scores are s = mean·φ, for features φ.

    Args:
        family: gaussian, mixed-logit, softmax or greedy; see docs/methods.md. The first two scale the features to
            unit length, which makes σ the standard deviation of their parameters.
        mean: (K, d) weights, with a row for each action.
        sigma: σ, the noise of a gaussian or mixed-logit policy.

    Raises:
        InputError: the family is unknown, a weight is not finite, or sigma is not positive.

    Example:
        >>> LinearPolicy("greedy", np.eye(2)).probabilities(np.array([[0.2, 0.7]]))
        array([[0., 1.]])
    """

    family: str
    mean: Floats
    sigma: float = 1.0

    def __post_init__(self) -> None:
        ChoiceRule(self.family, self.sigma)  # which checks both
        if self.mean.ndim != 2 or not np.isfinite(self.mean).all():
            raise InputError("A policy needs a finite mean of shape (actions, features), and a positive sigma.")

    def probabilities(self, features: Floats) -> Floats:
        """Return the probability of each action in each context.

        Args:
            features: (rows, d).

        Returns:
            (rows, K) probabilities, in float64.

        Raises:
            InputError: a feature is not finite.
        """
        rule, weights = ChoiceRule(self.family, self.sigma), self.mean.astype(np.float64)
        result = np.empty((len(features), len(weights)))
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            result[rows] = rule.probabilities(linear_scores(weights, features[rows], self.family in NOISY_FAMILIES))
        return result
