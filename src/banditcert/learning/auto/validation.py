"""The folds of the training rows on which every candidate is fitted and compared."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import cells_a_row
from banditcert.learning.auto.sample import FOLDS, SMALL_LOG, Sample, draw, folds, joined

# Where rewards are rare, unrewarded rows beyond this many for each rewarded one tell little more.
_ROWS_PER_REWARD = 20
_MOST_HELD_ROWS, _MOST_HELD_CELLS = 100_000, 10_000_000
_BATCH_CELLS = 1 << 20


class Validation:
    """One fold of a large log, or all the folds of one that is small or has few rewards.

    Attributes:
        held: each fold's validation rows.
        rows: all of those, fold after fold. A candidate's scores and predictions are in this order.
        useful_rows: the number of training rows, or fewer if rewards are rare.
    """

    def __init__(self, decisions: Decisions, rng: np.random.Generator) -> None:
        self.decisions, self.rng = decisions, rng
        rewarded = np.count_nonzero(decisions.rewards)
        self.useful_rows = min(len(decisions), max(SMALL_LOG, _ROWS_PER_REWARD * int(rewarded)))
        fold_count = FOLDS if self.useful_rows <= SMALL_LOG else 1
        splits = list(islice(folds(len(decisions), decisions.users, rng), fold_count))
        most = min(_MOST_HELD_ROWS, _MOST_HELD_CELLS // decisions.action_count) // len(splits)
        most = min(most, 5 * _MOST_HELD_CELLS // cells_a_row(decisions.features), self.useful_rows)
        self._fitting = [rows for rows, _ in splits]
        self.held = [draw(decisions, rows, most, rng) for _, rows in splits]
        self.rows = joined(self.held)

    def fitting(self, most: int) -> list[Sample]:
        """Each fold's rows to fit on."""
        return [draw(self.decisions, rows, min(most, self.useful_rows), self.rng) for rows in self._fitting]

    def everything(self, most: int) -> Sample:
        """The rows on which the winner is refitted."""
        return draw(self.decisions, np.arange(len(self.decisions)), most, self.rng)

    def by_fold(self, values: Floats) -> list[Floats]:
        """`values`, which has an entry for each of `rows`, cut into folds."""
        return np.split(values, np.cumsum([len(held) for held in self.held[:-1]], dtype=int))

    def predictions(self, models: Sequence[Callable[[Floats], Floats]]) -> Floats:
        """(rows, K): what each fold's model predicts for the rows that it has not seen."""
        found = []
        for model, held in zip(models, self.held, strict=True):
            step = max(1, _BATCH_CELLS // self.decisions.features.shape[1])
            batches = (held.rows[start : start + step] for start in range(0, len(held), step))
            found += [model(self.decisions.features[rows]) for rows in batches]
        return np.concatenate(found)

    def error(self, predictions: Floats) -> float:
        """The mean squared error of (rows, K) predicted rewards."""
        return self.rows.mean(self._squared_errors(predictions))

    def explained(self, predictions: Floats) -> float:
        """The share of the rewards' variance that the predictions account for."""
        variance = self.rows.mean((self.rows.rewards - self.rows.mean(self.rows.rewards)) ** 2)
        return 1 - self.error(predictions) / (variance + 1e-20)

    def lead(self, predictions: Floats, rival: Floats) -> float:
        """By how many standard errors `predictions` are more accurate than the `rival` ones."""
        gains = self._squared_errors(rival) - self._squared_errors(predictions)
        return self.rows.mean(gains) / (self.rows.standard_error(gains) + 1e-12)

    def _squared_errors(self, predictions: Floats) -> Floats:
        return (predictions[np.arange(len(self.rows)), self.rows.actions] - self.rows.rewards).astype(np.float64) ** 2
