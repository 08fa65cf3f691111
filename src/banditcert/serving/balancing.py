"""Drawing for many rows together, so that each keeps its own chances and their totals are nearly as expected.

This is the cube method of Deville and Tillé. Independent draws would miss a total by about its square root.
"""

import math

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask

_ROUNDING = 1e-12


def balanced_draw(chances: Floats, uses: Floats, rng: np.random.Generator) -> Ints:
    """Draw a column in each row of the (rows, k) `chances`. The (k, things) `uses` are from 0 to 1.

    Each thing's total use is within `most_imbalance(uses)` of its expectation.
    """
    if len(uses) == 1 or not len(chances):
        return np.zeros(len(chances), int)
    # Each row's range of columns is halved until one is left, and each halving is balanced over all the rows.
    rows, drawn = np.arange(len(chances)), np.zeros(len(chances), int)
    for level in reversed(range(_halvings(uses))):
        starts = np.arange(0, len(uses), 1 << level)
        mass = np.pad(np.add.reduceat(chances, starts, 1), ((0, 0), (0, 1)))
        used = np.stack([np.pad(np.add.reduceat(chances * use, starts, 1), ((0, 0), (0, 1))) for use in uses.T], 2)
        means = used / np.maximum(mass, np.finfo(float).tiny)[..., None]
        first, second = (rows, 2 * drawn), (rows, 2 * drawn + 1)
        chance_of_second = mass[second] / (mass[first] + mass[second])
        drawn = 2 * drawn + _balanced_coins(chance_of_second, means[second] - means[first], rng)
    return drawn


def most_imbalance(uses: Floats) -> int:
    """Each halving leaves one row unbalanced for each thing."""
    return _halvings(uses) * uses.shape[1]


def _halvings(uses: Floats) -> int:
    return math.ceil(math.log2(len(uses)))


def _balanced_coins(chances: Floats, effects: Floats, rng: np.random.Generator) -> Mask:
    """Toss a coin for each row. Chance moves at random within small groups, in a direction that changes no total."""
    chances, size = chances.copy(), effects.shape[1] + 1
    undecided = rng.permutation(len(chances))
    while len(undecided := undecided[np.abs(chances[undecided] - 0.5) < 0.5 - _ROUNDING]) >= size:
        groups = undecided[: len(undecided) // size * size].reshape(-1, size)
        direction = np.linalg.qr(effects[groups], "complete")[0][..., -1]
        with np.errstate(divide="ignore"):
            to_ends = np.stack([1 - chances[groups], -chances[groups]]) / direction
        forward, back = to_ends.max(0).min(1), to_ends.min(0).max(1)  # the steps that first take a chance to 0 or 1
        step = np.where(rng.random(len(groups)) * (forward - back) < -back, forward, back)  # its mean is 0
        chances[groups] += step[:, None] * direction
    return rng.random(len(chances)) < chances
