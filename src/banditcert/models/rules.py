"""A small decision tree whose leaves rank the actions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.checks import whole_number
from banditcert.core.storage import State
from banditcert.models.columns import Columns
from banditcert.models.scorer import Scorer

MOST_DEPTH = 4
ABOVE_ALL = 1e38  # the threshold of a condition that asks only whether a number is known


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


def as_encoded(number: float, centre: float, scale: float) -> float:
    return float(np.float32((number - centre) / scale))


def in_own_units(threshold: float, centre: float, scale: float) -> float:
    """The shortest number that is encoded as this threshold, or infinity for ABOVE_ALL."""
    if threshold >= ABOVE_ALL:
        return math.inf
    exact = threshold * scale + centre
    rounded = (0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, 17)))
    return next((number for number in rounded if as_encoded(number, centre, scale) == threshold), exact)


@dataclass(frozen=True)
class Written:
    """How the log wrote a column, for SQL that is to read the same table.

    Attributes:
        keys: the column's name, and then those of any fields that lead to it.
        spellings: of categories, other than their own; or the words among numbers, in lower case.
        marks: the other characters within numbers, such as a space between thousands.
    """

    keys: Sequence[str]
    spellings: Sequence[str] = ()
    marks: str = ""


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


def columns_asked(tree: Split | Leaf) -> list[int]:
    return [] if isinstance(tree, Leaf) else [tree.condition.column, *columns_asked(tree.yes), *columns_asked(tree.no)]


@dataclass(frozen=True, eq=False)
class RuleScorer(Scorer):
    """The scores of the leaf that each context reaches."""

    width: int  # of the encoded features
    columns: Columns
    tree: Split | Leaf
    written: dict[str, Written] = field(default_factory=dict)  # for each feature that it asks about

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
        written = {name: asdict(each) for name, each in self.written.items()}
        settings = {"width": self.width, "tree": asdict(self.tree), "written": written}
        return State(settings, {}).with_part("columns", self.columns.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        width = whole_number(state.settings["width"], "The saved rules' number of features")
        columns, tree = Columns.from_state(state.part("columns"), width), _restored(state.settings["tree"], 0)
        written = {name: Written(**each) for name, each in state.settings.get("written", {}).items()}
        return cls(width, columns, tree, written)


def _restored(node: dict[str, Any], depth: int) -> Split | Leaf:
    whole_number(depth, "The depth of saved rules", 0, MOST_DEPTH)
    if "scores" in node:
        return Leaf(tuple(map(float, node["scores"])))
    condition = Condition(**node["condition"] | {"codes": tuple(node["condition"]["codes"])})
    return Split(condition, _restored(node["yes"], depth + 1), _restored(node["no"], depth + 1))
