"""Noting how the log writes the columns that rules ask about, which their SQL must know."""

import re
from itertools import pairwise

import numpy as np

from banditcert.features.feature import Feature
from banditcert.features.labels import ROUNDED_ID, folded, usual_spelling
from banditcert.logs.arrow import pa
from banditcert.logs.columns import Column, matches
from banditcert.logs.durations import holds_durations
from banditcert.logs.tables import Table
from banditcert.models.rules import Written


def written_in(table: Table, feature: Feature) -> Written | None:
    """None if SQL cannot read the column as the policy does."""
    name, texts = feature.name, set[str]()
    ends = sorted(len(parent) for parent in table.nested if name.startswith(f"{parent}."))
    keys = tuple(name[start + 1 : end] for start, end in pairwise([-1, *ends, len(name)]))
    if feature.is_indexed or '"' in "".join(keys[1:]):  # SQLite's paths cannot hold a quote
        return None
    if any(map(ROUNDED_ID.fullmatch, feature.categories)):  # each engine rounds them in its own way
        return None
    for batch in table.batches([name]):
        column = batch.columns[name]
        if isinstance(column, pa.StructArray) or (holds_durations(column) and not feature.is_duration):
            return None  # Spark's vectors, or durations as categories
        if getattr(getattr(column, "type", None), "tz", None):
            return None  # an engine spells these in its session's time zone
        if feature.kind != "vector" and not feature.is_duration:
            texts |= _odd_texts(column, feature)
        if feature.kind == "number" and np.isinf(feature.numbers(batch)).any():
            texts |= {"inf", "-inf"}  # which SQLite would cast to 0
    if feature.kind == "category":
        return Written(keys, tuple(sorted(text for text in texts if feature.slot(usual_spelling(text.strip())) >= 0)))
    numbers = {text for text in texts if re.search("[0-9]", text) and folded(text) not in feature.blanks}
    words = {text.strip().lower() for text in texts - numbers}.union(feature.blanks)
    marks = {mark for text in numbers for mark in re.sub("[0-9.eE+-]", "", text)}
    return Written(keys, tuple(sorted(words)), "".join(sorted(marks)))


def _odd_texts(column: Column, feature: Feature) -> set[str]:
    """The cells that are neither a plain number nor a category's own spelling."""
    if feature.kind == "category" and isinstance(column, pa.Decimal128Array):  # an engine shows all their places
        return {format(each, "f") for each in column.unique().drop_null().to_pylist()}
    if getattr(column, "type", None) not in (pa.string(), pa.large_string()):
        return set()
    texts = column.unique().drop_null()
    if feature.kind == "category":
        return set(texts.to_pylist()).difference(feature.categories)
    return set(texts.filter(~matches(texts, r"^ *[+-]?[0-9.]*[0-9][0-9.eE+-]* *$")).to_pylist())
