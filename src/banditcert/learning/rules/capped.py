"""Rules that keep within a cap. They never draw lots, so each leaf has one first choice for all its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from banditcert.core.arrays import Floats, Ints
from banditcert.core.batching import RowBatch
from banditcert.core.decisions import Candidates
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.offers import best_places, chosen_places, mean_by_first_choice, numbers_at
from banditcert.learning.rules.pruning import merged
from banditcert.learning.rules.search import leaf_for
from banditcert.learning.spending import Caps
from banditcert.models.rules import Leaf, Split, leaves

_PRICES = 9


@dataclass(frozen=True)
class Rows(RowBatch):
    """The rows that rules are fitted to: their table, and what each could choose among."""

    table: Floats
    candidates: Candidates

    def actions(self, tree: Split | Leaf) -> Ints:
        """The one that the tree plays in each."""
        return numbers_at(chosen_places(tree, self.table, self.candidates), self.candidates)

    def are_within(self, tree: Split | Leaf, caps: Caps, limits: Floats) -> bool:
        return bool((caps.uses[:, self.actions(tree)].mean(1) <= limits).all())


def capped_tree(grow: Callable[[Gains], Split | Leaf], rows: Rows, gains: Gains, caps: Caps) -> Split | Leaf:
    """Put a price on what the caps limit, and bisect on it. Keep the tree on the way that earns most within them."""
    pressure = (caps.uses / np.maximum(caps.limits, 1e-9)[:, None]).sum(0)[:-1]
    pressure = pressure / max(pressure.max(), 1e-300)
    price, low, high, found = 0.0, 0.0, np.inf, []
    for _ in range(_PRICES):
        tree = grow(replace(gains, offsets=gains.offsets - price * pressure))
        found.append(within_caps(tree, rows, gains, caps))
        if rows.are_within(tree, caps, caps.limits):
            if price == 0:
                break
            high = price
        else:
            low = price
        first_guess = np.ptp(gains.means) + 4 * gains.values.std() / np.sqrt(len(gains))
        price = (low + high) / 2 if high < np.inf else 2 * price or first_guess
    return max(found, key=lambda tree: gains.of(rows.actions(tree)).sum())


def within_caps(tree: Split | Leaf, rows: Rows, gains: Gains, caps: Caps) -> Split | Leaf:
    """The same splits, with the first choices that earn most within the caps. After those, the thriftiest come."""
    rankings, earned, used, least = [], [], [], 0.0
    for _, reaches in leaves(tree, rows.table):
        means, candidates, share = gains[reaches].means, rows.candidates[reaches], reaches.mean()
        rankings.append(means if candidates.listed is None else means - caps.thrift[:-1])
        fallbacks = numbers_at(best_places(means - caps.thrift[:-1], candidates), candidates)
        earned.append(share * mean_by_first_choice(means - means.max(), fallbacks, candidates))
        used.append([share * mean_by_first_choice(uses, fallbacks, candidates) for uses in caps.uses])
        least += share * caps.uses[:, fallbacks].mean(1)
    one_each = LinearConstraint(np.kron(np.eye(len(rankings)), np.ones(len(gains.offsets))), 1, 1)
    # A leaf's share of later rows will differ a little, so leave room for that.
    limits = np.maximum(caps.limits - caps.margins(len(gains)), least)
    within, values = LinearConstraint(np.hstack(used), ub=limits * (1 + 1e-9)), np.concatenate(earned)
    solution = milp(-values / (np.ptp(values) or 1), integrality=1, bounds=Bounds(0, 1), constraints=[one_each, within])
    first_choices = solution.x.reshape(len(rankings), -1).argmax(1).tolist()
    return merged(_with_leaves(tree, map(leaf_for, rankings, first_choices)))


def _with_leaves(tree: Split | Leaf, new: Iterator[Leaf]) -> Split | Leaf:
    if isinstance(tree, Leaf):
        return next(new)
    return Split(tree.condition, _with_leaves(tree.yes, new), _with_leaves(tree.no, new))
