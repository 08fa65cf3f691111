"""The tally of one piece of a log. A log that fits in memory is just one piece."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from banditcert.certification.claims import Claim, Guessed
from banditcert.certification.comparison import Comparison
from banditcert.certification.estimates import Estimates
from banditcert.certification.evidence import Evidence
from banditcert.certification.reward_model import NoGuess, RewardModel
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.targets import Played, Tally
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.batching import RowBatch

Batch = TypeVar("Batch", bound=RowBatch)


class Ledger:
    """Each claim's outcomes in the rows that the schedule counts. The other `tallies` see the certified `rows`.

    Attributes:
        models: those that guess at the rewards of the next batch.
        evidence: each claim's, under each of the models. One whose outcomes are known needs no model.
    """

    def __init__(self, comparison: Comparison, rows: Ints, schedule: Schedule, tallies: Sequence[Tally]) -> None:
        self._comparison, self._schedule, self._tallies = comparison, schedule, tallies
        self.is_certified = np.zeros(len(schedule.unit_of), bool)
        self.is_certified[rows] = True
        self.estimates = Estimates(comparison.support.source != "unknown")
        self.models: list[RewardModel] = []
        self.evidence: dict[Claim, list[Evidence]] = {}

    def add(self, batch: Played) -> None:
        if len(certified := _where(batch, self.is_certified[batch.decisions.rows])):
            for tally in self._tallies:
                tally.add(certified)
        batch = _where(batch, self._schedule.unit_of[batch.decisions.rows] != UNCOUNTED)
        by_model = [self.with_guesses(batch, model) for model in self.models]
        known: dict[Any, Floats] = {}
        for tried in self.evidence.values():
            for evidence, guessed in zip(tried, by_model, strict=False):
                evidence.add(guessed, known)
        # A pilot from the training rows is no part of the estimates.
        guessed = _where(by_model[0], self.is_certified[batch.decisions.rows])
        self.estimates.add(guessed.played, None if isinstance(self.models[0], NoGuess) else guessed.guesses)

    def with_guesses(self, batch: Played, model: RewardModel) -> Guessed:
        return Guessed.of(batch, model.guesses(batch), self._comparison.support.least, self._comparison.hidden_bias)


def _where(batch: Batch, is_kept: Mask) -> Batch:
    """Most batches are kept whole, and need no copy."""
    return batch if is_kept.all() else batch[np.flatnonzero(is_kept)]
