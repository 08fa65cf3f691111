"""Cutting a tree back to the splits that pay on rows that did not choose them."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.search import leaf_for
from banditcert.learning.selection import lead, simplest_within_noise
from banditcert.models.rules import Leaf, Split, leaves

# A branch stays if it beats one action by this many standard errors. Validation picks among these, strictest first.
_STRICTNESS = (math.inf, 6.0, 4.5, 3.5, 2.5, 1.5)


def choices(tree: Split | Leaf, table: Floats) -> Ints:
    """The action that the tree plays in each row."""
    found = np.zeros(len(table), np.int64)
    for leaf, reaches in leaves(tree, table):
        found[reaches] = leaf.action
    return found


def pruned(tree: Split | Leaf, table: Floats, gains: Gains, strictness: float) -> Split | Leaf:
    """From the leaves up, replace each branch that does not clearly beat one action by that action."""
    if isinstance(tree, Leaf):
        return tree
    holds, leaf = tree.condition.holds(table), leaf_for(gains.means)
    yes, no = (
        pruned(branch, table[side], gains[side], strictness) for branch, side in ((tree.yes, holds), (tree.no, ~holds))
    )
    split = Split(tree.condition, yes, no)
    return split if lead(gains.of(choices(split, table)) - gains.of(leaf.action)) > strictness else leaf


def validated_size(
    grow: Callable[[Ints, int], Split | Leaf],
    depths: Sequence[int],
    table: Floats,
    gains: Gains,
    folds: Iterable[tuple[Ints, Ints]],
) -> tuple[int, float]:
    """Grow trees on each fold. Return the least depth and greatest strictness that do about as well as any elsewhere.

    Each depth is grown afresh, since the root of a deep tree need not be the best single question.
    """
    sizes = list(product(depths, _STRICTNESS))
    scores = np.zeros((len(sizes), len(gains)))
    for fitting, held in folds:
        trees, seen, seen_gains = {depth: grow(fitting, depth) for depth in depths}, table[fitting], gains[fitting]
        for row, (depth, strictness) in enumerate(sizes):
            tree = pruned(trees[depth], seen, seen_gains, strictness)
            scores[row, held] = gains[held].of(choices(tree, table[held]))
    return sizes[simplest_within_noise(-scores)]


def merged(tree: Split | Leaf) -> Split | Leaf:
    """The same rules, without the splits whose two sides play one action."""
    if isinstance(tree, Leaf):
        return tree
    yes, no = merged(tree.yes), merged(tree.no)
    is_idle = isinstance(yes, Leaf) and isinstance(no, Leaf) and yes.action == no.action
    return yes if is_idle else Split(tree.condition, yes, no)
