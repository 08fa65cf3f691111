"""Rules that keep within a cap. They never draw lots, so each leaf is treated wholly or not at all."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from banditcert.core.arrays import Floats
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.pruning import choices, merged
from banditcert.learning.rules.search import leaf_for
from banditcert.learning.spending import Caps
from banditcert.models.rules import Leaf, Split, leaves

_PRICES = 9


def capped_tree(grow: Callable[[Gains], Split | Leaf], table: Floats, gains: Gains, caps: Caps) -> Split | Leaf:
    """Put a price on what the caps limit, and bisect on it. Keep the tree on the way that earns most within them."""
    pressure = (caps.uses / np.maximum(caps.limits, 1e-9)[:, None]).sum(0)[:-1]
    pressure = pressure / max(pressure.max(), 1e-300)
    price, low, high, found = 0.0, 0.0, np.inf, []
    for _ in range(_PRICES):
        tree = grow(replace(gains, offsets=gains.offsets - price * pressure))
        found.append(within_caps(tree, table, gains, caps))
        if (caps.uses[:, choices(tree, table)].mean(1) <= caps.limits).all():
            if price == 0:
                break
            high = price
        else:
            low = price
        first_guess = np.ptp(gains.means) + 4 * gains.values.std() / np.sqrt(len(gains))
        price = (low + high) / 2 if high < np.inf else 2 * price or first_guess
    return max(found, key=lambda tree: gains.of(choices(tree, table)).sum())


def within_caps(tree: Split | Leaf, table: Floats, gains: Gains, caps: Caps) -> Split | Leaf:
    """The same splits, with the actions in the leaves that earn most within the caps."""
    reached = [reaches for _, reaches in leaves(tree, table)]
    shares, means = np.mean(reached, 1), np.array([gains[reaches].means for reaches in reached])
    one_each = LinearConstraint(np.kron(np.eye(len(shares)), np.ones(means.shape[1])), 1, 1)
    # A leaf's share of later rows will differ a little, so leave room for that.
    limits = np.maximum(caps.limits - caps.margins(len(table)), caps.least)
    within = LinearConstraint(np.kron(shares, caps.uses[:, :-1]), ub=limits * (1 + 1e-9))
    earned = (shares[:, None] * (means - means.max(1, keepdims=True))).ravel()
    solution = milp(-earned / (np.ptp(earned) or 1), integrality=1, bounds=Bounds(0, 1), constraints=[one_each, within])
    actions = solution.x.reshape(means.shape).argmax(1).tolist()
    return merged(_with_leaves(tree, map(leaf_for, means, actions)))


def _with_leaves(tree: Split | Leaf, new: Iterator[Leaf]) -> Split | Leaf:
    if isinstance(tree, Leaf):
        return next(new)
    return Split(tree.condition, _with_leaves(tree.yes, new), _with_leaves(tree.no, new))
