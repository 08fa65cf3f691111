"""Running a training job on the logs of every η0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.feedback import Feedback
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.fits import Trained
from banditcert.experiments.training_job import TrainingJob
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train
from banditcert.policies.linear import LinearPolicy

# The most memory that the loggers' distributions take at once.
LOG_BYTES = 400 * 2**20


@dataclass(frozen=True)
class JobTrainer:
    job: TrainingJob
    features: Floats
    optimiser: Optimiser
    seed: int
    device: str

    def run(self, logs: Sequence[str], priors: Sequence[Floats]) -> list[Trained]:
        rows = load_log(logs[0], with_distribution=False).rows  # every η0 has the same contexts
        rows = rows[: self.job.training_rows(len(rows))]
        dense = self.job.objective_class.needs_distribution
        at_once = max(1, LOG_BYTES // (8 * len(rows) * (len(priors[0]) if dense else 4)))
        trained: list[Trained] = []
        for first in range(0, len(logs), at_once):
            group = range(first, min(first + at_once, len(logs)))
            fits = {i: Fit(Feedback.of(load_log(logs[i], dense))[: len(rows)], priors[i]) for i in group}
            trained += self._train_group(fits, rows)
            del fits  # before the next group takes its memory
        return trained

    def _train_group(self, fits: dict[int, Fit], rows: Ints) -> list[Trained]:
        chosen = self._choose_variants(fits, rows) if self.job.validation else None
        pairs = [(variant, log) for variant, log in self._pairs(fits) if chosen is None or chosen[log] == variant]
        return self._train(pairs, fits, rows)

    def _choose_variants(self, fits: dict[int, Fit], rows: Ints) -> dict[int, int]:
        cut = round(len(rows) * (1 - self.job.validation))
        parts = {log: Fit(fit.feedback[:cut], fit.prior_mean) for log, fit in fits.items()}
        features = self.features[rows[cut:]]
        costs = [
            _self_normalised_cost(trained.policy, features, fits[trained.log].feedback[cut:])
            for trained in self._train(self._pairs(fits), parts, rows[:cut])
        ]
        return dict(zip(fits, np.reshape(costs, (-1, len(fits))).argmin(0).tolist(), strict=True))

    def _pairs(self, fits: dict[int, Fit]) -> list[tuple[int, int]]:
        """Every variant with every log."""
        return list(product(range(len(self.job.variants)), fits))

    def _train(self, pairs: list[tuple[int, int]], fits: dict[int, Fit], rows: Ints) -> list[Trained]:
        """In one call, so that on a GPU all the variants can share a stack."""
        objectives = [self.job.objective_class(rows=len(rows), **options) for options in self.job.variants]
        optimiser = replace(self.optimiser, learning_rate=self.optimiser.learning_rate * self.job.learning_rate_factor)
        policies = train(
            self.features,
            [fits[log] for _, log in pairs],
            [objectives[variant] for variant, _ in pairs],
            family=self.job.family,
            optimiser=optimiser,
            seed=self.seed,
            device=self.device,
            feature_rows=rows,
        )
        return [Trained(log, variant, policy) for (variant, log), policy in zip(pairs, policies, strict=True)]


def _self_normalised_cost(policy: LinearPolicy, features: Floats, feedback: Feedback) -> float:
    target = policy.probabilities(features)[np.arange(len(feedback)), feedback.actions]
    return float(np.average(feedback.costs, weights=target / feedback.propensities))
