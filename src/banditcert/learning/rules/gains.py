"""Doubly robust scores: what each action would have earned in each row, up to noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import Decisions
from banditcert.core.sampling import thinned
from banditcert.learning.selection import folds
from banditcert.models.columns import Columns

_FEWEST_MODEL_ROWS, _MOST_MODEL_CELLS = 400, 1_500_000


@dataclass(frozen=True)
class Gains:
    """Row i gives action a the score `offsets[a]`, plus `values[i]` if a is `actions[i]`.

    What a context adds to every action's reward is left out, since it changes no choice. In this form, the totals of
    any set of rows take no longer for many actions than for two.
    """

    actions: Ints
    values: Floats
    offsets: Floats

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return replace(self, actions=self.actions[rows], values=self.values[rows])

    def of(self, choices: Ints | int) -> Floats:
        """Each row's score for the action chosen in it."""
        return self.offsets[choices] + self.values * (self.actions == choices)

    def totals(self, cells: Ints, cell_count: int) -> Floats:
        """(cells, K + 1): each action's total score over the rows in each cell, and last their number."""
        count = len(self.offsets)
        rows = np.bincount(cells, minlength=cell_count)[:, None]
        sums = np.bincount(cells * count + self.actions, self.values, cell_count * count).reshape(cell_count, count)
        return np.hstack([sums + rows * self.offsets, rows])

    @property
    def means(self) -> Floats:
        """Each action's mean score."""
        return self.offsets + np.bincount(self.actions, self.values, len(self.offsets)) / max(len(self), 1)


def doubly_robust_gains(decisions: Decisions, table: Floats, columns: Columns, rng: np.random.Generator) -> Gains:
    """The reward model is a context's effect, from cross-fitted trees, plus an action's."""
    weights = np.minimum(1 / decisions.propensities, max(np.sqrt(len(decisions)), 2 * decisions.action_count))
    residuals = decisions.rewards - _context_effects(decisions, table, columns, rng)
    totals = np.bincount(decisions.actions, weights, decisions.action_count)
    # An imagined row with the worst residual keeps an action that was hardly ever taken from winning by luck.
    worst = residuals.min() * np.median(weights)
    offsets = (np.bincount(decisions.actions, weights * residuals, len(totals)) + worst) / (totals + np.median(weights))
    return Gains(decisions.actions, weights * (residuals - offsets[decisions.actions]), offsets)


def _context_effects(decisions: Decisions, table: Floats, columns: Columns, rng: np.random.Generator) -> Floats:
    effects = np.full(len(decisions), decisions.rewards.mean())
    if len(decisions) < _FEWEST_MODEL_ROWS or not len(columns):
        return effects
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

    usable = np.nan_to_num(table[:, ~np.isnan(table).all(0)], copy=False)
    for fitting, held in folds(len(decisions), decisions.users, rng):
        rows = thinned(fitting, max(_MOST_MODEL_CELLS // (len(columns) + 10), _FEWEST_MODEL_ROWS), rng)
        model = HistGradientBoostingRegressor(
            learning_rate=0.2,
            max_iter=50,
            max_leaf_nodes=12,
            max_bins=63,
            early_stopping=True,
            n_iter_no_change=4,
            random_state=0,
        )
        effects[held] = model.fit(usable[rows], decisions.rewards[rows]).predict(usable[held])
    return effects
