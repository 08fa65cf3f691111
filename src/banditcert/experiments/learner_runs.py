"""A learner on a simulated log, through the calls that a user makes."""

from typing import Any

import numpy as np

from banditcert import Log, learn
from banditcert.core.arrays import Floats
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.evaluation import reward_on_test_set
from banditcert.policies.linear import LinearPolicy


def run_learner(data: Dataset, logger: Floats, eta: float, path: str, **arguments: Any) -> dict[str, Any]:
    """The `arguments` are those of `learn`. Like a bound, the learner is told the logger's whole distribution."""
    simulated = load_log(path, with_distribution=True)
    log = Log(data.x_train[simulated.rows], simulated.actions, simulated.rewards, simulated.distribution)
    result = learn(log, **arguments)
    is_label = np.array(result.policy.actions) == data.y_test[:, None]
    return {
        "eta": eta,
        "logging_reward": reward_on_test_set(LinearPolicy("softmax", eta * logger), data),
        "reward": float((result.policy.probabilities(data.x_test) * is_label).sum(1).mean()),
        "certified_reward": result.certificate.lower,
    }
