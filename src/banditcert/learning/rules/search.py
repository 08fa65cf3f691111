"""Finding the tree with the highest total score.

Up to depth 2 the search is exact over the bins, so it finds an interaction that no single split shows. A deeper tree
takes the root of the best tree of depth 2, and searches again on each side.
"""

from itertools import combinations_with_replacement

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.rules.bins import Binned
from banditcert.learning.rules.gains import Gains
from banditcert.models.rules import Leaf, Split

# A column's place among the binned ones, and a condition's place among its conditions.
Question = tuple[int, int]


def best_tree(columns: list[Binned], gains: Gains, depth: int, fewest: int) -> Split | Leaf:
    """The tree of at most this depth, with at least `fewest` rows in each leaf."""
    root = None if depth == 0 or len(gains) < 2 * fewest else _best_root(columns, gains, depth > 1, fewest)
    if root is None:
        return leaf_for(gains.means)
    column, place = columns[root[0]], root[1]
    holds = column.holds[place][column.bins]
    yes, no = (best_tree([each[side] for each in columns], gains[side], depth - 1, fewest) for side in (holds, ~holds))
    return Split(column.conditions[place], yes, no)


def leaf_for(means: Floats, action: int | None = None) -> Leaf:
    """A leaf that plays `action`, by default the best. Its scores are the means, with that one's on top."""
    scores = means.copy()
    scores[means.argmax() if action is None else action] = means.max() + 1e-9
    return Leaf(tuple(scores.tolist()))


def single_split_values(columns: list[Binned], gains: Gains, fewest: int) -> Floats:
    """For each column, the total score of the best tree that asks one question, about it."""
    return np.array([np.add(*_leaf_values(column, gains, fewest)).max() for column in columns])


def _best_root(columns: list[Binned], gains: Gains, looks_ahead: bool, fewest: int) -> Question | None:
    # For each question, the most that can be had on each of its two sides.
    sides = [list(_leaf_values(column, gains, fewest)) for column in columns]
    for first, second in combinations_with_replacement(range(len(columns)), 2) if looks_ahead else ():
        both, only_first, only_second, neither = _quarters(columns[first], columns[second], gains, fewest)
        for column, axis, yes, no in (
            (first, 1, both + only_first, only_second + neither),
            (second, 0, both + only_second, only_first + neither),
        ):
            np.maximum(sides[column][0], yes.max(axis), out=sides[column][0])
            np.maximum(sides[column][1], no.max(axis), out=sides[column][1])
    values = [yes + no for yes, no in sides]
    if not values:
        return None
    best = int(np.argmax([each.max() for each in values]))
    unsplit = gains.means.max() * len(gains)
    return (best, int(values[best].argmax())) if values[best].max() > unsplit + 1e-9 * len(gains) else None


def _value(totals: Floats, fewest: int) -> Floats:
    """The score of a leaf with these totals. One with too few rows is not allowed."""
    return np.where(totals[..., -1] > fewest - 0.5, totals[..., :-1].max(-1), -np.inf)


def _leaf_values(column: Binned, gains: Gains, fewest: int) -> tuple[Floats, Floats]:
    totals = gains.totals(column.bins.astype(np.int64), column.holds.shape[1])
    yes = column.holds @ totals
    return _value(yes, fewest), _value(totals.sum(0) - yes, fewest)


def _quarters(first: Binned, second: Binned, gains: Gains, fewest: int) -> list[Floats]:
    """For each pair of conditions, the values of the leaves where both hold, the first, the second and neither."""
    shape = first.holds.shape[1], second.holds.shape[1]
    totals = gains.totals(first.bins.astype(np.int64) * shape[1] + second.bins, shape[0] * shape[1])
    by_second_bin = (first.holds @ totals.reshape(shape[0], -1)).reshape(len(first.holds), shape[1], -1)
    both, in_first = second.holds.astype(float) @ by_second_bin, by_second_bin.sum(1, keepdims=True)
    in_second = second.holds @ totals.reshape(*shape, -1).sum(0)
    quarters = both, in_first - both, in_second - both, totals.sum(0) - in_first - in_second + both
    return [_value(each, fewest) for each in quarters]
