"""What always playing one action would earn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.certification.checks.alarms import at
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.logs.log import Log

_POOLED_CELLS = 9  # of a continuous action, since one has too few rows
_PLAIN_SHORTFALL = 3  # standard errors


@dataclass(frozen=True)
class SingleActions:
    """Self-normalised estimates for each of a log's actions, in [0, 1], with their standard errors.

    An estimate speaks only for the contexts in which the logger might take the action. `is_partial` says that the
    action's weights add up to too little for those to be all.
    """

    values: Floats
    errors: Floats
    is_partial: Mask

    @classmethod
    def of(cls, log: Log, rows: Ints) -> Self:
        actions, weights, rewards = log.records.actions[rows], 1 / log.propensities[rows], log.unit_rewards(rows)
        counts = np.ones(len(rows)) if log.records.weights is None else log.records.weights[rows]
        weights *= counts

        def pooled(by_action: Floats) -> Floats:
            return np.convolve(by_action, np.ones(_POOLED_CELLS), "same") if log.spec.action_range else by_action

        def totals(values: Floats) -> Floats:
            return pooled(np.bincount(actions, values, len(log.action_ids)).astype(float))

        total_weights = np.maximum(totals(weights), 1e-300)
        effective_rows = total_weights**2 / np.maximum(totals(weights**2), 1e-300)
        errors = np.where(effective_rows >= 5, rewards.std() / np.sqrt(np.maximum(effective_rows, 1)), np.inf)
        shortfalls = pooled(np.full(len(log.action_ids), counts.sum())) - total_weights
        users = at(log.records.groups, rows)
        visits = 1 if users is None else np.bincount(users)[users]  # one action may have been drawn for them all
        is_partial = shortfalls > _PLAIN_SHORTFALL * np.sqrt(totals(visits * weights**2))
        return cls(totals(weights * rewards) / total_weights, errors, is_partial)

    @property
    def merits(self) -> Floats:
        """Each estimate less its standard error: a rare action may just have been lucky."""
        return self.values - np.minimum(self.errors, 1)

    @property
    def best(self) -> int:
        return int(np.argmax(self.merits))
