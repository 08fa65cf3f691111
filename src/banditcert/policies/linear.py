"""Policies whose scores are linear in the features."""

import math
from dataclasses import dataclass

import numpy as np

from banditcert.arrays import Floats
from banditcert.errors import InputError

# Policies that average over parameters drawn from N(mean, σ²I), to which the PAC-Bayes bounds apply.
NOISY_FAMILIES = ("gaussian", "mixed-logit")
TRAINABLE_FAMILIES = (*NOISY_FAMILIES, "softmax")
FAMILIES = (*TRAINABLE_FAMILIES, "greedy")
CHUNK_ROWS = 1024


def unit_rows(features: Floats) -> Floats:
    """x/‖x‖ for each row, in float32 unless given float64. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=np.float64))
    lengths[lengths == 0] = 1
    return features / lengths.astype(np.float64 if features.dtype == np.float64 else np.float32)[:, None]


@dataclass(frozen=True, eq=False)
class LinearPolicy:
    """Scores are s = mean·φ. With ε standard normal for each action, the families play:

    - gaussian: the largest of s + σε (the paper's equation 12);
    - mixed-logit: a draw from softmax(s + σε) (11);
    - softmax: a draw from softmax(s) (10);
    - greedy: the largest of s, with ties shared evenly.

    The first two take φ to be the features scaled to unit length, which makes σε the noise of their parameters.
    """

    family: str
    mean: Floats  # (K, d)
    sigma: float = 1.0

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise InputError(f"Unknown policy {self.family!r}; choose from {', '.join(FAMILIES)}.")
        if self.mean.ndim != 2 or not np.isfinite(self.mean).all() or not 0 < self.sigma < math.inf:
            raise InputError("A policy needs a finite mean of shape (actions, features), and a positive sigma.")

    def probabilities(self, features: Floats) -> Floats:
        """(rows, K), in float64."""
        weights = self.mean.T.astype(np.float64)
        result = np.empty((len(features), len(self.mean)))
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            result[rows] = self._chunk_probabilities(np.asarray(features[rows], np.float64), weights)
        return result

    def _chunk_probabilities(self, features: Floats, weights: Floats) -> Floats:
        scores = features @ weights
        if not np.isfinite(scores).all():
            raise InputError("A policy's features must be finite numbers.")
        if self.family in NOISY_FAMILIES:
            from banditcert.policies import exact  # numba is slow to import, and the other families do without it

            lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
            scores /= np.where(lengths > 0, lengths, 1)[:, None]
            return (exact.gaussian if self.family == "gaussian" else exact.mixed_logit)(scores, self.sigma)
        gaps = scores - scores.max(1, keepdims=True)
        odds = np.exp(gaps) if self.family == "softmax" else gaps == 0
        return odds / odds.sum(1, keepdims=True)
