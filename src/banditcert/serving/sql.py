"""A policy of rules as a SQL expression.

The user's table may hold a number as text, or a boolean as 1, as TRUE or as 'True'. So the expression assumes no type:
it looks at each cell as text, and knows the spellings that the policy itself would take for the same thing.
"""

import math
import re
import string
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sqlglot import Dialect, Dialects, exp

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.features.encoding import Encoding
from banditcert.features.feature import LARGEST, Feature
from banditcert.features.labels import by_value, gist, meaning, usual_spelling
from banditcert.logs.ids import ActionId
from banditcert.logs.values import TRUTHS
from banditcert.models.rules import Condition, Leaf, RuleScorer, Split, Written, in_own_units
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SubsetScorer

_USUAL_BLANKS = ("", "nan", "na", "n/a", "null", "none")
_PADDING = " \t\u00a0"
# What an engine may add to a whole number, a fraction, a date or a time, as it casts one to text.
_ENDS = {
    r"-?\d+": (".0", ".00"),
    r"-?\d+\.\d+": ("0", "00"),
    r"\d{4}-\d\d-\d\d": (" 00:00:00", " 00:00:00+00"),
    r"\d{4}-\d\d-\d\d[ T][\d:.]+": ("+00", "+00:00", "Z"),
}
_DIALECTS = [each.value for each in Dialects if each.value]


def rules_as_sql(scorer: Scorer, encoding: Encoding, actions: Sequence[ActionId], dialect: str | None = None) -> str:
    """For a scorer of rules that ask only about ordinary columns. With no dialect, both SQLite and DuckDB run it."""
    require(dialect is None or dialect in _DIALECTS, "dialect", dialect, f"one of {', '.join(_DIALECTS)}")
    rules = scorer.inner if isinstance(scorer, SubsetScorer) else scorer
    assert isinstance(rules, RuleScorer)
    writer = _Writer(rules, encoding, actions, dialect)
    if isinstance(rules.tree, Leaf):  # GROUP BY would take a bare number for a column's place
        return f"CASE WHEN 1 = 1 THEN {writer.case(rules.tree)} END"
    return writer.case(rules.tree)


