"""The folds of the training rows on which every candidate is fitted and compared."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import cells_a_row, dense_columns
from banditcert.learning.auto.samples import counts_of, draw, mean
from banditcert.learning.selection import folds, lead
from banditcert.models.links import LINKS
from banditcert.models.scorer import Scorer

# Where rewards are rare, unrewarded rows beyond this many for each rewarded one tell little more.
_ROWS_PER_REWARD = 20
# One fold is judge enough of a log with this many rows that tell something.
_ENOUGH_ROWS = 10_000
_MOST_HELD_ROWS, _MOST_HELD_CELLS = 100_000, 10_000_000
_LEAST_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model of the rewards that was fitted on each fold.

    Attributes:
        name: as the report shows it.
        predictions: (validation rows, places) expected rewards, each from the fold that did not see its row.
        refit: fits it again, on all the training rows.
        penalty: its L2 penalty or weight decay, if it has one.
    """

    name: str
    predictions: Floats
    refit: Callable[[], Scorer]
    penalty: float | None = None


class Validation:
    """One fold of a large log, or more of one that is small or has few rewards.

    Attributes:
        decisions: all the training rows. Where items have features, a row's one candidate is the item that was taken.
        held: each fold's validation rows.
        rows: all of those, fold after fold.
        useful_rows: the number of training rows, or fewer if rewards are rare.
    """

    def __init__(self, decisions: Decisions, rng: np.random.Generator) -> None:
        self.decisions, self.rng = decisions, rng
        telling = min(len(decisions), _ROWS_PER_REWARD * max(int(np.count_nonzero(decisions.rewards)), 1))
        self.useful_rows = min(len(decisions), max(telling, _ENOUGH_ROWS))
        splits = folds(len(decisions), decisions.users, rng)[: math.ceil(_ENOUGH_ROWS / telling)]
        cells = decisions.candidates.width + cells_a_row(decisions.features) // 2
        most = min(_MOST_HELD_ROWS, _MOST_HELD_CELLS // (cells * len(splits)), self.useful_rows)
        self._fitting = [rows for rows, _ in splits]
        self.held = [draw(decisions, rows, most, rng) for _, rows in splits]
        self.rows = Decisions.joined(self.held)

    @property
    def has_items(self) -> bool:
        return self.decisions.candidates.features is not None

    def fitting(self, most: int) -> list[Decisions]:
        """Each fold's rows to fit on."""
        return [draw(self.decisions, rows, min(most, self.useful_rows), self.rng) for rows in self._fitting]

    def everything(self, most: int) -> Decisions:
        """The rows on which the winner is refitted."""
        return draw(self.decisions, np.arange(len(self.decisions)), min(most, 4 * self.useful_rows), self.rng)

    def changed(self, change: Callable[[Decisions], Decisions]) -> Self:
        """The same folds, with every row changed."""
        changed = copy(self)
        changed.decisions, changed.held = change(self.decisions), [change(held) for held in self.held]
        changed.rows = Decisions.joined(changed.held)
        return changed

    def narrowed(self, columns: Ints) -> Self:
        """The same folds, with just these features as a dense matrix."""
        return self.changed(lambda rows: replace(rows, features=dense_columns(rows.features, columns)))

    def scores(self, scorers: Sequence[Scorer]) -> Floats:
        """(rows, places): what each fold's scorer gives the rows that it has not seen."""
        by_fold = zip(scorers, self.held, strict=True)
        return np.concatenate([scorer.candidate_scores(held.features, held.candidates) for scorer, held in by_fold])

    def errors(self, predictions: Floats) -> Floats:
        """Each row's squared error."""
        return (self.rows.at_logged_action(predictions) - self.rows.rewards) ** 2

    def error(self, candidate: Candidate) -> float:
        return mean(self.rows, self.errors(candidate.predictions))

    def cross_entropy(self, candidate: Candidate) -> float:
        """It tells a linear model's priors apart more sharply than the squared error does."""
        chances, rewards = self.rows.at_logged_action(candidate.predictions).clip(1e-12, 1 - 1e-12), self.rows.rewards
        return -mean(self.rows, rewards * np.log(chances) + (1 - rewards) * np.log1p(-chances))

    def lead(self, candidate: Candidate, rival: Candidate) -> float:
        """By how many standard errors the candidate is more accurate than its rival."""
        return lead(self.errors(rival.predictions) - self.errors(candidate.predictions), self.rows.counts)

    def calibration(self, logits: Floats, link: str) -> tuple[float, float]:
        """The slope and the shift that make these logits most accurate. Models are often too sure of themselves."""
        rows, weights = self.rows, np.sqrt(counts_of(self.rows), dtype=np.float64)
        if link == "sigmoid":  # the other actions' logits do not matter
            logits, places = rows.at_logged_action(logits)[:, None], np.zeros(len(rows), int)
        else:
            places = rows.places

        def misses(point: Floats) -> Floats:
            return weights * (LINKS[link](point[0] * logits + point[1])[np.arange(len(rows)), places] - rows.rewards)

        slope, shift = least_squares(misses, [0.9, 0], bounds=([_LEAST_SLOPE, -np.inf], [1, np.inf]), max_nfev=8).x
        return slope, shift * (link == "sigmoid")
