"""Choosing some of a log's rows."""

import numpy as np

from banditcert.core.arrays import Floats, Ints


def thinned(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    """The sorted `rows`, or a sorted random sample of them if there are more than `most`."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def representative(rows: Ints, weights: Floats | None, rng: np.random.Generator, heaviest: float | None = None) -> Ints:
    """A sample of `rows` that needs no sampling weights. `weights` are those of the whole log, if it has any.

    The pieces of a large log are thinned alike if each is given the same `heaviest` weight.
    """
    if weights is None:
        return rows
    return rows[rng.random(len(rows)) * (heaviest or weights[rows].max()) < weights[rows]]


def training_size(units: int, certified_share: float) -> int:
    """How many of a log's rows, or users, train the policy. Each side gets at least one."""
    return min(max(round(units * (1 - certified_share)), 1), units - 1)


def first_times(users: Ints, times: Floats) -> Floats:
    """Each user's earliest time, for users who are numbered from 0."""
    starts = np.full(int(users.max()) + 1, np.inf)
    np.minimum.at(starts, users, times)
    return starts
