"""The estimators, and the normal approximation that usually comes with the two unbiased ones."""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np

from banditcert import estimators
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.feedback import Feedback
from banditcert.experiments.selection.trials import Answer
from banditcert.learning.pac_bayes.baselines import DoublyRobust


def judge(log: Decisions, policies: Floats, delta: float) -> dict[str, Answer]:
    rounds, rewards, logging = len(log), log.rewards, log.propensities
    # Each setting follows from the size of the log, so that none is tuned on the truth.
    root, tau = math.sqrt(rounds), rounds**-0.25
    weighted: dict[str, Callable[[Floats, Floats, Floats], float]] = {
        "ips": estimators.ips,
        "ips-min": partial(estimators.ips_min, cap=root),
        "ips-max": partial(estimators.ips_max, tau=tau),
        "ips-alpha": partial(estimators.ips_alpha, alpha=1 - tau),
        "ips-beta": partial(estimators.ips_beta, beta=1 - tau),
        "su": partial(estimators.su, shrinkage=rounds),
        "metelli": partial(estimators.metelli, mixing=1 / root),
        "self-normalised": estimators.self_normalised,
    }
    targets = policies[:, np.arange(rounds), log.actions]
    scores = {name: np.array([each(rewards, target, logging) for target in targets]) for name, each in weighted.items()}

    predicted = _predicted_rewards(log)
    direct, weights = (policies * predicted).sum(2), targets / logging
    robust = direct + weights * (rewards - predicted[np.arange(rounds), log.actions])
    scores |= {"direct": direct.mean(1), "doubly-robust": robust.mean(1)}
    answers = {name: Answer(each) for name, each in scores.items()}

    deviations = NormalDist().inv_cdf(1 - delta / len(policies))
    for name, terms in (("ips", weights * rewards), ("doubly-robust", robust)):
        limits = terms.mean(1) - deviations * terms.std(1, ddof=1) / root
        answers[f"normal, {name}"] = Answer(limits.clip(0, 1), is_limit=True)
    return answers


def _predicted_rewards(log: Decisions) -> Floats:
    """(rounds, K), cross-fitted by the reward model of the `doubly-robust` learner."""
    learner, rounds = DoublyRobust(rows=len(log)), np.arange(len(log))
    costs = learner.prepared(log.features, rounds, Feedback.of(log), log.action_count).predicted_costs
    assert costs is not None
    return -costs
