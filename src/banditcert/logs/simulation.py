"""Turning a classification dataset into bandit feedback (the paper's Algorithm 1)."""

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.feedback import Feedback


def simulate_feedback(distribution: Floats, labels: Ints, rng: np.random.Generator) -> Feedback:
    """Draw one action a row from `distribution`, (n, K). Only the true label earns a reward, of 1."""
    actions = rng.multinomial(1, distribution).argmax(1)
    propensities = distribution[np.arange(len(actions)), actions]
    return Feedback(actions, -(actions == labels).astype(float), propensities, distribution)
