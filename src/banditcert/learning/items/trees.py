"""Boosted trees on pairs of a context and an item. Importing this module loads LightGBM."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.learning.auto.tree_conversion import tree_scorer
from banditcert.learning.items.chosen import Chosen
from banditcert.learning.items.interaction import logits_of
from banditcert.models.columns import Columns
from banditcert.models.pairs import Interaction, PairScorer, tree_features

_SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.07,
    "num_leaves": 12,
    "lambda_l2": 20,
    "min_sum_hessian_in_leaf": 5,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_MOST_ROUNDS, _PATIENCE = 300, 20
_MOST_CROSSED, _SCREENED_ROWS = 8, 100_000


@dataclass(frozen=True)
class PairTrees:
    """How to boost trees beside an interaction model. With an `interaction_share` of 1, they fit its residual."""

    columns: Columns  # of the contexts and sides, side by side
    crossed: Ints
    interaction_share: float

    def fit(self, interaction: Interaction, chosen: Chosen, rounds: int) -> PairScorer:
        booster = lightgbm.train(_SETTINGS, self._dataset(interaction, chosen, chosen), rounds)
        return self._scorer(booster, interaction, chosen, rounds)

    def fit_while_better(self, interaction: Interaction, chosen: Chosen, held: Chosen) -> tuple[PairScorer, int]:
        """Stop when the loss on the `held` rows no longer falls. Also return the number of rounds."""
        data = self._dataset(interaction, chosen, chosen)
        checked = [self._dataset(interaction, held, chosen).set_reference(data)]
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(_SETTINGS, data, _MOST_ROUNDS, checked, callbacks=[stop])
        rounds = max(booster.best_iteration, 1)
        return self._scorer(booster, interaction, chosen, rounds), rounds

    def _all_columns(self, chosen: Chosen) -> tuple[Columns, int]:
        """With those that `tree_features` adds, and their total width."""
        start = chosen.contexts.shape[1] + chosen.sides.shape[1]
        added = np.arange(start, start + 2 * len(self.crossed) + 1)
        return Columns.side_by_side([(self.columns, 0), (Columns.of_numbers(len(added)), start)]), int(added[-1]) + 1

    def _intercept(self, chosen: Chosen) -> float:
        mean = float(np.clip(chosen.rewards.mean(), 1e-6, 1 - 1e-6))
        return (1 - self.interaction_share) * float(np.log(mean / (1 - mean)))

    def _dataset(self, interaction: Interaction, rows: Chosen, fitted_on: Chosen) -> lightgbm.Dataset:
        logits, (columns, _) = logits_of(interaction, rows), self._all_columns(rows)
        return lightgbm.Dataset(
            columns.table(tree_features(rows.contexts, rows.sides, logits, self.crossed)),
            rows.rewards,
            weight=np.full(len(rows), fitted_on.evidence),
            init_score=self.interaction_share * logits + self._intercept(fitted_on),
            categorical_feature=list(range(len(columns.numbers), len(columns))),
            params=_SETTINGS,
        )

    def _scorer(self, booster: lightgbm.Booster, interaction: Interaction, chosen: Chosen, rounds: int) -> PairScorer:
        roots = ((0, tree["tree_structure"]) for tree in booster.dump_model(rounds)["tree_info"])
        trees = tree_scorer(roots, np.array([self._intercept(chosen)]), *self._all_columns(chosen))
        return PairScorer(np.empty(0, np.uint64), interaction, trees, self.crossed, self.interaction_share)


def crossed_features(chosen: Chosen) -> Ints:
    """(some, 2): the pairs of a context's feature and a side's whose product goes most with the reward."""
    some = chosen[np.arange(min(len(chosen), _SCREENED_ROWS))]
    left, right = _standardised(some.contexts), _standardised(some.sides)
    surprises = (some.rewards - some.rewards.mean()).astype(np.float32)[:, None]
    strengths = np.abs(left.T @ (surprises * right))
    best = np.argsort(-strengths, axis=None, kind="stable")[: min(_MOST_CROSSED, np.count_nonzero(strengths))]
    return np.column_stack(np.unravel_index(best, strengths.shape))


def _standardised(features: Floats) -> Floats:
    """Clipped, so that a few rows cannot decide. A constant column becomes 0."""
    spreads = features.std(0)
    return ((features - features.mean(0)) / np.where(spreads > 1e-6, spreads, np.inf)).clip(-1.5, 1.5)
