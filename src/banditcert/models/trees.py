"""Boosted trees, scored without walking down them.

Number a tree's leaves from left to right. A node that sends a row right rules out the leaves of its left branch,
whether or not the row reaches that node. The row's leaf is then the first that no node rules out. With a bit for each
leaf, that is a few array operations over all the nodes at once, however deep the trees are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.checks import whole_number
from banditcert.core.storage import State
from banditcert.models.columns import Columns
from banditcert.models.links import sigmoid
from banditcert.models.saved_arrays import saved_indices, saved_numbers
from banditcert.models.scorer import Scorer

MOST_LEAVES = 32  # the bits of a uint32
# Rows and trees are taken in blocks that stay in the processor's cache.
_BLOCK_ROWS, _BLOCK_CELLS = 128, 1 << 17


@dataclass(frozen=True, eq=False)
class Questions:
    """The distinct questions that nodes ask of a row: those about numbers, and then those about categories."""

    number_columns: Ints
    thresholds: Floats  # a number above its threshold goes right
    missing_goes_right: Ints  # 0 or 1
    category_columns: Ints  # counted among the categories
    category_goes_right: Ints  # (those questions, the most codes that a category has): 0 or 1

    def __len__(self) -> int:
        return len(self.number_columns) + len(self.category_columns)

    def goes_right(self, numbers: Floats, codes: Ints) -> Array:
        """(questions, rows) booleans, given (columns, rows) numbers and codes."""
        missing = np.isnan(numbers)
        filled = np.concatenate([np.where(missing, -np.inf, numbers), np.where(missing, np.inf, numbers)])
        asked = filled.take(self.number_columns + len(numbers) * self.missing_goes_right, 0)
        by_category = np.take_along_axis(self.category_goes_right, codes[self.category_columns], 1)
        return np.concatenate([asked > self.thresholds[:, None], by_category > 0])

    @classmethod
    def from_state(cls, state: State, columns: Columns) -> Self:
        numbers = saved_indices(state, "number_columns", (None,), len(columns.numbers))
        categories = saved_indices(state, "category_columns", (None,), len(columns.category_sizes))
        codes = columns.category_sizes.max(initial=0) + 1
        return cls(
            numbers,
            saved_numbers(state, "thresholds", numbers.shape),
            saved_indices(state, "missing_goes_right", numbers.shape, 2),
            categories,
            saved_indices(state, "category_goes_right", (len(categories), codes), 2).astype(np.uint8),
        )


@dataclass(frozen=True, eq=False)
class TreeScorer(Scorer):
    """Each action's expected reward: the sigmoid of its intercept plus a leaf from each tree that serves it."""

    width: int  # of the encoded features
    columns: Columns
    questions: Questions
    asks: Ints  # (trees, nodes): each node's question
    left_leaves: Ints  # (trees, nodes) uint32: a bit for each leaf of the node's left branch. 0 pads a small tree
    leaf_values: Floats  # (trees, nodes + 1)
    tree_actions: Ints  # (trees,): the action that each serves, or -1 for all
    intercepts: Floats  # (K,)

    kind = "trees"
    unit = "reward"

    def scores(self, features: Floats) -> Floats:
        logits = np.tile(self.intercepts, (len(features), 1))
        step = max(_BLOCK_ROWS, _BLOCK_CELLS // max(self.leaf_values.size, self.width))
        for start in range(0, len(features), step):
            rows = slice(start, start + step)
            logits[rows] += self._leaves(features[rows]).T @ self._serves
        return sigmoid(logits)

    def _leaves(self, features: Floats) -> Floats:
        """(trees, rows): the value of the leaf that each row reaches."""
        table, number_count = self.columns.table(features).T, len(self.columns.numbers)
        goes_right = self.questions.goes_right(table[:number_count], table[number_count:].astype(np.int64))
        goes_right = goes_right.astype(np.uint32)
        trees, leaves = self.leaf_values.shape
        ruled_out = np.empty((trees, len(features)), np.uint32)
        step = max(1, _BLOCK_CELLS // (leaves * len(features)))
        for start in range(0, trees, step):
            block = slice(start, start + step)
            by_node = goes_right.take(self.asks[block], 0)
            by_node *= self.left_leaves[block, :, None]
            np.bitwise_or.reduce(by_node, 1, out=ruled_out[block])
        first_leaf = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # the number of trailing ones
        return self.leaf_values.take(first_leaf + leaves * np.arange(trees)[:, None])

    @cached_property
    def _serves(self) -> Floats:
        """(trees, K): 1 where the tree adds to the action's logit."""
        actions = self.tree_actions[:, None]
        return ((actions == np.arange(len(self.intercepts))) | (actions < 0)).astype(np.float64)

    @property
    def widest(self) -> int:
        return max(self.width, len(self.intercepts))

    def state(self) -> State:
        names = "asks", "left_leaves", "leaf_values", "tree_actions", "intercepts"
        state = State({"width": self.width}, {name: getattr(self, name) for name in names} | vars(self.questions))
        return state.with_part("columns", self.columns.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        width = whole_number(state.settings["width"], "The saved trees' number of features")
        columns = Columns.from_state(state.part("columns"), width)
        questions = Questions.from_state(state, columns)
        asks = saved_indices(state, "asks", (None, None), len(questions))
        trees, nodes = asks.shape
        whole_number(nodes + 1, "The number of leaves in a saved tree", most=MOST_LEAVES)
        intercepts = saved_numbers(state, "intercepts", (None,))
        return cls(
            width,
            columns,
            questions,
            asks,
            # No node may rule out the last leaf, so every row has one.
            saved_indices(state, "left_leaves", asks.shape, 1 << nodes).astype(np.uint32),
            saved_numbers(state, "leaf_values", (trees, nodes + 1)),
            saved_indices(state, "tree_actions", (trees,), len(intercepts), start=-1),
            intercepts,
        )
