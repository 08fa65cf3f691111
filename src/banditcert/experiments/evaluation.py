"""Each trained policy's test reward and certificate."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.pac_bayes import Posterior, ValueBound
from banditcert.certification.schedule import Schedule
from banditcert.certification.targets import ScoredTarget
from banditcert.core.arrays import Floats
from banditcert.experiments.bandit_logs import SimulatedDecisions, load_log
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.fits import Trained
from banditcert.experiments.training_job import TrainingJob
from banditcert.logs.support import Support
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import NOISY_FAMILIES, ChoiceRule
from banditcert.policies.linear import LinearPolicy


def reward_on_test_set(policy: LinearPolicy, data: Dataset) -> float:
    """The test mean of π(label|x) (the paper's Algorithm 2)."""
    return float(policy.probabilities(data.x_test)[np.arange(len(data.y_test)), data.y_test].mean())


def evaluate_fits(
    job: TrainingJob, fits: list[Trained], data: Dataset, logger: Floats, etas: Sequence[float], logs: Sequence[str]
) -> Iterator[dict[str, Any]]:
    dense = job.objective_class.needs_distribution or job.held_out > 0
    for index, eta in enumerate(etas):
        source = SimulatedDecisions(load_log(logs[index], dense), data.x_train)
        prior = eta * logger
        logging_reward = reward_on_test_set(LinearPolicy("softmax", prior), data)
        for fit in fits:
            if fit.log == index:
                options = job.variants[fit.variant]
                yield {
                    "eta": eta,
                    "logging_reward": logging_reward,
                    "reward": reward_on_test_set(fit.policy, data),
                    "certified_reward": _certified_reward(job, options, fit.policy, prior, source),
                    "sigma": fit.policy.sigma if job.family in NOISY_FAMILIES else None,
                    "options": options,
                }


def _certified_reward(
    job: TrainingJob, options: dict[str, Any], policy: LinearPolicy, prior: Floats, source: SimulatedDecisions
) -> float | None:
    log, is_noisy = source.log, policy.family in NOISY_FAMILIES
    actions, rounds = range(log.action_count), np.arange(len(log))
    target = ScoredTarget(
        LinearScorer(policy.mean, is_noisy), ChoiceRule(policy.family, policy.sigma), actions, actions
    )
    comparison = Comparison(source, Support("unknown" if log.distribution is None else "distribution"), target)
    if job.held_out:
        training, certified = np.split(rounds, [job.training_rows(len(log))])
        schedule = Schedule.of(len(log), certified, seed=0, training_rows=training)
        return min(Bets(comparison, certified, schedule).lower_limit("value", options["delta"]), 1)
    bound = job.objective_class(rows=len(log), **options)
    if not (isinstance(bound, Bound) and is_noisy):
        return None
    if not bound.needs_distribution:  # rounds with no weight add nothing, and their propensities are slow to compute
        rounds = rounds[np.any(bound.certifier().weights(log.feedback())[0], axis=0)]
    value = ValueBound(Posterior(bound, policy, prior), bound.delta)
    comparison.gather(rounds, [value])
    return value.lower()
