"""Describing any learned policy: the features that it leans on, and a small tree that plays much as it does."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.core.seeds import stream
from banditcert.learning.rules.bins import binned_columns, sources_of
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.pruning import choices, merged, pruned
from banditcert.learning.rules.search import best_tree
from banditcert.learning.rules.wording import Wording
from banditcert.learning.training_data import TrainingData
from banditcert.models.columns import Columns
from banditcert.serving.player import Player

_ROWS, _SHUFFLED_ROWS, _MOST_FEATURES, _MOST_TREE_COLUMNS = 4000, 400, 20, 10
_FEWEST_ROWS, _STRICTNESS, _SMALLEST_LEAF_SHARE = 100, 3.0, 0.02


def explain(player: Player, training: TrainingData, seed: int, rules: list[dict[str, Any]]) -> dict[str, Any]:
    """The certificate's `importances` and `rules`. Unless the policy has `rules` of its own, also `rules_agreement`."""
    encoding, rng = training.encoding, stream(seed, "explanation")
    if player.scorer.reads_items or encoding.is_sparse or len(training) < _FEWEST_ROWS:
        return {"rules": rules}
    player, every = replace(player, rule=replace(player.rule, floor=0)), Candidates(len(player.actions))
    features = training.decisions(most=_ROWS).features
    features = features[rng.permutation(len(features))]
    played = player.play(features, every)[0]
    leanings = _leanings(features, played)

    ends = np.cumsum([feature.size + feature.flags_missing for feature in encoding.features], dtype=int)
    blocks = [
        np.arange(end - each.size - each.flags_missing, end) for end, each in zip(ends, encoding.features, strict=True)
    ]
    likeliest = sorted(range(len(blocks)), key=lambda place: -leanings[blocks[place]].max(initial=0))[:_MOST_FEATURES]
    importances = {}
    for place in likeliest:
        shuffled = features[:_SHUFFLED_ROWS].copy()
        shuffled[:, blocks[place]] = np.roll(shuffled[:, blocks[place]], 1, axis=0)
        changes = player.play(shuffled, every)[0] - played[:_SHUFFLED_ROWS]
        importances[encoding.features[place].name] = float(np.abs(changes).sum(1).mean() / 2)
    ranked = dict(
        sorted(((name, share) for name, share in importances.items() if share > 1e-3), key=lambda item: -item[1])
    )
    if rules:
        return {"importances": ranked, "rules": rules}
    return {"importances": ranked} | _approximation(features, played, ranked, training)


def _leanings(features: Floats, played: Floats) -> Floats:
    """For each column, its largest covariance with an action's probability, in units of its own deviation."""
    return np.abs((played - played.mean(0)).T @ features).max(0) / (features.std(0) + 1e-6)


def _approximation(
    features: Floats, played: Floats, importances: dict[str, float], training: TrainingData
) -> dict[str, Any]:
    """Fitted on half of the rows. Its agreement is measured on the other half."""
    table, sources = Columns.of(training.encoding).table(features), sources_of(training.encoding)
    half, count = len(table) // 2, played.shape[1]
    gains = Gains(played[:half].argmax(1), np.ones(half), np.zeros(count))
    importance = [importances.get(source.feature.name, 0) for source in sources]
    wanted: Ints = np.lexsort((-_leanings(np.nan_to_num(table), played), np.negative(importance)))[:_MOST_TREE_COLUMNS]
    binned = binned_columns(table[:half], sources, gains, wanted)
    tree = best_tree(binned, gains, 2, max(5, round(_SMALLEST_LEAF_SHARE * half)))
    tree = merged(pruned(tree, table[:half], gains, _STRICTNESS))
    agreement = played[np.arange(half, len(table)), choices(tree, table[half:])].mean()
    return {
        "rules": Wording(sources, binned, training.action_ids).rules(tree, table),
        "rules_agreement": float(agreement),
    }
