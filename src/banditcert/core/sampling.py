"""Choosing some of a log's rows."""

import numpy as np

from banditcert.core.arrays import Ints


def thinned(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    """The sorted `rows`, or a sorted random sample of them if there are more than `most`."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def training_size(units: int, certified_share: float) -> int:
    """How many of a log's rows, or users, train the policy. Each side gets at least one."""
    return min(max(round(units * (1 - certified_share)), 1), units - 1)
