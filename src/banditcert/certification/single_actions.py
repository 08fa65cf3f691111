"""What always playing one action would earn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.logs.log import Log

_POOLED_CELLS = 9  # of a continuous action, since one has too few rows


@dataclass(frozen=True)
class SingleActions:
    """Self-normalised estimates for each of a log's actions, in [0, 1], with their standard errors."""

    values: Floats
    errors: Floats

    @classmethod
    def of(cls, log: Log, rows: Ints) -> Self:
        actions, weights, rewards = log.records.actions[rows], 1 / log.propensities[rows], log.unit_rewards(rows)
        if log.records.weights is not None:
            weights *= log.records.weights[rows]

        def totals(values: Floats) -> Floats:
            found = np.bincount(actions, values, len(log.action_ids)).astype(float)
            return np.convolve(found, np.ones(_POOLED_CELLS), "same") if log.spec.action_range else found

        total_weights = np.maximum(totals(weights), 1e-300)
        effective_rows = total_weights**2 / np.maximum(totals(weights**2), 1e-300)
        errors = np.where(effective_rows >= 5, rewards.std() / np.sqrt(np.maximum(effective_rows, 1)), np.inf)
        return cls(totals(weights * rewards) / total_weights, errors)

    @property
    def merits(self) -> Floats:
        """Each estimate less its standard error: a rare action may just have been lucky."""
        return self.values - np.minimum(self.errors, 1)

    @property
    def best(self) -> int:
        return int(np.argmax(self.merits))
