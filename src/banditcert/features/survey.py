"""Deciding, from training rows alone, what each context column is and how to encode it."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.features.encoding import Encoding
from banditcert.features.feature import LARGEST, Feature
from banditcert.features.hashed import WRITTEN_TOKENS
from banditcert.features.labels import categories_of
from banditcert.features.vocabulary import fit_vocabularies
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch, as_text, holds_numbers, holds_string_lists, holds_vectors, matches, plain
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.ids import unguarded
from banditcert.logs.limits import MAX_CATEGORIES, MAX_FEATURES
from banditcert.logs.tables import Table, column_key
from banditcert.logs.values import GROUPED_NUMBER, MISSING, NUMBER, WRITTEN_VECTOR

_SURVEY_ROWS, _SURVEY_CELLS = 50_000, 1 << 21
# Below this many rows, distinct values prove nothing. A mixed column with more values than this is not a category.
_FEW = 20
# Indexed features are encoded densely if they have no more columns than this, or if rows fill this share of them.
_NARROW, _WELL_FILLED = 256, 0.25
_INDEX_NAME = re.compile(r"unnamed:_\d+|_index_level_\d+_|index|level_0|")
_ID_NAME = re.compile(r"(.*_)?(id|uuid|guid)")
_TIME_NAME = re.compile(r"(.*_)?(timestamp|time|ts|date|datetime|epoch|at)(_.*)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = rf"\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_DATE = rf"(?i)^(\d{{4}}-\d\d-\d\d|\d{{1,4}}[/.]\d\d?[/.]\d{{2,4}}|{_NAMED_MONTH})([ T,].*)?$"
_NUMBER_LIKE = r"^[-+−(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+−]?\d+)? ?[-%€)]?$"


def fit_encoding(
    contexts: ContextColumns, rows: Ints, as_given: bool = False, *, lenient: bool = False
) -> tuple[Encoding, list[str]]:
    """Fit an encoding to a sample of a log's rows.

    Args:
        contexts: the columns to encode.
        rows: the sorted positions of the rows that may be looked at.
        as_given: fit nothing. The columns must be numbers, which are passed on unchanged and with no intercept.
        lenient: never refuse a column. Leave out one that is past a limit, and take a cell that cannot be read for an
            empty one, now and whenever the encoding is used.

    Returns:
        The encoding, and notes for the user on what it did.
    """
    left_out: dict[str, str] = {}
    sparse = {} if as_given else _sparse_columns(contexts)
    others = replace(contexts, names=tuple(name for name in contexts.names if name not in sparse))
    names, batches = _sample(others, rows, lenient, left_out)
    found = {
        name: _numeric(batches, name) if as_given else _classify(contexts, batches, name, lenient) for name in names
    }
    found |= sparse
    left_out |= {name: why for name, why in found.items() if isinstance(why, str)}
    features = [each for each in map(found.get, contexts.names) if isinstance(each, Feature)]

    scalings: dict[str, Floats] = {}
    for place, feature in enumerate(features):
        if feature.kind in ("number", "vector"):
            values = np.concatenate([feature.numbers(batch) for batch in batches])
            unchanged = np.tile([[-LARGEST], [LARGEST], [0], [1]], feature.size)
            scalings[feature.name] = unchanged if as_given else _scaling(values)
            features[place] = replace(feature, flags_missing=not as_given and bool(np.isnan(values).any()))
    features = _within_width(contexts.table, features, lenient, left_out)

    # Indexed features have had the size 0 until now, since they do not count towards that limit.
    indexed = [feature for feature in features if feature.is_indexed]
    vocabularies, entries_a_row, notes = fit_vocabularies(contexts.table, indexed, rows, lenient)
    left_out |= {name: "empty" for name, vocabulary in vocabularies.items() if not len(vocabulary)}
    indices = {name: vocabulary.indices for name, vocabulary in vocabularies.items() if name not in left_out}
    scalings |= {name: vocabularies[name].scaling() for name in indices}
    features = [replace(each, size=len(indices[each.name])) if each.name in indices else each for each in features]
    features = [feature for feature in features if feature.name not in left_out]

    kept = [scalings[feature.name] for feature in features if feature.name in scalings]
    scaling = np.concatenate([np.empty((4, 0)), *kept], 1)
    encoding = Encoding(
        tuple(features), scaling, not as_given, lenient, indices, _sparse_cells(features, entries_a_row)
    )
    return encoding, _notes(features, left_out) + notes


def _notes(features: list[Feature], left_out: dict[str, str]) -> list[str]:
    notes = [f"The column {name!r} is not used as a feature: it is {why}." for name, why in left_out.items()]
    for feature in features:
        column = f"The column {feature.name!r}"
        if column_key(feature.name) == "position":
            notes.append(f"{column} is used as context, so propensities must be those within a position.")
        if feature.kind == "words":
            notes.append(f"{column} is read as words. If its cells are labels, name it with --categorical.")
        if feature.kind == "hashed category":
            notes.append(
                f"{column} has more than {MAX_CATEGORIES:,} categories, so they are hashed. If it names users who "
                "come back, pass it to --group."
            )
    return [*notes, *filter(None, map(_spelling_note, features))]


def _sparse_columns(contexts: ContextColumns) -> dict[str, Feature]:
    """The features of the columns that are sparse matrices."""
    if not contexts.names:
        return {}
    columns = next(contexts.table.batches(contexts.names, size=16)).columns
    widths = {name: int(column.shape[1]) for name, column in columns.items() if is_sparse(column)}
    return {name: Feature(name, "sparse", 0, sparse_width=width) for name, width in widths.items()}


def _sparse_cells(features: list[Feature], indexed_entries: float) -> int | None:
    """The stored entries of a typical row, or None if the features are better held in a dense matrix."""
    indexed_width = sum(feature.size for feature in features if feature.is_indexed)
    fits = sum(feature.size + feature.flags_missing for feature in features) <= MAX_FEATURES
    if fits and (indexed_width <= _NARROW or indexed_entries >= _WELL_FILLED * indexed_width):
        return None
    others = sum(1 if each.kind == "category" else each.size for each in features if not each.is_indexed)
    return math.ceil(indexed_entries) + others + 1


def _spelling_note(feature: Feature) -> str | None:
    """Point out the first two categories that differ only in case, spacing, Unicode form or a full stop."""
    first: dict[str, str] = {}
    for label in feature.categories:
        if (other := first.setdefault(column_key(label).rstrip("."), label)) != label:
            return f"In {feature.name!r}, {other!r} and {label!r} count as two. If they are one, spell them alike."
    return None


def _within_width(table: Table, features: list[Feature], lenient: bool, left_out: dict[str, str]) -> list[Feature]:
    """Refuse features that are too many once encoded. If `lenient`, move the widest to `left_out` instead."""
    width = sum(feature.size + feature.flags_missing for feature in features)
    if width > MAX_FEATURES and not lenient:
        raise InputError(
            f"{table.name} has {width:,} features once encoded; the limit is {MAX_FEATURES:,}. "
            "Choose fewer with --features or --ignore."
        )
    narrowest_first = sorted(features, key=lambda feature: feature.size)
    while width > MAX_FEATURES:
        widest = narrowest_first.pop()
        width -= widest.size + widest.flags_missing
        left_out[widest.name] = f"past the limit of {MAX_FEATURES:,} features"
    return [feature for feature in features if feature.name not in left_out]


def _sample(
    contexts: ContextColumns, rows: Ints, lenient: bool, left_out: dict[str, str]
) -> tuple[list[str], list[Batch]]:
    """The columns that are narrow enough to look at, and some of `rows` in them."""
    if not contexts.names:
        return [], []
    table = contexts.table
    first = replace(next(table.batches(contexts.names, size=16)), lenient=lenient)
    features = _within_width(table, [_numeric([first], name) for name in contexts.names], lenient, left_out)
    names, width = [feature.name for feature in features], max(1, sum(feature.size for feature in features))
    count = min(len(rows), _SURVEY_ROWS, max(2 * MAX_CATEGORIES, _SURVEY_CELLS // width))
    chosen = rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
    batches = table.batches(names, chosen, max(1, _SURVEY_CELLS // width))
    return names, [replace(batch, lenient=lenient) for batch in batches]


def _numeric(batches: list[Batch], name: str) -> Feature:
    """A column read as one number a row, or as a vector if it holds lists."""
    for batch in batches:
        column = batch.columns[name]
        if holds_numbers(column):
            break
        if is_sparse(column):
            return Feature(name, "vector", int(column.shape[1]))
        has_lists = holds_vectors(column) or matches(batch.text(name), WRITTEN_VECTOR).any()
        if has_lists and (sizes := [_size(cell) for cell in batch.lists(name) if cell is not None]):
            return Feature(name, "vector", max(1, sizes[0]))
    return Feature(name, "number")


def _size(cell: object) -> int:
    return np.asarray(cell, object).size if isinstance(cell, list) else np.asarray(cell).size  # a list may be ragged


def _classify(contexts: ContextColumns, batches: list[Batch], name: str, lenient: bool) -> Feature | str:
    """The feature that a column gives, or why it gives none."""
    columns = [batch.columns[name] for batch in batches]
    if _are_tokens([column for column in columns if holds_string_lists(column)]):
        return Feature(name, "tokens", 0)
    key, numeric = column_key(name), _numeric(batches, name)
    if numeric.kind == "vector":
        return f"past the limit of {MAX_FEATURES:,} features" if lenient and numeric.size > MAX_FEATURES else numeric
    if any(map(holds_vectors, columns)):
        return "empty"
    may_skip = not contexts.were_chosen and name not in contexts.categorical
    if may_skip and _INDEX_NAME.fullmatch(key):
        return "a row index"
    is_label = name in contexts.categorical or key == "position" or bool(_ID_NAME.fullmatch(key))
    text = None
    if all(map(holds_numbers, columns)):
        is_numeric = True
    else:
        text = pa.concat_arrays([batch.text(name) for batch in batches])
        text = text.filter(~matches(text, MISSING))
        if may_skip and len(text) and matches(text, _DATE).all():
            return "a timestamp"
        is_numeric = _spells_numbers(text)
    if is_numeric and not is_label:
        values = np.concatenate([numeric.numbers(batch)[:, 0] for batch in batches])
        return (may_skip and _why_no_feature(key, values[~np.isnan(values)])) or numeric

    labels = sorted({unguarded(label) for batch in batches for label in categories_of(batch, name)[0]})
    rows = sum(map(len, batches))
    is_unique = may_skip and rows >= _FEW and len(labels) >= 0.99 * rows
    if len(labels) <= MAX_CATEGORIES and not is_unique:
        return Feature(name, "category", len(labels), tuple(labels))
    if text is not None and not is_label and matches(text, WRITTEN_TOKENS).all():
        return Feature(name, "tokens", 0)
    if text is not None and not is_label and _is_prose(text):
        return Feature(name, "words", 0)
    if is_unique:
        return "an id that is unique to each row"
    if may_skip and _ID_NAME.fullmatch(key):
        return "an id. If it names users who come back, pass it to --group"
    return Feature(name, "hashed category", 0)


def _are_tokens(string_lists: list[pa.Array]) -> bool:
    """They are, unless they are vectors whose numbers were saved as text."""
    lengths = {length for column in string_lists for length in pc.list_value_length(column).drop_null().to_pylist()}
    strings = (as_text(plain(column.flatten())) for column in string_lists)
    return len(lengths) > 1 or not all((matches(each, NUMBER) | matches(each, MISSING)).all() for each in strings)


def _is_prose(text: pa.Array) -> bool:
    """Whether cells average more than two words, and most words start with a letter, as those of a date do not."""
    words = pc.utf8_split_whitespace(text).flatten()
    return len(words) > 2 * len(text) and bool(matches(words, r"^\pP*\pL").mean() > 0.5)


def _spells_numbers(text: pa.Array) -> bool:
    """Also where some cells are not numbers but all were meant to be: reading them then names the first."""
    if matches(text, r"^0\d+$").any():  # codes, such as 007
        return False
    number_like = matches(text, NUMBER) | matches(text, _NUMBER_LIKE) | matches(text, GROUPED_NUMBER)
    return bool(number_like.all() or (number_like.mean() > 0.5 and len(text.unique()) > _FEW))


def _why_no_feature(key: str, values: Floats) -> str | None:
    if not len(values):
        return "empty"
    if _TIME_NAME.fullmatch(key) and values.min() > 1e7:
        return "a timestamp"
    if len(values) < _FEW or (values % 1).any() or len(np.unique(values)) < len(values):
        return None
    # Whole numbers that never repeat are a counter if they are in order, or too dense to differ by chance.
    in_order = abs(np.sign(np.diff(values)).sum()) == len(values) - 1
    return "an id that is unique to each row" if in_order or np.ptp(values) < len(values) ** 2 / 20 else None


def _scaling(values: Floats) -> Floats:
    """Clip the outer thousandths, centre, and divide by mean(d²)/mean|d| of the deviations d.

    That is 1.25 standard deviations for a normal column, and half the gap for one with two values, however rare one of
    them is. Dividing by the standard deviation would magnify rare flags and the corner pixels of an image.
    """
    known = np.maximum((~np.isnan(values)).sum(0), 1)
    ordered, trimmed = np.sort(values, 0), (known + 900) // 1000
    ends = np.take_along_axis(ordered, np.stack([trimmed, known - 1 - trimmed]), 0)
    low, high = np.nan_to_num(ends).astype(np.float64)
    clipped = np.clip(values, low, high)
    centre = np.nansum(clipped, 0) / known
    deviations = np.nan_to_num(np.abs(clipped - centre))
    scale = np.einsum("ij,ij->j", deviations, deviations) / np.maximum(deviations.sum(0), 1e-300)
    return np.stack([low, high, centre, np.where((high > low) & (scale > 1 / LARGEST), scale, LARGEST)])
