"""Rules in the user's own columns, units and categories, in words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates
from banditcert.learning.rules.bins import Binned
from banditcert.learning.rules.table import Source
from banditcert.logs.ids import ActionId
from banditcert.models.rules import Condition, Leaf, Split, in_own_units, leaves


class Wording:
    """Knows what the conditions of these binned `columns` mean, in rows with these `candidates`."""

    def __init__(
        self, sources: list[Source], columns: list[Binned], action_ids: Sequence[ActionId], candidates: Candidates
    ) -> None:
        self._sources, self._action_ids, self._has_fallbacks = sources, action_ids, not candidates.are_all_offered
        self._yes_or_no = {column.conditions[0].column for column in columns if column.is_yes_or_no}

    def rules(self, tree: Split | Leaf, table: Floats) -> list[dict[str, Any]]:
        """For each leaf: `when` it applies, its `action`, its `share` of the table's rows, and any `otherwise`."""
        rules = []
        for path, (leaf, reaches) in zip(self._paths(tree), leaves(tree, table), strict=True):
            first, *others = (self._action_ids[each] for each in np.argsort(np.negative(leaf.scores), kind="stable"))
            fallbacks = {"otherwise": others} if self._has_fallbacks else {}
            rules.append({"when": path, "action": first, "share": float(reaches.mean()), **fallbacks})
        return rules

    def _paths(self, tree: Split | Leaf) -> Iterator[list[str]]:
        if isinstance(tree, Leaf):
            yield []
            return
        for branch, holds in ((tree.yes, True), (tree.no, False)):
            yield from ([self._in_words(tree.condition, holds), *path] for path in self._paths(branch))

    def _labels(self, condition: Condition) -> list[str]:
        return [self._sources[condition.column].feature.categories[code - 1] for code in condition.codes]

    def _in_words(self, condition: Condition, holds: bool) -> str:
        source = self._sources[condition.column]
        if condition.codes:
            labels = [f"“{label}”" if label else "missing" for label in self._labels(condition)]
            return f"{source.name} is {'' if holds else 'not '}{' or '.join(labels)}"
        if source.text is not None:
            lacks, has = ("is not", "is") if source.feature.kind == "hashed category" else ("lacks", "has")
            return f"{source.feature.name} {lacks if holds else has} “{source.text}”"
        if (threshold := in_own_units(condition.threshold, source.centre, source.scale)) == math.inf:
            return f"{source.name} is {'known' if holds else 'missing'}"
        amount = format(threshold, "" if 1.9e7 < threshold < 2.1e7 else ",").removesuffix(".0")  # 20250314 is a date
        words = f"{source.name} is {'at most' if holds else 'above'} {amount}{' seconds' * source.feature.is_duration}"
        if condition.column in self._yes_or_no:
            words = f"{source.name} is {0 if holds else 1}"
        return f"{words} or missing" if source.feature.flags_missing and condition.holds_if_missing == holds else words
