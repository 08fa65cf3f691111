"""The conditions that a rule may ask of each column, and the bins of rows that they tell apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.table import Source
from banditcert.models.rules import ABOVE_ALL, Condition, as_encoded

MOST_BINS = 32
_ALL_SUBSETS = 6  # up to this many categories, every subset is tried
_SURVEY_ROWS = 100_000


@dataclass(frozen=True)
class Binned:
    """One column's bins.

    Attributes:
        bins: each row's bin.
        holds: (conditions, bins): whether a condition holds in a bin.
        conditions: those that may be asked.
        is_yes_or_no: whether the column's only values are 0 and 1.
    """

    bins: Ints
    holds: Mask
    conditions: list[Condition]
    is_yes_or_no: bool = False

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return replace(self, bins=self.bins[rows])


def binned_columns(table: Floats, sources: list[Source], gains: Gains, wanted: Ints | None = None) -> list[Binned]:
    """The bins of each of the `wanted` columns that can tell rows apart."""
    found = [
        _categories(table[:, column].astype(np.int64), column, gains)
        if sources[column].feature.kind == "category"
        else _numbers(table[:, column], column, sources[column])
        for column in (range(len(sources)) if wanted is None else wanted.tolist())
        if not sources[column].is_unnamed
    ]
    return [each for each in found if each.conditions]


def _numbers(values: Floats, column: int, source: Source) -> Binned:
    is_missing = np.isnan(values)
    seen = values[~is_missing]
    thresholds = _thresholds(np.sort(seen[:: len(seen) // _SURVEY_ROWS + 1]), source)
    edges = np.array([as_encoded(each, source.centre, source.scale) for each in thresholds])
    bins = np.where(is_missing, len(edges) + 1, np.searchsorted(edges, values)).astype(np.uint8)
    if is_missing.any():
        choices = [(place, missing) for place in range(len(edges)) for missing in (False, True)] + [(len(edges), False)]
    else:  # the encoding then takes a missing number for the mean, which it makes 0
        choices = [(place, bool(edge >= 0)) for place, edge in enumerate(edges)]
    edges = np.append(edges, ABOVE_ALL)
    holds = np.array([[*(np.arange(len(edges)) <= place), missing] for place, missing in choices], bool)
    conditions = [Condition(column, float(edges[place]), missing) for place, missing in choices]
    raw = seen * source.scale + source.centre
    is_one, is_zero = np.abs(raw - 1) < 1e-6, np.abs(raw) < 1e-6
    return Binned(bins, holds, conditions, bool(is_one.any() and is_zero.any() and (is_one | is_zero).all()))


def _thresholds(ordered: Floats, source: Source) -> Iterator[float]:
    """Short numbers in the user's units, each well clear of any value seen, so that rounding cannot change a side."""
    distinct = np.unique(ordered).astype(np.float64)
    if len(distinct) <= MOST_BINS:
        places = np.arange(len(distinct) - 1)
    else:
        quantiles = ordered[np.arange(1, MOST_BINS) * len(ordered) // MOST_BINS]
        places = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
    raw, reach = distinct * source.scale + source.centre, len(distinct) // (8 * MOST_BINS)
    rounding = 1.5e-7 * np.abs(distinct) * source.scale + 1e-15 * np.abs(raw)  # float32 comes only after centring
    last = -math.inf
    for place in places.tolist():
        low, high = raw[max(place - reach, 0)], raw[min(place + 1 + reach, len(raw) - 1)]
        middle = (raw[place] + raw[place + 1]) / 2
        for digits in range(1, 17):
            number = float(f"{middle:.{digits}g}")
            above = min(max(int(np.searchsorted(raw, number)), 1), len(raw) - 1)
            room = max(rounding[above], rounding[above - 1], (raw[above] - raw[above - 1]) / 16)
            is_clear = min(raw[above] - number, number - raw[above - 1]) > room
            if is_clear and max(low, last) < number < high:
                yield (last := number)
                break


def _categories(codes: Ints, column: int, gains: Gains) -> Binned:
    """Each common category has a bin. The last is for all the others, and no condition holds there."""
    counts = np.bincount(codes)
    counts[0] = 0  # an unknown category
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_BINS)]
    bin_of = np.full(len(counts), len(common), np.uint8)
    bin_of[common] = np.arange(len(common))
    bins, members = bin_of[codes], range(len(common))
    subsets: list[tuple[int, ...]]
    if len(common) <= _ALL_SUBSETS:
        # The commonest category is the other side, so that a rare or new one goes with the crowd.
        subsets = [subset for size in members for subset in combinations(members[1:], size + 1)]
    else:
        subsets = [(member,) for member in members] + _ranked_subsets(bins, len(common), gains)
    holds = np.array([np.isin(np.arange(len(common) + 1), subset) for subset in subsets], bool)
    conditions = [Condition(column, codes=tuple(sorted(common[list(subset)].tolist()))) for subset in subsets]
    return Binned(bins, holds, conditions)


def _ranked_subsets(bins: Ints, count: int, gains: Gains) -> list[tuple[int, ...]]:
    """The first few categories, in the order of how much a rival action beats the best one in them."""
    totals = gains.totals(bins.astype(np.int64), count + 1)[:count]
    means = totals[:, :-1] / np.maximum(totals[:, -1:], 1)
    best, *rivals = np.argsort(-gains.means)[:3]
    orders = [np.argsort(means[:, best] - means[:, rival]).tolist() for rival in rivals]
    return [tuple(order[:size]) for order in orders for size in range(2, count - 1)]
