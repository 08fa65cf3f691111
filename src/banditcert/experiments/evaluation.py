"""Each trained policy's test reward and certificate."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.claims import VALUE
from banditcert.certification.pac_bayes import Posterior, ValueBound
from banditcert.certification.schedule import Schedule
from banditcert.certification.targets import FreeTarget
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates
from banditcert.core.feedback import Feedback
from banditcert.experiments.bandit_logs import SimulatedDecisions, load_log
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.fits import Trained
from banditcert.experiments.training_job import TrainingJob
from banditcert.features.encoding import NO_COLUMNS
from banditcert.logs.support import Support
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import NOISY_FAMILIES, ChoiceRule
from banditcert.policies.linear import CHUNK_ROWS, LinearPolicy
from banditcert.serving.player import Player


def reward_on_test_set(policy: LinearPolicy, data: Dataset) -> float:
    """The test mean of π(label|x) (the paper's Algorithm 2)."""
    player, actions = _player(policy), Candidates(len(policy.mean))
    batches = (data.x_test[start : start + CHUNK_ROWS] for start in range(0, len(data.y_test), CHUNK_ROWS))
    played = np.concatenate([player.play(features, actions)[0] for features in batches])
    return float(played[np.arange(len(played)), data.y_test].mean())


def _player(policy: LinearPolicy) -> Player:
    scorer = LinearScorer(policy.mean, unit_length=policy.family in NOISY_FAMILIES)
    rule, actions = ChoiceRule(policy.family, policy.sigma), tuple(range(len(policy.mean)))
    return Player(actions=actions, encoding=NO_COLUMNS, scorer=scorer, rule=rule)  # the features come encoded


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
    rounds, target = np.arange(len(log)), FreeTarget(_player(policy), range(log.action_count))
    comparison = Comparison(source, Support("unknown" if log.distribution is None else "distribution"), target)
    if job.held_out:
        training, certified = np.split(rounds, [job.training_rows(len(log))])
        schedule = Schedule.of(len(log), certified, seed=0, training_rows=training)
        return Bets(comparison, certified, schedule, [VALUE]).limit(VALUE, options["delta"])
    bound = job.objective_class(rows=len(log), **options)
    if not (isinstance(bound, Bound) and is_noisy):
        return None
    if not bound.needs_distribution:  # rounds with no weight add nothing, and their propensities are slow to compute
        rounds = rounds[np.any(bound.certifier().weights(Feedback.of(log))[0], axis=0)]
    value = ValueBound(Posterior(bound, policy, prior), bound.delta)
    comparison.gather(rounds, [value])
    return value.lower()
