"""Deciding, from training rows alone, what each context column is and how to encode it."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.features.encoding import LARGEST, Encoding, Feature, categories_of
from banditcert.logs.cells import MISSING, NUMBER, Batch, holds_numbers, holds_vectors, matches
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_CATEGORIES, MAX_FEATURES
from banditcert.logs.tables import Table, column_key

_SURVEY_ROWS, _SURVEY_CELLS = 50_000, 1 << 21
# Below this many rows, distinct values prove nothing. A mixed column with more values than this is not a category.
_FEW = 20
_INDEX_NAME = re.compile(r"unnamed:_\d+|_index_level_\d+_|index|level_0|")
_ID_NAME = re.compile(r"(.*_)?(id|uuid|guid)")
_TIME_NAME = re.compile(r"(.*_)?(timestamp|time|ts|date|datetime|epoch|at)(_.*)?")
_DATE = r"^(\d{4}-\d\d-\d\d|\d{1,4}[/.]\d\d?[/.]\d{2,4})([ T,].*)?$"
_LIST = r"^\[\s*[-+.\d][^\]]*\]$"
_NUMBER_LIKE = r"^[-+−(]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+−]?\d+)? ?[-%€)]?$"


def fit_encoding(contexts: ContextColumns, rows: Ints, as_given: bool = False) -> tuple[Encoding, list[str]]:
    """An encoding fitted to a sample of the sorted `rows`, and notes for the user on what it did.

    `as_given` fits nothing: the columns must be numbers, which are passed on unchanged and with no intercept.
    """
    features, notes = [], []
    scalings: list[Floats] = [np.empty((4, 0))]
    batches = _sample(contexts, rows)
    for name in contexts.names:
        found = _numeric(batches, name) if as_given else _classify(contexts, batches, name)
        if isinstance(found, str):
            notes.append(f"The column {name!r} is not used as a feature: it is {found}.")
            continue
        if found.kind != "category":
            values = np.concatenate([found.numbers(batch) for batch in batches])
            unchanged = np.tile([[-LARGEST], [LARGEST], [0], [1]], found.size)
            scalings.append(unchanged if as_given else _scaling(values))
            found = replace(found, flags_missing=not as_given and bool(np.isnan(values).any()))
        if column_key(name) == "position":
            notes.append(f"The column {name!r} is used as context, so propensities must be those within a position.")
        features.append(found)
    encoding = Encoding(tuple(features), np.concatenate(scalings, 1), intercept=not as_given)
    _check_width(contexts.table, encoding.width - encoding.intercept)
    return encoding, notes


def _check_width(table: Table, width: int) -> None:
    if width > MAX_FEATURES:
        raise InputError(
            f"{table.name} has {width:,} features once encoded; the limit is {MAX_FEATURES:,}. "
            "Choose fewer with --features or --ignore."
        )


def _sample(contexts: ContextColumns, rows: Ints) -> list[Batch]:
    if not contexts.names:
        return []
    first = next(contexts.table.batches(contexts.names, size=16))
    width = sum(_numeric([first], name).size for name in contexts.names)
    _check_width(contexts.table, width)
    count = min(len(rows), _SURVEY_ROWS, max(2 * MAX_CATEGORIES, _SURVEY_CELLS // width))
    chosen = rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
    return list(contexts.table.batches(contexts.names, chosen, max(1, _SURVEY_CELLS // width)))


def _numeric(batches: list[Batch], name: str) -> Feature:
    """A column read as one number a row, or as a vector if it holds lists."""
    for batch in batches:
        column = batch.columns[name]
        if holds_numbers(column):
            break
        has_lists = holds_vectors(column) or matches(batch.text(name), _LIST).any()
        if has_lists and (sizes := [np.size(cell) for cell in batch.lists(name) if cell is not None]):
            return Feature(name, "vector", max(1, sizes[0]))
    return Feature(name, "number")


def _classify(contexts: ContextColumns, batches: list[Batch], name: str) -> Feature | str:
    """The feature that a column gives, or why it gives none."""
    key, numeric = column_key(name), _numeric(batches, name)
    if numeric.kind == "vector":
        return numeric
    columns = [batch.columns[name] for batch in batches]
    if any(map(holds_vectors, columns)):
        return "empty"
    may_skip = not contexts.were_chosen and name not in contexts.categorical
    if may_skip and _INDEX_NAME.fullmatch(key):
        return "a row index"
    is_label = name in contexts.categorical or key == "position" or bool(_ID_NAME.fullmatch(key))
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

    labels = sorted({label for batch in batches for label in categories_of(batch, name)[0]})
    rows = sum(map(len, batches))
    if may_skip and rows >= _FEW and len(labels) >= 0.99 * rows:
        return "an id that is unique to each row"
    if len(labels) <= MAX_CATEGORIES:
        return Feature(name, "category", len(labels), tuple(labels))
    if may_skip and _ID_NAME.fullmatch(key):
        return "an id. If it names users who come back, pass it to --group"
    raise InputError(
        f"{contexts.table.name}, column {name!r}: more than the limit of {MAX_CATEGORIES:,} categories. "
        "Merge the rare ones, leave it out with --ignore, or pass it to --group if it names users."
    )


def _spells_numbers(text: pa.Array) -> bool:
    """Also where some cells are not numbers but all were meant to be: reading them then names the first."""
    if matches(text, r"^0\d+$").any():  # codes, such as 007
        return False
    number_like = matches(text, NUMBER) | matches(text, _NUMBER_LIKE)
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
