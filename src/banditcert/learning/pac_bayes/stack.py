"""Fits that share their features, laid out so that they can share the matrix products too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats
from banditcert.core.feedback import Feedback
from banditcert.learning.pac_bayes.batches import Block

# Adam's constants, as in torch.
BETAS, EPSILON = (0.9, 0.999), 1e-8
# A large learning rate can drive σ towards 0. The policy is greedy long before this, and float32 still copes.
SMALLEST_LOG_SIGMA = -30.0
# Keeps float32 sums finite. Certificates use the weights as they are.
LARGEST_WEIGHT = 1e18
CHUNK_CELLS = 2**16


@dataclass(frozen=True)
class Fit:
    """One policy for `train` to learn: the log that it learns from, and its prior.

    Attributes:
        feedback: the log's actions, costs and propensities.
        prior_mean: (K, d), the mean m of the prior N(m, I). Training starts from it, with σ = 1. A certificate holds
            only if it was chosen without this log.
    """

    feedback: Feedback
    prior_mean: Floats


class Stack:
    """The priors, actions and weights of several fits, as the arrays that an `Engine` trains on."""

    def __init__(self, fits: Sequence[Fit], objective: Objective) -> None:
        self.prior_means = np.array([fit.prior_mean for fit in fits], np.float32, order="C")  # (fits, K, d)
        rows, actions = len(fits[0].feedback), len(fits[0].prior_mean)
        logged_terms, action_terms = term_counts(objective, fits[0].feedback)
        self.actions = np.stack([fit.feedback.actions for fit in fits], 1).astype(np.int64)  # (rows, fits)
        self.logged_weights = np.empty((rows, len(fits), logged_terms), np.float32)
        self.action_weights = np.empty((rows, len(fits), action_terms, actions), np.float32)
        chunk_rows = max(1, CHUNK_CELLS // actions)
        for index, fit in enumerate(fits):
            for start in range(0, rows, chunk_rows):
                chunk = slice(start, start + chunk_rows)
                kinds = objective.weights(fit.feedback[chunk])
                for table, terms in zip((self.logged_weights, self.action_weights), kinds, strict=True):
                    for term, weights in enumerate(terms):
                        table[chunk, index, term] = weights.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)

    @staticmethod
    def bytes_per_fit(fit: Fit, objective: Objective) -> int:
        logged_terms, action_terms = term_counts(objective, fit.feedback)
        weights = len(fit.feedback) * (2 + logged_terms + action_terms * len(fit.prior_mean))
        return 4 * (weights + 5 * fit.prior_mean.size)  # prior, mean, gradient and Adam's two moments


def term_counts(objective: Objective, feedback: Feedback) -> tuple[int, int]:
    """How many arrays of weights it has on the logged action, and on all actions."""
    logged, on_all = objective.weights(feedback[:1])
    return len(logged), len(on_all)


class Engine(Protocol):
    """Holds a stack's parameters on some device, and takes Adam's steps on them."""

    def run(self, block: Block) -> None:
        """Take a step on each of its batches."""

    def parameters(self) -> tuple[Floats, Floats]:
        """μ, (fits, K, d), and ln σ, (fits,)."""
