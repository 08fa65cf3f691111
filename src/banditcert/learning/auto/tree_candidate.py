"""Boosted trees as a candidate. Large trees are tried first, and small ones if those soon overfit."""

from typing import Any

from banditcert.learning.auto.boosting import Forest, grow_while_better
from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.validation import Validation
from banditcert.models.columns import Columns
from banditcert.models.trees import MOST_LEAVES, TreeScorer

_LARGE = {"num_leaves": MOST_LEAVES, "learning_rate": 0.18, "lambda_l2": 1.0, "min_data_in_leaf": 5}
_SMALL = {"num_leaves": 6, "learning_rate": 0.15, "lambda_l2": 20.0, "min_data_in_leaf": 20}
_SOON = 22  # rounds
_FEWEST_ROUNDS = 15
_MOST_ROWS, _MOST_CELLS = 300_000, 20_000_000
# A tree sees a random share of a table that is wider than this.
_COLUMNS_PER_TREE = 50
# A tree costs about as much as this many rows, whatever it is grown on.
_TREE_COST = 2500


def tree_candidate(validation: Validation, columns: Columns, most_trees: int, work: float) -> ModelCandidate | None:
    """None if there are too many actions to give each its trees.

    Args:
        validation: the folds.
        columns: the layout of the features.
        most_trees: bounds the time that scoring takes.
        work: the cells of the table that all the rounds of one fit may go through.
    """
    action_count, features = validation.decisions.action_count, validation.decisions.features
    seen_columns = min(len(columns), max(_COLUMNS_PER_TREE, len(columns) // 10))
    most_rows = min(_MOST_ROWS, _MOST_CELLS // len(columns))
    samples = validation.fitting(most_rows)
    round_cost = (len(samples[0]) + _TREE_COST * action_count) * max(seen_columns, 20) * max(1, len(samples) / 2)
    most_rounds = min(most_trees // (action_count + 1), int(work / round_cost))
    if most_rounds < _FEWEST_ROUNDS:
        return None
    common = {
        "feature_fraction": seen_columns / len(columns),
        "max_bin": 255 if len(columns) <= 2 * _COLUMNS_PER_TREE else 31,
        "min_data_per_group": 20,
        "bin_construct_sample_cnt": 5000,
        "seed": int(validation.rng.integers(2**31)),
    }

    def tried(settings: dict[str, Any], stages: tuple[bool, ...]) -> tuple[ModelCandidate, int]:
        """Each stage grows one shared booster, or one for each action. Also returns the last stage's rounds."""
        forests = [Forest(features, columns, settings, *fold) for fold in zip(samples, validation.held, strict=True)]
        rounds = []
        for shared in stages:
            for forest in forests:
                forest.plant(shared)
            rounds.append(grow_while_better(forests, most_rounds))
            for forest in forests:
                forest.keep(rounds[-1])

        def refit() -> TreeScorer:
            forest = Forest(features, columns, settings, validation.everything(min(most_rows, 2 * len(samples[0]))))
            for shared, count in zip(stages, rounds, strict=True):
                forest.plant(shared)
                for _ in range(count):
                    forest.grow()
                forest.keep(count)
            return forest.scorer()

        predictions = validation.predictions([forest.predict for forest in forests])
        candidate = ModelCandidate("trees", "plain", settings["lambda_l2"], predictions.argmax(1), refit, predictions)
        return candidate, rounds[-1]

    large, rounds = tried(common | _LARGE, (False,))
    if rounds >= min(_SOON, most_rounds):
        return large
    # Rewards are noisy. What a context does to every action's reward is then best learned once, from all the rows.
    small, _ = tried(common | _SMALL, (True, False))
    return min(small, large, key=lambda each: validation.error(each.predictions))
