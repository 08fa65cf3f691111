"""Describing any learned policy: the features that it leans on, and a small tree that plays much as it does."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.matrices import Matrix, as_dense, column_spreads
from banditcert.core.seeds import stream
from banditcert.features.encoding import Encoding
from banditcert.learning.rules.bins import binned_columns
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.offers import chosen_places, numbers_at, offered_shares
from banditcert.learning.rules.pruning import merged, pruned
from banditcert.learning.rules.search import best_tree
from banditcert.learning.rules.table import RuleTable
from banditcert.learning.rules.wording import Wording
from banditcert.learning.training_data import TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.serving.player import Player

_ROWS, _CELLS, _SHUFFLED_ROWS, _MOST_FEATURES, _MOST_TREE_COLUMNS = 4000, 20_000_000, 400, 20, 10
_FEWEST_ROWS, _STRICTNESS, _SMALLEST_LEAF_SHARE = 100, 3.0, 0.02


def explain(
    player: Player, training: TrainingData, seed: int, rules: list[dict[str, Any]], is_free: bool
) -> dict[str, Any]:
    """The certificate's `importances` and `rules`. Unless the policy has `rules` of its own, also `rules_agreement`.

    A policy that `is_free` plays any of its actions, whatever a row offers.
    """
    if len(training) < _FEWEST_ROWS:
        return {"rules": rules}
    player = replace(player, rule=replace(player.rule, floor=0))
    sample = training.sample_for(player.scorer, _ROWS, _CELLS)
    sample = replace(sample, candidates=Candidates(sample.action_count)) if is_free else sample
    sample = sample[stream(seed, "explanation").permutation(len(sample))]
    played = player.play(sample.features, sample.candidates)[0]
    numbers = numbers_at(played.argmax(1), sample.candidates)
    # What each row would rather play. An action that is seldom on offer counts for more where it is taken.
    likings = Gains(numbers, 1 / offered_shares(sample.candidates)[numbers], np.zeros(sample.action_count))
    has_tree = sample.action_count <= MAX_ACTIONS and len(sample) >= _FEWEST_ROWS / 2
    has_tree &= training.log.spec.action_range is None  # no few cells stand for a band that moves with the context
    table = RuleTable.of(training, sample.features, likings if has_tree else None)
    importances = _importances(player, sample, played, table)
    if rules or not has_tree:
        return {"importances": importances, "rules": rules}
    return {"importances": importances} | _approximation(sample, played, likings, table, importances, training)


def _importances(player: Player, sample: Decisions, played: Floats, table: RuleTable) -> dict[str, float]:
    """For the likeliest features, the share of decisions that change when each row is given the next one's."""
    some = sample[:_SHUFFLED_ROWS]
    blocks = [*_blocks(player.encoding), *((each.name, np.array([place])) for place, each in table.indexed.items())]
    places = np.concatenate([np.empty(0, int), *(block for _, block in blocks if len(block) <= MAX_ACTIONS)])
    leanings = np.full(player.encoding.width, np.inf)  # a wide sparse column is always tried
    leanings[places] = _leanings(sample.features[:, places], played) if len(places) else 0
    blocks.sort(key=lambda named: -leanings[named[1]].max(initial=0))
    of_contexts = ((name, _shifted(some.features, block), some.candidates) for name, block in blocks[:_MOST_FEATURES])
    changes = {}
    for name, features, candidates in chain(of_contexts, _with_shuffled_items(player, some)):
        changed = player.play(features, candidates)[0] - played[: len(some)]
        changes[name] = float(np.abs(changed).sum(1).mean() / 2)
    return {name: changes[name] for name in sorted(changes, key=lambda name: -changes[name]) if changes[name] > 1e-3}


def _blocks(encoding: Encoding, start: int = 0) -> Iterator[tuple[str, Ints]]:
    """Each feature's name, and its places among the encoded ones."""
    for feature, first, _ in encoding.layout:
        yield feature.name, start + first + np.arange(feature.size + feature.flags_missing)


def _shifted(features: Matrix, block: Ints) -> Matrix:
    """Each row gets the entries of the row before it in these columns."""
    is_in_block = np.zeros(features.shape[1], features.dtype)
    is_in_block[block] = 1
    part = features * is_in_block
    part = part if isinstance(part, np.ndarray) else part.tocsr()
    return features - part + part[np.roll(np.arange(features.shape[0]), 1)]


def _with_shuffled_items(player: Player, some: Decisions) -> Iterator[tuple[str, Matrix, Candidates]]:
    """For each feature of an item or a pair: the rows, with each candidate given another's."""
    encoding, features, is_real = player.candidate_encoding, some.candidates.features, some.candidates.is_real
    if encoding is None or features is None:
        return
    items = encoding.item_encoding
    blocks = [*_blocks(items.encoding), *_blocks(encoding.pair_encoding.encoding, items.width)]
    for place, (name, (_, block)) in enumerate(zip(encoding.feature_names[:_MOST_FEATURES], blocks, strict=False)):
        if items.columns is not None and place < len(items.encoding.features):  # only the commonest were kept
            block = np.flatnonzero(np.isin(items.columns, block))
        shuffled = features.copy()
        shuffled[is_real] = _shifted(features[is_real], block)
        yield name, some.features, replace(some.candidates, features=shuffled)


def _leanings(features: Matrix, played: Floats) -> Floats:
    """For each column, its largest covariance with a candidate's probability, in units of its own deviation."""
    centred = (played - played.mean(0))[:, :MAX_ACTIONS]
    return np.abs(as_dense(features.T @ centred)).max(1) / (column_spreads(features) + 1e-6)


def _approximation(
    sample: Decisions,
    played: Floats,
    likings: Gains,
    rule_table: RuleTable,
    importances: dict[str, float],
    training: TrainingData,
) -> dict[str, Any]:
    """Fitted on half of the rows. Its agreement is measured on the other half."""
    table, sources, half = rule_table(sample.features), rule_table.sources, len(sample) // 2
    gains = likings[np.arange(half)]
    importance = [importances.get(each.name if each.feature.is_indexed else each.feature.name, 0) for each in sources]
    wanted: Ints = np.lexsort((-_leanings(np.nan_to_num(table), played), np.negative(importance)))[:_MOST_TREE_COLUMNS]
    binned = binned_columns(table[:half], sources, gains, wanted)
    tree = best_tree(binned, gains, 2, max(5, round(_SMALLEST_LEAF_SHARE * half)))
    tree = merged(pruned(tree, table[:half], gains, _STRICTNESS))
    agreement = played[np.arange(len(sample)), chosen_places(tree, table, sample.candidates)][half:].mean()
    wording = Wording(sources, binned, training.action_ids, sample.candidates)
    return {"rules": wording.rules(tree, table), "rules_agreement": float(agreement)}
