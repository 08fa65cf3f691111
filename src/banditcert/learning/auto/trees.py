"""Boosted trees as a candidate. Large trees are tried first, and small ones if those soon overfit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.boosting import Forest, Rows, grow_while_better
from banditcert.learning.auto.crossing import crossed_features
from banditcert.learning.auto.linear import LinearCandidate
from banditcert.learning.auto.samples import action_means
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.training_data import MOST_CELLS
from banditcert.logs.limits import batch_rows
from banditcert.models.columns import Columns
from banditcert.models.pairs import PairScorer, effect_rows, tree_features
from banditcert.models.scorer import Scorer
from banditcert.models.trees import MOST_LEAVES

_LARGE = {"num_leaves": MOST_LEAVES, "learning_rate": 0.18, "lambda_l2": 1.0, "min_data_in_leaf": 5}
_SMALL = {"num_leaves": 6, "learning_rate": 0.15, "lambda_l2": 20.0, "min_data_in_leaf": 20}
_SOON = 22  # rounds
_FEWEST_ROUNDS = 15
_MOST_ROWS, _MOST_CELLS = 300_000, 20_000_000
_COLUMNS_PER_TREE = 50  # a tree sees a random share of a table that is wider than this
_TREE_COST = 2500  # a tree costs about as much as this many rows, whatever it is grown on
_MOST_CROSSED = 8


@dataclass(frozen=True)
class _OfActions:
    """Trees on a context's columns. Each action's start from its mean reward."""

    columns: Columns
    intercepts: Floats
    width: int

    def rows(self, sample: Decisions) -> Rows:
        step = batch_rows(self.width)  # recovering categories copies their one-hot features twice
        parts = [self.columns.table(sample.features[start : start + step]) for start in range(0, len(sample), step)]
        return Rows(sample, np.concatenate(parts), self.intercepts[sample.actions])

    def scorer(self, forest: Forest) -> Scorer:
        return forest.scorer(self.intercepts, self.width)


@dataclass(frozen=True)
class _OfPairs:
    """Trees on the `tree_features` of a context and an item. They start from the interaction model's logit."""

    columns: Columns
    model: PairScorer
    crossed: Ints

    def rows(self, sample: Decisions) -> Rows:
        sides, keys = sample.candidates.features, sample.candidates.keys
        assert sides is not None
        assert keys is not None
        logits = self.model.interaction.logits(sample.features, sides, effect_rows(self.model.effect_keys, keys))[:, 0]
        features = tree_features(sample.features, sides[:, 0], logits, self.crossed)
        return Rows(sample, self.columns.table(features), logits)

    def scorer(self, forest: Forest) -> Scorer:
        trees = forest.scorer(np.zeros(1), int(self.columns.numbers[-1]) + 1)
        return replace(self.model, trees=trees, crossed=self.crossed)


def tree_candidates(
    validation: Validation, columns: Columns, linear: LinearCandidate, most_trees: int, work: float
) -> list[Candidate]:
    """One candidate, or none if there are too many actions to give each its trees.

    Args:
        validation: the folds.
        columns: the layout of the features, and then of an item's if it has any.
        linear: the linear model, which trees on items correct.
        most_trees: bounds the time that scoring takes.
        work: the cells of the table that all the rounds of one fit may go through.
    """
    boosters = 1 if validation.has_items else validation.decisions.action_count
    seen_columns = min(len(columns), max(_COLUMNS_PER_TREE, len(columns) // 10))
    # A category is one of the columns, but many of the features that each fold's sample copies.
    cells = validation.decisions.features.shape[1] * len(validation.held)
    most_rows = min(_MOST_ROWS, _MOST_CELLS // len(columns), MOST_CELLS // cells)
    samples = validation.fitting(most_rows)
    round_cost = (len(samples[0]) + _TREE_COST * boosters) * max(seen_columns, 20) * max(1, len(samples) / 2)
    most_rounds = min(most_trees // (boosters + 1), int(work / round_cost))
    if most_rounds < _FEWEST_ROUNDS:
        return []
    common = {
        "feature_fraction": seen_columns / len(columns),
        "max_bin": 255 if len(columns) <= 2 * _COLUMNS_PER_TREE else 31,
        "min_data_per_group": 20,
        "bin_construct_sample_cnt": 5000,
        "seed": int(validation.rng.integers(2**31)),
    }
    layouts = [_layout(sample, columns, model) for sample, model in zip(samples, linear.scorers, strict=True)]

    def tried(settings: dict[str, Any], stages: tuple[bool, ...]) -> tuple[Candidate, int]:
        """Each stage grows one shared booster, or one for each action. Also returns the last stage's rounds."""
        forests = [
            Forest(layout.columns, settings, layout.rows(sample), layout.rows(held))
            for layout, sample, held in zip(layouts, samples, validation.held, strict=True)
        ]
        rounds = []
        for shared in stages:
            for forest in forests:
                forest.plant(shared)
            rounds.append(grow_while_better(forests, most_rounds))
            for forest in forests:
                forest.keep(rounds[-1])

        def refit() -> Scorer:
            sample = validation.everything(min(most_rows, 2 * len(samples[0])))
            layout = _layout(sample, columns, linear.refit() if validation.has_items else None)
            forest = Forest(layout.columns, settings, layout.rows(sample))
            for shared, count in zip(stages, rounds, strict=True):
                forest.plant(shared)
                for _ in range(count):
                    forest.grow()
                forest.keep(count)
            return layout.scorer(forest)

        scorers = [layout.scorer(forest) for layout, forest in zip(layouts, forests, strict=True)]
        name = "interaction+trees" if validation.has_items else "trees"
        return Candidate(name, validation.scores(scorers), refit, settings["lambda_l2"]), rounds[-1]

    large, rounds = tried(common | _LARGE, (validation.has_items,))
    if rounds >= min(_SOON, most_rounds):
        return [large]
    # Rewards are noisy. What a context does to every action's reward is then best learned once, from all the rows.
    small, _ = tried(common | _SMALL, (True,) if validation.has_items else (True, False))
    return [min(small, large, key=validation.error)]


def _layout(sample: Decisions, columns: Columns, model: Scorer | None) -> _OfActions | _OfPairs:
    """Only items need the linear `model` of these rows."""
    if (sides := sample.candidates.features) is None:
        return _OfActions(columns, logit(action_means(sample).clip(1e-6, 1 - 1e-6)), sample.features.shape[1])
    crossed = crossed_features(sample, _MOST_CROSSED)
    assert isinstance(model, PairScorer)
    added = Columns.of_numbers(2 * len(crossed) + 1), sample.features.shape[1] + sides.shape[2]
    return _OfPairs(Columns.side_by_side([(columns, 0), added]), model, crossed)