class _Writer:
    def __init__(self, rules: RuleScorer, encoding: Encoding, actions: Sequence[ActionId], dialect: str | None) -> None:
        self._rules, self._actions, self._dialect = rules, actions, dialect or "duckdb"
        self._padding = _PADDING + ("\r\n" if dialect else "")  # the one with no dialect is printed
        # The rules see the ordinary features side by side. This says what is in each of those places.
        self._places = [
            (feature, place, scaling)
            for feature, _, scaling in encoding.layout
            for place in range(0 if feature.is_indexed else feature.size + feature.flags_missing)
        ]

    def case(self, tree: Split | Leaf, indent: str = "") -> str:
        if isinstance(tree, Leaf):
            action = self._actions[tree.action]
            return exp.convert(str(action) if isinstance(action, str) else action).sql(self._dialect)
        test, is_reversed = self._test(tree.condition)
        branches = (tree.no, tree.yes) if is_reversed else (tree.yes, tree.no)
        then, otherwise = (self.case(branch, f"{indent}  ") for branch in branches)
        when = test.sql(self._dialect)
        return f"CASE\n{indent}  WHEN {when}\n{indent}  THEN {then}\n{indent}  ELSE {otherwise}\n{indent}END"

    def _test(self, condition: Condition) -> tuple[exp.Condition, bool]:
        """The condition or, if that holds for a missing number, its opposite: NULL always takes the ELSE."""
        columns = self._rules.columns
        feature, place, scaling = self._places[np.append(columns.numbers, columns.category_starts)[condition.column]]
        written = self._rules.written.get(feature.name, Written((feature.name,)))
        cell = self._cell(written.keys, place if feature.kind == "vector" else None)
        if condition.codes:
            return self._is_among(cell, feature, written, condition.codes), False
        low, high, centre, scale = scaling[:, place].tolist()
        number = self._number(cell, feature, written, may_be_boolean={low, high} == {0, 1})
        if (threshold := in_own_units(condition.threshold, centre, scale)) == math.inf:
            return number.is_(exp.null()), True
        return (number > threshold, True) if condition.holds_if_missing else (number <= threshold, False)

    def _cell(self, keys: Sequence[str], place: int | None) -> exp.Condition:
        """A column, a field within it, or the number in some `place` of either."""
        cell: exp.Condition = exp.column(keys[0], quoted=True)
        steps: list[str | int] = [*keys[1:], *([] if place is None else [place])]
        if steps and self._dialect in ("duckdb", "sqlite", "mysql"):  # DuckDB reads its structs and lists as JSON too
            path = [
                exp.JSONPathKey(this=each) if isinstance(each, str) else exp.JSONPathSubscript(this=each)
                for each in steps
            ]
            return exp.JSONExtractScalar(this=cell, expression=exp.JSONPath(expressions=[exp.JSONPathRoot(), *path]))
        if steps and self._dialect == "postgres":  # from an array, a composite type, JSON or its text
            text = exp.JSONBExtractScalar(this=_call("TO_JSONB", cell), expression=exp.Literal.string("{}"))
            return _call("JSONB_EXTRACT_PATH_TEXT", exp.cast(text, "jsonb"), *map(str, steps))
        first = Dialect.get_or_raise(self._dialect).INDEX_OFFSET
        for step in steps:
            if isinstance(step, int):
                cell = exp.Bracket(this=cell, expressions=[exp.convert(first + step)], offset=first, safe=True)
            elif self._dialect == "snowflake":
                cell = exp.Bracket(this=cell, expressions=[exp.convert(step)])
            else:
                cell = exp.Dot(this=cell, expression=exp.to_identifier(step, quoted=True))
        return cell

    def _trimmed(self, cell: exp.Condition) -> exp.Condition:
        text = exp.cast(cell, "text")
        if self._dialect == "mysql":  # its TRIM takes one string, and not a set of characters
            return _call("REGEXP_REPLACE", text, f"^[{self._padding}]+|[{self._padding}]+$", "")
        return exp.Trim(this=text, expression=exp.Literal.string(self._padding))

    def _number(self, cell: exp.Condition, feature: Feature, written: Written, may_be_boolean: bool) -> exp.Condition:
        """NULL wherever the policy finds it missing."""
        if feature.is_duration:
            if self._dialect not in ("duckdb", "postgres"):
                raise InputError(
                    f"The rules ask about the duration {feature.name!r}, which only the SQL for duckdb and postgres "
                    "can read. Learn from its number of days instead."
                )
            # DuckDB casts a time of day only by way of text.
            return exp.Extract(this=exp.var("EPOCH"), expression=exp.cast(exp.cast(cell, "text"), "interval"))
        words: dict[float | None, list[str]] = {}
        booleans = ("true", "false", "t", "f") if may_be_boolean else ()
        for word in dict.fromkeys([*_USUAL_BLANKS, *booleans, *written.spellings]):
            infinite = (-LARGEST if word.startswith("-") else LARGEST) if "inf" in word else None
            words.setdefault(None if word in feature.blanks else TRUTHS.get(word, infinite), []).append(word)
        number = exp.Case()
        for value, spellings in words.items():
            number = number.when(exp.Lower(this=self._trimmed(cell)).isin(*spellings), exp.convert(value))
        # Some engines cast no boolean to a number. Others lose digits in casting to text, so that is the exception.
        digits = self._trimmed(cell) if may_be_boolean or written.marks else cell
        for mark in written.marks:
            digits = _call("REPLACE", digits, mark, "-" if mark == "−" else "")
        return number.else_(exp.cast(digits, "double"))

    def _is_among(self, cell: exp.Condition, feature: Feature, written: Written, codes: Sequence[int]) -> exp.Condition:
        spellings = {*_USUAL_BLANKS, *written.spellings, *_likely_spellings(feature.categories)}
        holds = {each: feature.slot(usual_spelling(each.strip())) + 1 in codes for each in spellings}
        inside, outside = ({each.strip(_PADDING) for each in holds if holds[each] == side} for side in (True, False))
        text = self._trimmed(cell)
        if _lowered(inside).isdisjoint(_lowered(outside)):  # the policy may tell an a from an A
            text, inside = exp.Lower(this=text), _lowered(inside)
        if self._dialect == "mysql":  # which otherwise takes an ö for an o
            text = exp.cast(text, "binary")
        test: exp.Condition = text.isin(*sorted(inside))
        # A table of text may pad a code with any number of zeros.
        padded = {each for each in inside if re.fullmatch(r"[1-9]\d*", each) and feature.slot(f"0{each}") + 1 in codes}
        if padded := padded - {each.lstrip("0") for each in outside}:
            bare = exp.Trim(this=self._trimmed(cell), expression=exp.Literal.string("0"), position="LEADING")
            test = test.or_(bare.isin(*sorted(padded)))
        return test.or_(cell.is_(exp.null())) if holds[""] else test


def _likely_spellings(labels: Sequence[str]) -> Iterator[str]:
    """How else a table may have these. The policy then says which of them it would know."""
    yield from (*TRUTHS, "1.0", "0.0", "00", "000")
    for label in labels:
        value = by_value(gist(label))
        spaced = (label.replace(" ", space) for space in ("  ", "\u00a0"))
        if re.fullmatch(r"\d\d?:\d\d", label):
            yield f"{label:0>5}:00"
        for each in {label, meaning(label), value, re.sub(r" (?=\d\d:)", "T", value), *spaced}:
            yield from (each, each.lower(), each.upper(), each.title(), each.capitalize())
            yield from (each + end for form, ends in _ENDS.items() if re.fullmatch(form, each) for end in ends)


def _lowered(texts: set[str]) -> set[str]:
    """As any engine's LOWER may leave them. SQLite's knows only ASCII, and most take one letter at a time."""
    ascii_only = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
    ways: list[Callable[[str], str]] = [
        str.lower,
        lambda text: text.translate(ascii_only),
        lambda text: "".join(letter.lower()[0] for letter in text),
    ]
    return {way(text) for text in texts for way in ways}


def _call(name: str, *arguments: object) -> exp.Condition:
    return exp.Anonymous(this=name, expressions=list(map(exp.convert, arguments)))
