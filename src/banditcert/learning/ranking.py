"""Learning a ranker. Any learner fits the scorer, with each row's position among its features."""

import copy
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.features.feature import Feature
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.logs.structure.rankings import POSITION
from banditcert.policies.choice import ChoiceRule
from banditcert.policies.lists import Layout
from banditcert.serving.player import Player

_WEIGHT_QUANTILE, _BEYOND_CHANCE, _FEWEST_REWARDS = 0.99, 3, 5


def with_position(training: TrainingData) -> TrainingData:
    """The same rows. In a log of ranked lists, their features then start with a column for each position."""
    if (ranking := training.log.records.ranking) is None:
        return training
    count, encoding, placed = len(ranking.labels), training.encoding, copy.copy(training)
    position = Feature(POSITION, "category", count, categories=tuple(map(str, range(count))))
    cells = encoding.sparse_cells and encoding.sparse_cells + 1
    placed.encoding = replace(encoding, features=(position, *encoding.features), sparse_cells=cells)
    return placed


def as_ranker(player: Player, log: Log) -> Player:
    """From a player that was fitted `with_position` to this log. If that has no lists, it stays as it is."""
    if (ranking := log.records.ranking) is None:
        return player
    encoding = replace(player.encoding, features=player.encoding.features[1:])
    return replace(player, encoding=encoding, rule=ChoiceRule(floor=player.floor), layout=_layout(log, ranking.labels))


def _layout(log: Log, labels: tuple[int, ...]) -> Layout:
    """Positions choose in the order of what a random item earns in them. Within the noise, they keep the page's."""
    records, count = log.records, len(labels)
    assert records.positions is not None
    outcomes = 1 - log.unit_rewards() if log.lower_is_better else log.unit_rewards()
    weights = np.minimum(1 / log.propensities, np.quantile(1 / log.propensities, _WEIGHT_QUANTILE))
    weights *= 1 if records.weights is None else records.weights
    sizes = np.maximum(np.bincount(records.positions, weights, count), 1e-300)
    means = np.bincount(records.positions, weights * outcomes, count) / sizes
    error = outcomes.std() * np.sqrt(count * (weights @ weights)) / weights.sum()
    order = np.argsort(2 * error * np.arange(count) - means, kind="stable").tolist()
    return Layout(labels, order, _specificity(log, records.positions, outcomes, weights, means[records.positions]))


def _specificity(log: Log, positions: Ints, outcomes: Floats, weights: Floats, attention: Floats) -> float:
    """How much of an item's liking for a position is real. Most often one order of items suits every position."""
    items = np.unique(log.records.actions, return_inverse=True)[1]
    appeal = np.bincount(items, weights * outcomes) / np.maximum(np.bincount(items, weights * attention), 1e-300)
    expected = appeal[items] * attention
    cells = np.unique(items * (int(positions.max()) + 1) + positions, return_inverse=True)[1]
    noise = np.bincount(cells, weights**2 * expected) * np.sum((outcomes - expected) ** 2) / max(expected.sum(), 1e-300)
    # In a cell with hardly any rewards, one of them would pass for a liking.
    is_counted = np.bincount(cells, weights * expected) ** 2 > _FEWEST_REWARDS * noise
    misfits = np.bincount(cells, weights * (outcomes - expected))[is_counted] ** 2 / np.maximum(
        noise[is_counted], 1e-300
    )
    # Each item's own appeal was fitted, which takes up its cells' shares of its rewards.
    fitted = np.bincount(cells, weights * expected / np.maximum(np.bincount(items, weights * expected), 1e-300)[items])
    freedom = max(float(np.sum(1 - fitted[is_counted])), 1)
    if misfits.sum() < freedom + _BEYOND_CHANCE * np.sqrt(2 * freedom):
        return 0.0
    return float(1 - freedom / misfits.sum())
