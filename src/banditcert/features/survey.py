"""Fitting an encoding to training rows alone."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.features.encoding import Encoding
from banditcert.features.feature import LARGEST, Feature
from banditcert.features.kinds import classify, numeric_feature, with_blanks
from banditcert.features.labels import is_identifier
from banditcert.features.vocabulary import fit_vocabularies
from banditcert.logs.arrow import pa
from banditcert.logs.cells import Batch
from banditcert.logs.columns import distinct_texts, holds_lists, holds_numbers
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_CATEGORIES, MAX_FEATURES
from banditcert.logs.structure.names import UUID, names_things
from banditcert.logs.tables import Table, column_key
from banditcert.logs.values import TRUTHS, number_of

_SURVEY_ROWS, _SURVEY_CELLS = 50_000, 1 << 21
# Indexed features are encoded densely if they have no more columns than this, or if rows fill this share of them.
_NARROW, _WELL_FILLED = 256, 0.25
_MOST_TEXTS = 100  # in a column whose words may count as empty cells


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
    keyed = set(filter(_is_named_after_someone, contexts.names))
    others = replace(contexts, names=tuple(name for name in contexts.names if name not in sparse and name not in keyed))
    names, batches = _sample(others, rows, lenient, left_out)
    found = {
        name: numeric_feature(batches, name) if as_given else classify(contexts, batches, name, lenient)
        for name in names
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
    vocabularies, entries_a_row, notes = fit_vocabularies(contexts, indexed, rows, lenient)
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
    if keyed:
        notes.append(f"Columns that are no features, since they are named after addresses or UUIDs: {len(keyed):,}.")
    return encoding, _notes(features, left_out) + notes


def with_stray_words(encoding: Encoding, table: Table) -> tuple[Encoding, list[str]]:
    """The encoding that also takes, among a few numbers, the rare words of the rows that it was not fitted to.

    They count as empty cells, so those rows decide only what is refused, and nothing that is played.

    Returns:
        The encoding, and notes for the user on what changed.
    """
    names = [each.name for each in encoding.features if each.kind == "number" and not each.is_duration]
    counts = _few_texts(table, names) if encoding.intercept else {}  # contexts as given have no empty cells
    features = list(encoding.features)
    for place, feature in enumerate(features):
        words = {text.lower() for text in counts.get(feature.name, ()) if number_of(text) is None}
        if words and words.isdisjoint(TRUTHS):  # a yes among 0 and 1 is read already
            features[place] = with_blanks(feature, pa.array(counts[feature.name].elements())) or feature
    changed = [new for new, old in zip(features, encoding.features, strict=True) if new.blanks and not old.blanks]
    return replace(encoding, features=tuple(features)), _notes(changed, {})


def _few_texts(table: Table, names: list[str]) -> dict[str, Counter[str]]:
    """How often each text occurs, in those of these columns that are text and have few distinct cells."""
    counts = {name: Counter[str]() for name in names}
    batches = table.batches(names)
    while counts and (batch := next(batches, None)):
        for name, found in list(counts.items()):
            if not (is_typed := holds_numbers(column := batch.columns[name]) or holds_lists(column)):
                texts, codes = distinct_texts(column)
                for text, count in zip(texts[: _MOST_TEXTS + 1], np.bincount(codes).tolist(), strict=False):
                    found[text] += count
            if is_typed or len(found) > _MOST_TEXTS:
                del counts[name]
    return counts


def _is_named_after_someone(name: str) -> bool:
    """A record's keys may be addresses or UUIDs, and so may the names of one-hot columns. Names are saved."""
    before, *after = re.split(UUID, name)
    return is_identifier(name) and not (after and names_things(before) and not is_identifier(before + "".join(after)))


def _notes(features: list[Feature], left_out: dict[str, str]) -> list[str]:
    notes = [f"The column {name!r} is not used as a feature: it is {why}." for name, why in left_out.items()]
    for feature in features:
        column = f"The column {feature.name!r}"
        if feature.kind == "words":
            notes.append(f"{column} is read as words. If its cells are labels, name it with --categorical.")
        if feature.kind == "hashed category":
            notes.append(f"{column} has more than {MAX_CATEGORIES:,} categories, or private ones, so they are hashed.")
        if feature.blanks:
            notes.append(
                f"{column} is read as numbers, and {feature.blanks[0][:40]!r} as an empty cell. "
                "If its cells are labels, name it with --categorical."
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
    features = _within_width(table, [numeric_feature([first], name) for name in contexts.names], lenient, left_out)
    names, width = [feature.name for feature in features], max(1, sum(feature.size for feature in features))
    count = min(len(rows), _SURVEY_ROWS, max(2 * MAX_CATEGORIES, _SURVEY_CELLS // width))
    chosen = rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
    batches = table.batches(names, chosen, max(1, _SURVEY_CELLS // width))
    return names, [replace(batch, lenient=lenient) for batch in batches]


def _scaling(values: Floats) -> Floats:
    """Clip the outer thousandths, centre, and divide by mean(d²)/mean|d| of the deviations d.

    That is 1.25 standard deviations for a normal column, and half the gap for one with two values, however rare one of
    them is. Dividing by the standard deviation would magnify rare flags and the corner pixels of an image.
    """
    values = _without_infinities(values)
    known = np.maximum((~np.isnan(values)).sum(0), 1)
    ordered, trimmed = np.sort(values, 0), (known + 900) // 1000
    ends = np.take_along_axis(ordered, np.stack([trimmed, known - 1 - trimmed]), 0)
    low, high = np.nan_to_num(ends).astype(np.float64)
    clipped = np.clip(values, low, high)
    centre = np.nansum(clipped, 0) / known
    deviations = np.nan_to_num(np.abs(clipped - centre))
    scale = np.einsum("ij,ij->j", deviations, deviations) / np.maximum(deviations.sum(0), 1e-300)
    return np.stack([low, high, centre, np.where((high > low) & (scale > 1 / LARGEST), scale, LARGEST)])


def _without_infinities(values: Floats) -> Floats:
    """Each counts as the most extreme number in its column, or as one past it if the column has no other."""
    if not (is_huge := np.abs(values) >= LARGEST).any():
        return values
    finite = np.where(is_huge, np.nan, values)
    low, high = np.nan_to_num([np.fmin.reduce(finite), np.fmax.reduce(finite)])
    return np.clip(values, low - (low == high), high + (low == high))
