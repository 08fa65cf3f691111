"""Trying each model of pairs, choosing one on validation rows, and refitting it on all the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.features.encoding import Encoding
from banditcert.learning.auto.sample import folds
from banditcert.learning.items.chosen import Chosen
from banditcert.learning.items.interaction import Problem, logits_of, tune
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import TrainingData
from banditcert.models.columns import Columns
from banditcert.models.pairs import Interaction, PairScorer, effect_rows

_FEWEST_OWN_ROWS = 10  # an item with fewer is scored from its features alone
_MOST_CELLS, _MOST_PRODUCTS = 100_000_000, 3_000_000_000
_FEWEST_TREE_ROWS, _MOST_TREE_ROWS = 500, 300_000


@dataclass(frozen=True)
class _Candidate:
    name: str
    losses: Floats  # on each validation row
    refit: Callable[[Interaction], PairScorer]


def fit_items(training: TrainingData, seed: int, with_trees: bool) -> Fitted:
    """Fit a reward model to the pairs that were chosen. The policy plays the candidate that it scores highest."""
    rng, encoding = np.random.default_rng(seed), training.candidate_encoding
    item_encoding, pair_encoding, items = encoding.item_encoding, encoding.pair_encoding, encoding.items
    widths = training.encoding.cells_a_row, items.features.shape[1] + pair_encoding.width
    decisions = training.decisions(most=min(_MOST_CELLS // sum(widths), _MOST_PRODUCTS // (widths[0] * widths[1])))
    taken = training.with_taken_items(decisions).candidates.features
    assert taken is not None
    sides = taken[:, 0]
    keys, counts = np.unique(items.keys[decisions.actions], return_counts=True)
    effect_keys = keys[counts >= _FEWEST_OWN_ROWS]
    owners = effect_rows(effect_keys, items.keys[decisions.actions])
    chosen = Chosen(decisions.features, sides, owners, decisions.rewards)

    fitting, held = (chosen[rows] for rows in next(iter(folds(len(chosen), decisions.users, rng))))
    problem = Problem(fitting, items.features.shape[1] - 1, len(effect_keys))
    spreads, interaction = tune(problem, held)
    candidates = [
        _Candidate(
            "interaction", held.losses(logits_of(interaction, held)), lambda model: PairScorer(effect_keys, model)
        )
    ]
    if with_trees and not training.encoding.is_sparse and len(chosen) >= _FEWEST_TREE_ROWS:
        parts = [
            Columns.of(training.encoding),
            _columns_of(item_encoding.encoding, items.features.shape[1]),
            _columns_of(pair_encoding.encoding, pair_encoding.width),
        ]
        starts = [0, widths[0], widths[0] + items.features.shape[1]]
        columns = Columns.side_by_side(list(zip(parts, starts, strict=True)))
        candidates += _tree_candidates(training, columns, interaction, chosen, fitting, held)

    winner = _simplest_of_the_best(candidates)
    scorer = winner.refit(replace(problem, chosen=chosen).solve(spreads, interaction))
    effect_keys = effect_keys[: len(scorer.interaction.effects)]
    trials = [
        {"learner": each.name, "features": "context and item", "penalty": None, "score": None, "chosen": each is winner}
        | {"loss": float(each.losses.mean())}
        for each in candidates
    ]
    return Fitted(replace(scorer, effect_keys=effect_keys), trials=trials)


def _columns_of(encoding: Encoding, width: int) -> Columns:
    return Columns.of_numbers(width) if encoding.is_sparse else Columns.of(encoding)


def _tree_candidates(
    training: TrainingData, columns: Columns, interaction: Interaction, chosen: Chosen, fitting: Chosen, held: Chosen
) -> list[_Candidate]:
    try:
        from banditcert.learning.items.trees import PairTrees, crossed_features
    except (ImportError, OSError) as error:  # OSError: its compiled library, or the OpenMP that it needs, is missing
        training.notes.append(f"Boosted trees were not tried, because LightGBM could not be loaded ({error}).")
        return []
    chosen, fitting = (each[np.arange(0, len(each), -(-len(chosen) // _MOST_TREE_ROWS))] for each in (chosen, fitting))
    crossed = crossed_features(fitting)

    def candidate(name: str, interaction_share: float) -> _Candidate:
        trees = PairTrees(columns, crossed, interaction_share)
        scorer, rounds = trees.fit_while_better(interaction, fitting, held)
        is_real = np.ones((len(held), 1), bool)
        chances = scorer.rewards(held.contexts, held.sides[:, None], held.effect_rows[:, None], is_real)[:, 0]
        chances = chances.clip(1e-12, 1 - 1e-12)
        losses = held.losses(np.log(chances / (1 - chances)))
        return _Candidate(name, losses, lambda refitted: trees.fit(refitted, chosen, round(1.15 * rounds)))

    return [candidate("trees", 0), candidate("interaction+trees", 1)]


def _simplest_of_the_best(candidates: list[_Candidate]) -> _Candidate:
    """The interaction model, unless trees predict better by more than two standard errors."""
    simplest, best = candidates[0], min(candidates, key=lambda each: each.losses.mean())
    lead = simplest.losses - best.losses
    return best if lead.mean() > 2 * lead.std() / np.sqrt(len(lead)) else simplest
