"""A small decision tree whose leaves rank the actions."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.checks import whole_number
from banditcert.core.storage import State
from banditcert.models.columns import Columns
from banditcert.models.scorer import Scorer

MOST_DEPTH = 4


@dataclass(frozen=True)
class Condition:
    """A question about one column of `Columns.table`: is its number at most `threshold`, or its code among `codes`?"""

    column: int
    threshold: float = 0.0
    holds_if_missing: bool = False
    codes: tuple[int, ...] = ()

    def holds(self, table: Floats) -> Mask:
        values = table[:, self.column]
        if self.codes:
            return np.isin(values, self.codes)
        return np.where(np.isnan(values), self.holds_if_missing, values <= np.float64(self.threshold))


@dataclass(frozen=True)
class Leaf:
    """`scores` has one for each action. It plays the highest."""

    scores: tuple[float, ...]

    @property
    def action(self) -> int:
        return int(np.argmax(self.scores))


@dataclass(frozen=True)
class Split:
    condition: Condition
    yes: "Split | Leaf"
    no: "Split | Leaf"


def leaves(tree: Split | Leaf, table: Floats, reaches: Mask | None = None) -> Iterator[tuple[Leaf, Mask]]:
    """Each leaf from left to right, with the rows of the table that reach it."""
    reaches = np.ones(len(table), bool) if reaches is None else reaches
    if isinstance(tree, Leaf):
        yield tree, reaches
        return
    holds = tree.condition.holds(table)
    yield from leaves(tree.yes, table, reaches & holds)
    yield from leaves(tree.no, table, reaches & ~holds)


@dataclass(frozen=True, eq=False)
class RuleScorer(Scorer):
    """The scores of the leaf that each context reaches."""

    width: int  # of the encoded features
    columns: Columns
    tree: Split | Leaf

    kind = "rules"

    def scores(self, features: Floats) -> Floats:
        found = list(leaves(self.tree, self.columns.table(features)))
        scores = np.empty((len(features), len(found[0][0].scores)))
        for leaf, reaches in found:
            scores[reaches] = leaf.scores
        return scores

    @property
    def widest(self) -> int:
        tree = self.tree
        while isinstance(tree, Split):
            tree = tree.yes
        return max(self.width, len(tree.scores))

    def state(self) -> State:
        return State({"width": self.width, "tree": asdict(self.tree)}, {}).with_part("columns", self.columns.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        width = whole_number(state.settings["width"], "The saved rules' number of features")
        return cls(width, Columns.from_state(state.part("columns"), width), _restored(state.settings["tree"], 0))


def _restored(node: dict[str, Any], depth: int) -> Split | Leaf:
    whole_number(depth, "The depth of saved rules", 0, MOST_DEPTH)
    if "scores" in node:
        return Leaf(tuple(map(float, node["scores"])))
    condition = Condition(**node["condition"] | {"codes": tuple(node["condition"]["codes"])})
    return Split(condition, _restored(node["yes"], depth + 1), _restored(node["no"], depth + 1))
