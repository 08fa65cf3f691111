"""The search among linear and kernel models, for a log that is already in arrays."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.feedback import Feedback
from banditcert.learning.auto.search import AutoFit, search


def fit_auto(
    features: Floats,
    feedback: Feedback,
    action_count: int,
    seed: int = 0,
    groups: Ints | None = None,
    quick: bool = False,
) -> AutoFit:
    """Find the best linear or kernel policy for these rows, with no certificate. Most programs want `learn`.

    Args:
        features: (n, d) numbers.
        feedback: the actions, costs and propensities of those rows.
        action_count: K.
        seed: decides the folds and the kernel's landmarks.
        groups: (n,) the user behind each row, where users repeat.
        quick: leave out the kernel, the doubly robust objective and all folds but one.

    Returns:
        The policy, with every candidate that was tried.
    """
    decisions = Decisions(
        rows=np.arange(len(feedback)),
        features=features,
        action_count=action_count,
        actions=feedback.actions,
        propensities=feedback.propensities,
        rewards=-feedback.costs,
        users=groups,
    )
    return search(decisions, seed, quick)
