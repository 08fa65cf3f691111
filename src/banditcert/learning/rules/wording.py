"""Rules in the user's own columns, units and categories: in words, and as SQL."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from banditcert.core.arrays import Floats
from banditcert.learning.rules.bins import Binned, Source
from banditcert.logs.ids import ActionId
from banditcert.models.rules import Condition, Leaf, Split, leaves


class Wording:
    """Knows what the conditions of these binned `columns` mean."""

    def __init__(self, sources: list[Source], columns: list[Binned], action_ids: Sequence[ActionId]) -> None:
        self._sources, self._action_ids = sources, action_ids
        self._thresholds = {
            condition: threshold
            for column in columns
            for condition, threshold in zip(column.conditions, column.thresholds, strict=True)
        }
        self._yes_or_no = {column.conditions[0].column for column in columns if column.is_yes_or_no}

    def rules(self, tree: Split | Leaf, table: Floats) -> list[dict[str, Any]]:
        """For each leaf: `when` it applies, its `action`, and its `share` of the table's rows."""
        return [
            {"when": path, "action": self._action_ids[leaf.action], "share": float(reaches.mean())}
            for path, (leaf, reaches) in zip(self._paths(tree), leaves(tree, table), strict=True)
        ]

    def sql(self, tree: Split | Leaf, indent: str = "") -> str:
        """A CASE expression. No comparison with NULL is true, so it takes the ELSE unless it is named."""
        if isinstance(tree, Leaf):
            action = _literal(self._action_ids[tree.action])
            return action if indent else f"CASE WHEN 1 = 1 THEN {action} END"
        yes, no = (self.sql(branch, f"{indent}    ") for branch in (tree.yes, tree.no))
        return f"CASE\n{indent}  WHEN {self._in_sql(tree.condition)} THEN {yes}\n{indent}  ELSE {no}\n{indent}END"

    def _paths(self, tree: Split | Leaf) -> Iterator[list[str]]:
        if isinstance(tree, Leaf):
            yield []
            return
        for branch, holds in ((tree.yes, True), (tree.no, False)):
            yield from ([self._in_words(tree.condition, holds), *path] for path in self._paths(branch))

    def _labels(self, condition: Condition) -> list[str]:
        return [self._sources[condition.column].feature.categories[code - 1] for code in condition.codes]

    def _in_words(self, condition: Condition, holds: bool) -> str:
        source, threshold = self._sources[condition.column], self._thresholds[condition]
        if condition.codes:
            labels = [f"“{label}”" if label else "missing" for label in self._labels(condition)]
            return f"{source.name} is {'' if holds else 'not '}{' or '.join(labels)}"
        if threshold == math.inf:
            return f"{source.name} is {'known' if holds else 'missing'}"
        words = f"{source.name} is {'at most' if holds else 'above'} {threshold:,.12g}"
        if condition.column in self._yes_or_no:
            words = f"{source.name} is {0 if holds else 1}"
        return f"{words} or missing" if source.feature.flags_missing and condition.holds_if_missing == holds else words

    def _in_sql(self, condition: Condition) -> str:
        source, threshold = self._sources[condition.column], self._thresholds[condition]
        name = '"{}"'.format(source.name.replace('"', '""'))
        if condition.codes:
            test = f"{name} IN ({', '.join(map(_literal, self._labels(condition)))})"
            return f"({test} OR {name} IS NULL)" if source.feature.slot("") + 1 in condition.codes else test
        if threshold == math.inf:
            return f"{name} IS NOT NULL"
        test = f"{name} <= {threshold:.12g}"
        return f"({test} OR {name} IS NULL)" if condition.holds_if_missing else test


def _literal(value: ActionId) -> str:
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value).upper()
