"""Rules in the user's own columns, units and categories: in words, and as SQL."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates
from banditcert.learning.rules.bins import Binned
from banditcert.learning.rules.table import Source
from banditcert.logs.ids import ActionId
from banditcert.models.rules import Condition, Leaf, Split, leaves


class Wording:
    """Knows what the conditions of these binned `columns` mean, in rows with these `candidates`."""

    def __init__(
        self, sources: list[Source], columns: list[Binned], action_ids: Sequence[ActionId], candidates: Candidates
    ) -> None:
        self._sources, self._action_ids, self._has_fallbacks = sources, action_ids, not candidates.are_all_offered
        self._thresholds = {
            condition: threshold
            for column in columns
            for condition, threshold in zip(column.conditions, column.thresholds, strict=True)
        }
        self._yes_or_no = {column.conditions[0].column for column in columns if column.is_yes_or_no}

    def rules(self, tree: Split | Leaf, table: Floats) -> list[dict[str, Any]]:
        """For each leaf: `when` it applies, its `action`, its `share` of the table's rows, and any `otherwise`."""
        rules = []
        for path, (leaf, reaches) in zip(self._paths(tree), leaves(tree, table), strict=True):
            first, *others = (self._action_ids[each] for each in np.argsort(np.negative(leaf.scores), kind="stable"))
            fallbacks = {"otherwise": others} if self._has_fallbacks else {}
            rules.append({"when": path, "action": first, "share": float(reaches.mean()), **fallbacks})
        return rules

    def sql(self, tree: Split | Leaf) -> str | None:
        """A CASE expression. None if the rules go by what is on offer or by a sparse column, which it cannot see."""
        is_plain = not any(self._sources[column].feature.is_indexed for column in _columns_asked(tree))
        return self._case(tree, "") if is_plain and not self._has_fallbacks else None

    def _case(self, tree: Split | Leaf, indent: str) -> str:
        """No comparison with NULL is true, so it takes the ELSE unless it is named."""
        if isinstance(tree, Leaf):
            action = _literal(self._action_ids[tree.action])
            return action if indent else f"CASE WHEN 1 = 1 THEN {action} END"
        yes, no = (self._case(branch, f"{indent}    ") for branch in (tree.yes, tree.no))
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
        if source.text is not None:
            lacks, has = ("is not", "is") if source.feature.kind == "hashed category" else ("lacks", "has")
            return f"{source.feature.name} {lacks if holds else has} “{source.text}”"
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


def _columns_asked(tree: Split | Leaf) -> list[int]:
    return (
        [] if isinstance(tree, Leaf) else [tree.condition.column, *_columns_asked(tree.yes), *_columns_asked(tree.no)]
    )


def _literal(value: ActionId) -> str:
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value).upper()
