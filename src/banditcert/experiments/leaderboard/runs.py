"""Running one entry on one of the workflow's simulated logs."""

from collections.abc import Callable

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.leaderboard.problem import Outcome, Problem
from banditcert.policies.linear import LinearPolicy


def run_entry(
    entry: Callable[[Problem], Outcome], data: Dataset, logger_weights: Floats, path: str, delta: float, seed: int
) -> dict[str, float | str]:
    """The entry's figures on the log at `path`, which a softmax of `logger_weights` made."""
    log = load_log(path, with_distribution=True)
    assert log.distribution is not None
    contexts = data.x_train[log.rows]
    outcome = entry(
        Problem(contexts, log.actions, log.rewards, log.distribution, data.x_test, delta, seed, logger_weights)
    )
    test_rewards = np.eye(log.action_count)[data.y_test]
    logger = LinearPolicy("softmax", logger_weights).probabilities(data.x_test)
    return {
        "logging_reward": float((logger * test_rewards).sum(1).mean()),
        "reward": outcome.reward(test_rewards),
        "certified_reward": outcome.certificate.lower,
        "certified_by": outcome.certificate.certified_by,
        "seconds": outcome.seconds,
        "setting": outcome.setting,
    }
