"""Turning LightGBM's trees into the arrays of a `TreeScorer`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.models.columns import Columns
from banditcert.models.trees import Questions, TreeScorer

# A node of `Booster.dump_model()`: a leaf, or a split with its two branches.
Node = dict[str, Any]
# Whether it is about a category, its column, its threshold or the categories that go left, and where NaN goes.
Question = tuple[bool, int, Any, bool]


def tree_scorer(trees: Iterable[tuple[int, Node]], intercepts: Floats, columns: Columns, width: int) -> TreeScorer:
    """`trees` has the root of each tree, after the action that it serves (-1 for all)."""
    flattened = [(action, *_flattened(root)) for action, root in trees]
    questions = sorted({question for _, nodes, _ in flattened for question, _ in nodes})
    numbers = {question: number for number, question in enumerate(questions)}
    shape = len(flattened), max((len(nodes) for _, nodes, _ in flattened), default=0)
    asks, left_leaves = np.zeros(shape, np.int64), np.zeros(shape, np.uint32)
    values = np.zeros((shape[0], shape[1] + 1))
    for tree, (_, nodes, leaves) in enumerate(flattened):
        asks[tree, : len(nodes)] = [numbers[question] for question, _ in nodes]
        left_leaves[tree, : len(nodes)] = [bits for _, bits in nodes]
        values[tree, : len(leaves)] = leaves
    actions = np.array([action for action, _, _ in flattened], np.int64)
    return TreeScorer(width, columns, _as_arrays(questions, columns), asks, left_leaves, values, actions, intercepts)


def _flattened(root: Node) -> tuple[list[tuple[Question, int]], list[float]]:
    """Each split's question and the bits of its left branch's leaves; and the leaves' values, from left to right."""
    nodes: list[tuple[Question, int]] = []
    leaves: list[float] = []

    def visit(node: Node) -> None:
        if "leaf_value" in node:
            leaves.append(node["leaf_value"])
            return
        first = len(leaves)
        visit(node["left_child"])
        nodes.append((_question(node), (1 << len(leaves)) - (1 << first)))
        visit(node["right_child"])

    visit(root)
    return nodes, leaves


def _question(node: Node) -> Question:
    column, threshold = node["split_feature"], node["threshold"]
    if node["decision_type"] == "==":
        return True, column, str(threshold), False
    # Where LightGBM met no NaN in a column, it takes one for 0.
    missing_goes_right = not node["default_left"] if node["missing_type"] == "NaN" else threshold < 0
    return False, column, threshold, missing_goes_right


def _as_arrays(questions: list[Question], columns: Columns) -> Questions:
    def field(chosen: list[Question], index: int) -> Ints:
        return np.array([question[index] for question in chosen], np.int64)

    numeric, categorical = ([each for each in questions if each[0] == kind] for kind in (False, True))
    goes_right = np.ones((len(categorical), columns.category_sizes.max(initial=0) + 1), np.uint8)
    for row, (_, _, going_left, _) in zip(goes_right, categorical, strict=True):
        row[[int(code) for code in going_left.split("||")]] = 0
    thresholds = np.array([threshold for _, _, threshold, _ in numeric], np.float64)
    category_columns = field(categorical, 1) - len(columns.numbers)
    return Questions(field(numeric, 1), thresholds, field(numeric, 3), category_columns, goes_right)
