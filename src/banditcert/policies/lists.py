"""How rankers draw lists. Each shows its best list, but for its floor: the share of requests that get a random one.

So the chance of an item in a position, and that of a whole list, are both exact. A list is (rows, positions) places
among each row's candidates, and ends in NO_CANDIDATE if there are too few of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.errors import InputError


@dataclass(frozen=True)
class Layout:
    """The positions of a ranker's lists.

    Attributes:
        labels: what its log called them, from the top.
        order: their numbers, counted from 0, in the order in which they choose an item. The most rewarding is first.
        specificity: how far each goes by its own scores, from 0 to 1. The rest is their mean over the positions.
    """

    labels: Sequence[int]
    order: Sequence[int]
    specificity: float = 1.0

    def __post_init__(self) -> None:
        if not self.labels or sorted(self.order) != list(range(len(self.labels))) or not 0 <= self.specificity <= 1:
            raise InputError("A ranker must fill each of its positions once, and have a specificity from 0 to 1.")

    def __len__(self) -> int:
        return len(self.labels)


class ListPlay(NamedTuple):
    """One ranker in some rows: its `share` of the requests, its `floor`, its `best` lists, and what it may show."""

    share: float
    floor: float
    best: Ints
    is_offered: Mask


def assigned(scores: Sequence[Floats], is_offered: Mask, order: Sequence[int]) -> Ints:
    """Each position in turn takes its best candidate that is left. `scores` has (rows, places) for each position."""
    rows, sizes = np.arange(len(is_offered)), is_offered.sum(1)
    lists, is_left = np.empty((len(rows), len(order)), int), is_offered.copy()
    for position in order:
        is_shown = position < sizes
        lists[:, position] = best = np.where(is_left, scores[position], -np.inf).argmax(1)
        is_left[rows, best] &= ~is_shown
    return np.where(np.arange(len(order)) < sizes[:, None], lists, NO_CANDIDATE)


def draw_lists(plays: Sequence[ListPlay], rng: np.random.Generator) -> Ints:
    """For each row, draw a ranker by the shares, and then its list."""
    rows, length = plays[0].best.shape
    chosen = np.searchsorted(np.cumsum([play.share for play in plays[:-1]]), rng.random(rows), "right")
    lists, levels = np.empty((rows, length), int), rng.random(rows)
    for number, play in enumerate(plays):
        lists[chosen == number] = play.best[chosen == number]
        if (explores := (chosen == number) & (levels < play.floor)).any():
            is_offered = play.is_offered[explores]
            lists[explores] = assigned([rng.random(is_offered.shape)] * length, is_offered, range(length))
    return lists


def chances(plays: Sequence[ListPlay], lists: Ints) -> tuple[Floats, Floats]:
    """The chance of each item of the `lists` in its position, which is 0 for an empty one, and that of each list."""
    is_shown = lists != NO_CANDIDATE
    of_items, of_lists = np.zeros(lists.shape), np.zeros(len(lists))
    for share, floor, best, is_offered in plays:
        is_best, may_show = best == lists, np.take_along_axis(is_offered, lists, 1)
        left = np.maximum(is_offered.sum(1, keepdims=True) - np.arange(lists.shape[1]), 1)
        of_items += share * ((1 - floor) * is_best + floor * may_show / left[:, :1])
        at_random = np.prod(may_show / left, 1, where=is_shown)
        of_lists += share * ((1 - floor) * is_best.all(1, where=is_shown) + floor * at_random)
    # A long random list is rarer than a float can say. Overstating that only lowers its weight.
    return of_items * is_shown, np.maximum(of_lists, np.finfo(float).tiny)
