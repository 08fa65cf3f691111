"""Each trained policy's test reward and certificate."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.certification.certify import Bets
from banditcert.certification.claims import VALUE
from banditcert.certification.comparison import Comparison
from banditcert.certification.pac_bayes import Posterior, ValueBound
from banditcert.certification.schedule import Schedule
from banditcert.certification.targets import FreeTarget, Play
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.devices import resolve_device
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


class _OnCpu:
    """Plays policies in a dataset, as they would be served."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def test_reward(self, policy: LinearPolicy) -> float:
        return reward_on_test_set(policy, self._data)

    def target(self, policy: LinearPolicy, log: Decisions) -> FreeTarget:
        return FreeTarget(_player(policy), range(log.action_count))


class _OnCard:
    """The same on a GPU, also in float64."""

    def __init__(self, data: Dataset, device: str) -> None:
        from banditcert.policies.exact_torch import CardFeatures  # the CPU's path never pays for importing torch

        self._labels = data.y_test
        self._train, self._test = CardFeatures(data.x_train, device), CardFeatures(data.x_test, device)

    def test_reward(self, policy: LinearPolicy) -> float:
        rows = np.arange(len(self._labels))
        return float(self._test.play(policy, rows)[0][rows, self._labels].mean())

    def target(self, policy: LinearPolicy, log: Decisions) -> FreeTarget:
        return _PlayedAlready(policy, *self._train.play(policy, log.rows))


class _PlayedAlready(FreeTarget):
    """A policy whose probabilities and scores are known for every round of the log."""

    def __init__(self, policy: LinearPolicy, probabilities: Floats, scores: Floats) -> None:
        super().__init__(_player(policy), range(len(policy.mean)))
        self._probabilities, self._scores = probabilities, scores

    def play(self, decisions: Decisions) -> Play:
        every = self._probabilities[decisions.rows]
        return Play(decisions.at_logged_action(every), every, every, self._scores[decisions.rows])


def evaluate_fits(
    job: TrainingJob,
    fits: list[Trained],
    data: Dataset,
    logger: Floats,
    etas: Sequence[float],
    logs: Sequence[str],
    device: str,
) -> Iterator[dict[str, Any]]:
    device = resolve_device(device)
    where = _OnCpu(data) if device == "cpu" else _OnCard(data, device)
    dense = job.objective_class.needs_distribution or job.held_out > 0
    # Once a card has played the policy, only the reward model of held-out rows still reads the features.
    features = data.x_train if device == "cpu" or job.held_out else data.x_train[:, :0]
    for index, eta in enumerate(etas):
        source = SimulatedDecisions(load_log(logs[index], dense), features)
        prior = eta * logger
        logging_reward = where.test_reward(LinearPolicy("softmax", prior))
        for fit in fits:
            if fit.log == index:
                options = job.variants[fit.variant]
                yield {
                    "eta": eta,
                    "logging_reward": logging_reward,
                    "reward": where.test_reward(fit.policy),
                    "certified_reward": _certified_reward(job, options, fit.policy, prior, source, where),
                    "sigma": fit.policy.sigma if job.family in NOISY_FAMILIES else None,
                    "options": options,
                }


def _certified_reward(
    job: TrainingJob,
    options: dict[str, Any],
    policy: LinearPolicy,
    prior: Floats,
    source: SimulatedDecisions,
    where: _OnCpu | _OnCard,
) -> float | None:
    log = source.log
    if not (job.held_out or (issubclass(job.objective_class, Bound) and policy.family in NOISY_FAMILIES)):
        return None
    rounds, support = np.arange(len(log)), Support("unknown" if log.distribution is None else "distribution")
    comparison = Comparison(source, support, where.target(policy, log))
    if job.held_out:
        training, certified = np.split(rounds, [job.training_rows(len(log))])
        schedule = Schedule.of(len(log), certified, seed=0, training_rows=training)
        return Bets(comparison, certified, schedule, [VALUE]).limit(VALUE, options["delta"])
    bound = job.objective_class(rows=len(log), **options)
    assert isinstance(bound, Bound)
    if not bound.needs_distribution:  # rounds with no weight add nothing, and their propensities are slow to compute
        rounds = rounds[np.any(bound.certifier().weights(Feedback.of(log))[0], axis=0)]
    value = ValueBound(Posterior(bound, policy, prior), bound.delta)
    comparison.gather(rounds, [value])
    return value.lower()
