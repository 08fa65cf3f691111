"""Deciding, from a sample of its cells, what kind of feature a context column is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.matrices import is_sparse
from banditcert.features.feature import Feature
from banditcert.features.hashed import WRITTEN_TOKENS
from banditcert.features.labels import IDENTIFIER, categories_of, folded, is_identifier
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import (
    as_text,
    holds_numbers,
    holds_record_lists,
    holds_string_lists,
    holds_vectors,
    matches,
)
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.durations import WRITTEN_DURATION, holds_durations
from banditcert.logs.ids import unguarded
from banditcert.logs.limits import MAX_CATEGORIES, MAX_FEATURES
from banditcert.logs.structure.names import EMAIL, names_things
from banditcert.logs.structure.users import may_name_users
from banditcert.logs.tables import column_key
from banditcert.logs.times import DATE
from banditcert.logs.values import GROUPED_NUMBER, MISSING, NUMBER, WRITTEN_VECTOR, number_of

# Below this many rows, distinct values prove nothing. A column with more numbers than this is not a category.
_FEW = 20
# Fewer distinct numbers than this, with a word among them, are labels.
_FEWEST_AMOUNTS = 5
_INDEX_NAME = re.compile(r"unnamed:_\d+|_index_level_\d+_|index|level_0|")
_ID_NAME = re.compile(r"(.*_)?(id|uuid|guid)")
_TIME_NAME = re.compile(r"(.*_)?(timestamp|time|ts|date|datetime|epoch|at)(_.*)?")
_NUMBER_LIKE = r"^[-+−(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+−]?\d+)? ?[-%€)]?$"
_VERSION = r"^\d+(\.\d+)*\.(\d{1,2}|\d{4,})\.\d+$|^\d+(\.\d+)+\.(\d{1,2}|\d{4,})$"  # and not 1.234.567
_COMBINED_CODES = r"^\d[\d.]*( ?([;|/+&]|, ) ?\d[\d.]*)+$"


def classify(contexts: ContextColumns, batches: list[Batch], name: str, lenient: bool) -> Feature | str:
    """The feature that a column gives, or why it gives none."""
    columns, key = [batch.columns[name] for batch in batches], column_key(name)
    may_skip = not contexts.were_chosen and name not in contexts.categorical
    if _are_tokens(string_lists := list(filter(holds_string_lists, columns))):
        strings = pa.concat_arrays([as_text(column.flatten()) for column in string_lists])
        return _why_private(contexts, name, _filled(strings)) or Feature(name, "tokens", 0)
    if may_skip and any(map(holds_record_lists, columns)):
        return "made of lists of records"
    numeric = numeric_feature(batches, name)
    if numeric.kind == "vector":
        return f"past the limit of {MAX_FEATURES:,} features" if lenient and numeric.size > MAX_FEATURES else numeric
    if any(map(holds_vectors, columns)):
        return "empty"
    if may_skip and _INDEX_NAME.fullmatch(key):
        return "a row index"
    is_label = holds_labels(name, contexts.categorical)
    text = None
    amounts: Feature | None = numeric
    if any(map(holds_durations, columns)):
        amounts = replace(numeric, is_duration=True)
    elif not all(map(holds_numbers, columns)):
        text = _filled(pa.concat_arrays([batch.text(name) for batch in batches]))
        if may_skip and len(text) and matches(text, f"^(?:{DATE})$").all():
            return "a timestamp"
        if why := _why_private(contexts, name, text):
            return why
        amounts = _spelt_numbers(numeric, text)
    if amounts is not None and not is_label:
        values = np.concatenate([amounts.numbers(batch)[:, 0] for batch in batches])
        return (may_skip and _why_no_feature(amounts, values[~np.isnan(values)])) or amounts

    labels, rows = _categories(batches, name), sum(map(len, batches))
    is_unique = may_skip and rows >= _FEW and len(labels) >= 0.99 * rows
    if may_skip and not is_unique and len(labels) > _FEW and may_name_users(name):
        return "named like the ids of people"
    if text is not None and len(text) and not is_label and matches(text, WRITTEN_TOKENS).all():
        return Feature(name, "tokens", 0)
    # A stray address is no category. A column of them is hashed, so that they are not saved.
    shown = tuple(label for label in labels if not is_identifier(label))
    if len(labels) <= MAX_CATEGORIES and not is_unique and (text is None or not _mostly(text, IDENTIFIER, 0.05)):
        return Feature(name, "category", len(shown), shown)
    if text is not None and not is_label and _is_prose(text):
        return Feature(name, "words", 0)
    if is_unique:
        return "an id that is unique to each row"
    if may_skip and _ID_NAME.fullmatch(key) and len(labels) > MAX_CATEGORIES:
        return f"an id with more than {MAX_CATEGORIES:,} values. If it names users who come back, pass it to --group"
    return Feature(name, "hashed category", 0)


def holds_labels(name: str, categorical: Collection[str]) -> bool:
    """Whether the numbers in this column are labels, and not amounts."""
    key = column_key(name)
    return name in categorical or key == "position" or bool(_ID_NAME.fullmatch(key))


def numeric_feature(batches: list[Batch], name: str) -> Feature:
    """A column read as one number a row, or as a vector if it holds lists."""
    for batch in batches:
        column = batch.columns[name]
        if holds_numbers(column):
            break
        if is_sparse(column):
            return Feature(name, "vector", int(column.shape[1]))
        has_lists = holds_vectors(column) or matches(batch.text(name), WRITTEN_VECTOR).any()
        if has_lists and any(sizes := [_size(cell) for cell in batch.lists(name) if cell is not None]):
            return Feature(name, "vector", next(filter(None, sizes)))
    return Feature(name, "number")


def _size(cell: object) -> int:
    return np.asarray(cell, object).size if isinstance(cell, list) else np.asarray(cell).size  # a list may be ragged


def _filled(text: pa.Array) -> pa.Array:
    return text.filter(~matches(text, MISSING))


def _mostly(text: pa.Array, pattern: str, share: float = 0.5) -> bool:
    return bool(matches(text, pattern).sum() > share * len(text))


def _why_private(contexts: ContextColumns, name: str, text: pa.Array) -> str | None:
    """Why a column that may name people is left out. UUIDs stay if its name says that they are those of things."""
    is_category = name in contexts.categorical
    is_chosen = contexts.were_chosen or (is_category and name not in contexts.table.labels)  # and not just by its type
    if is_chosen or not _mostly(text, IDENTIFIER) or _is_prose(text):
        return None
    if _mostly(text, EMAIL, 0.05):
        return "made of e-mail addresses"
    return None if is_category or names_things(name) else "made of UUIDs. If they name no people, use --categorical"


def _categories(batches: list[Batch], name: str) -> list[str]:
    """Labels that differ only in case or spacing are one, unless each is common: a and A may be two grades."""
    counts = Counter[str]()
    for labels, codes in (categories_of(batch, name) for batch in batches):
        for label, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
            counts[unguarded(label)] += count
    commonest: dict[str, str] = {}
    kept = []
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual = commonest.setdefault(folded(label), label)
        if label == usual or counts[label] >= max(_FEW, counts[usual] / 10):
            kept.append(label)
    return sorted(kept)


def _are_tokens(string_lists: list[pa.Array]) -> bool:
    """They are, unless they are vectors whose numbers were saved as text."""
    lengths = {length for column in string_lists for length in pc.list_value_length(column).drop_null().to_pylist()}
    strings = (as_text(column.flatten()) for column in string_lists)
    return len(lengths) > 1 or not all((matches(each, NUMBER) | matches(each, MISSING)).all() for each in strings)


def _is_prose(text: pa.Array) -> bool:
    """Whether cells average more than two words, and most words start with a letter, as those of a date do not."""
    words = pc.utf8_split_whitespace(text).flatten()
    return len(words) > 2 * len(text) and bool(matches(words, r"^\pP*\pL").mean() > 0.5)


def _spelt_numbers(numeric: Feature, text: pa.Array) -> Feature | None:
    """The feature of text that was meant as numbers. If it has a bad cell, reading it then names the first."""
    if len(text) and matches(text, WRITTEN_DURATION).all():
        are_labels = len(text.unique()) <= _FEW and not matches(text, r":|^-?P\d*D?T").any()  # such as "2 years"
        return None if are_labels else replace(numeric, is_duration=True)
    is_grouped, lengths = matches(text, GROUPED_NUMBER), pc.utf8_length(text).unique().to_pylist()
    are_telephones = len(lengths) == 1 and lengths[0] > 10 and is_grouped.all() and not matches(text, "[.,]").any()
    if are_telephones or matches(text, r"^0\d+$").any() or _mostly(text, _VERSION, 0.1):  # or 007, or 2.10.1
        return None
    is_number = _look_like_numbers(text)
    if is_number.all():
        return numeric
    numbers, others = text.filter(is_number).unique(), text.filter(~is_number)
    if is_number.mean() <= 0.5 or len(numbers) < _FEWEST_AMOUNTS or _mostly(others, _COMBINED_CODES, 0.9):
        return None
    if len(numbers) > _FEW:
        return numeric
    return with_blanks(numeric, text)


def with_blanks(numeric: Feature, text: pa.Array) -> Feature | None:
    """The feature that takes the words in this text for empty cells, if they are rare and its numbers are few."""
    text = _filled(text)
    is_number = _look_like_numbers(text)
    numbers, others = text.filter(is_number).unique(), text.filter(~is_number)
    # So few numbers may be codes, so their words are not refused. Decimals make it likelier that they are amounts.
    blanks = sorted({folded(word) for word in others.unique().to_pylist() if number_of(word) is None})
    are_stray = len(others) <= max(1, len(text) * (0.1 if _mostly(numbers, r"\.\d*[1-9]") else 0.02))
    if len(numbers) > _FEW or not are_stray or any(map(is_identifier, blanks)):
        return None
    return replace(numeric, blanks=tuple(blanks))


def _look_like_numbers(text: pa.Array) -> Mask:
    return matches(text, f"{GROUPED_NUMBER}|{_NUMBER_LIKE}|{NUMBER}")


def _why_no_feature(feature: Feature, values: Floats) -> str | None:
    if not len(values):
        return "empty"
    if feature.is_duration:
        return None
    if _TIME_NAME.fullmatch(column_key(feature.name)) and values.min() > 1e7:
        return "a timestamp"
    if len(values) < _FEW or np.isinf(values).any() or (values % 1).any() or len(np.unique(values)) < len(values):
        return None
    # Whole numbers that never repeat are a counter if they are in order, or too dense to differ by chance.
    in_order = abs(np.sign(np.diff(values)).sum()) == len(values) - 1
    return "an id that is unique to each row" if in_order or np.ptp(values) < len(values) ** 2 / 20 else None
