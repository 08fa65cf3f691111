"""A PAC-Bayes bound on policies that were fixed beforehand. Each is its own prior, so its KL is 0."""

from typing import Any

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.feedback import Feedback
from banditcert.experiments.selection.trials import Answer
from banditcert.learning.methods import objective_class


def judge(
    log: Decisions, policies: Floats, delta: float, title: str, method: str, options: dict[str, Any]
) -> dict[str, Answer]:
    """The k limits share δ, so that they hold together, and so for whichever policy is picked."""
    bound = objective_class(method)(rows=len(log), delta=delta / len(policies), **options)
    assert isinstance(bound, Bound)
    bound = bound.certifier()
    logged, on_all_actions = bound.weights(Feedback.of(log))
    targets = policies[:, np.arange(len(log)), log.actions]
    sums = [targets @ weights for weights in logged] + [np.tensordot(policies, weights) for weights in on_all_actions]
    costs = bound.limit(np.array(sums) / len(log), np.zeros(len(policies)), bound.lambdas()[:, None])
    return {title: Answer((-costs).clip(0, 1), is_limit=True)}
