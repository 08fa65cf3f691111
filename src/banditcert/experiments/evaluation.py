"""Each trained policy's test reward and certificate."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.bounds.base import Bound
from banditcert.bounds.certify import certified_cost
from banditcert.experiments.arms import Arm
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.features import Features
from banditcert.experiments.fits import Trained, importance_weights
from banditcert.feedback import Feedback
from banditcert.policies.linear import NOISY_FAMILIES, LinearPolicy


def reward_on_test_set(policy: LinearPolicy, data: Features) -> float:
    """The test mean of π(label|x) (the paper's Algorithm 2)."""
    return float(policy.probabilities(data.x_test)[np.arange(len(data.y_test)), data.y_test].mean())


def evaluate_arm(
    arm: Arm, fits: list[Trained], data: Features, logger: Floats, etas: Sequence[float], logs: Sequence[str]
) -> Iterator[dict[str, Any]]:
    for index, eta in enumerate(etas):
        rows, feedback = load_log(logs[index], arm.objective_class.needs_distribution)
        prior = eta * logger
        logging_reward = reward_on_test_set(LinearPolicy("softmax", prior), data)
        for fit in fits:
            if fit.log == index:
                options = arm.variants[fit.variant]
                yield {
                    "eta": eta,
                    "logging_reward": logging_reward,
                    "reward": reward_on_test_set(fit.policy, data),
                    "certified_reward": _certified_reward(
                        arm, options, fit.policy, prior, data.x_train, rows, feedback
                    ),
                    "sigma": fit.policy.sigma if arm.family in NOISY_FAMILIES else None,
                    "options": options,
                }


def _certified_reward(
    arm: Arm,
    options: dict[str, Any],
    policy: LinearPolicy,
    prior: Floats,
    features: Floats,
    rows: Ints,
    feedback: Feedback,
) -> float | None:
    if arm.held_out:
        rounds = slice(arm.training_rows(len(rows)), None)
        return _betting_limit(policy, features[rows[rounds]], feedback[rounds], options["delta"])
    objective = arm.objective_class(rows=len(rows), **options)
    if isinstance(objective, Bound) and policy.family in NOISY_FAMILIES:
        return abs(certified_cost(objective, policy, prior, features, feedback, rows))
    return None


def _betting_limit(policy: LinearPolicy, features: Floats, feedback: Feedback, delta: float) -> float:
    from banditcert.bounds.betting import lower_limit  # SciPy is slow to import, and most arms do without it

    return min(lower_limit(-feedback.costs * importance_weights(policy, features, feedback), delta), 1)
