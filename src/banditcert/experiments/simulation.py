"""Turning a classification dataset into bandit feedback (the paper's Algorithm 1)."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.experiments.bandit_logs import simulated


def simulate_log(context_rows: Ints, distribution: Floats, labels: Ints, rng: np.random.Generator) -> Decisions:
    """Draw one action a round from `distribution`, (n, K). Only that round's label earns a reward, of 1."""
    actions = rng.multinomial(1, distribution).argmax(1)
    rewards, propensities = (actions == labels).astype(float), distribution[np.arange(len(actions)), actions]
    return simulated(
        context_rows,
        distribution.shape[1],
        actions=actions,
        rewards=rewards,
        propensities=propensities,
        distribution=distribution,
    )
