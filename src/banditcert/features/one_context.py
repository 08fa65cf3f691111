"""Encoding one ordinary context in a few microseconds. It gives the same features as `Encoding` does for a table."""

import math
import struct
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.features.encoding import Encoding
from banditcert.features.feature import LARGEST, ROUNDED
from banditcert.features.labels import usual_spelling
from banditcert.logs.tables import MATRIX
from banditcert.logs.values import LISTS, are_plain, number_of, text_of


class OneContextEncoder:
    """Takes a dict with each feature under its exact name, or an array of one context.

    It knows numbers, vectors and categories. For any other feature or context, a bad one included, `encode` returns
    None, and the context must be read as a table. So each error is worded in one place.
    """

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, features = encoding, encoding.features
        # With no features, a dict of columns could not be told from one context.
        self._is_usable = bool(features) and not any(feature.is_indexed for feature in features)
        layout = encoding.layout if self._is_usable else []
        self._names = [feature.name for feature in features]
        self._numbers = [feature.name for feature in features if feature.kind == "number"]
        self._numbers_of, self._number_count = _values_under(self._numbers), len(self._numbers)
        self._vectors = [feature for feature in features if feature.kind == "vector"]
        self._categories = [
            (feature.name, {label: start + slot for label, slot in feature.exact_slots.items()}, feature, start)
            for feature, start, _ in layout
            if feature.kind == "category"
        ]
        # The numbers are gathered first, and then the vectors' numbers.
        scaled = [part for kind in ("number", "vector") for part in layout if part[0].kind == kind]
        places: list[int] = []
        flags: list[int | None] = []
        for feature, start, _ in scaled:
            places += range(start, start + feature.size)
            flags += [start + feature.size if feature.flags_missing else None] * feature.size
        is_one_run = bool(places) and places == list(range(places[0], places[0] + len(places)))
        self._places = slice(places[0], places[-1] + 1) if is_one_run else np.array(places, np.int64)  # quicker
        self._flags, self._as_bytes = flags, struct.Struct(f"{len(places)}d").pack
        scalings = [np.empty((4, 0)), *(scaling for _, _, scaling in scaled)]
        self._low, self._high, self._centre, self._scale = np.concatenate(scalings, axis=1)
        self._blank = np.zeros(encoding.width if self._is_usable else 1, np.float32)
        if encoding.intercept:
            self._blank[-1] = 1

    def __reduce__(self) -> tuple[type, tuple[Encoding]]:
        """So that a policy can be copied or sent to another process, as a `Struct` cannot."""
        return type(self), (self._encoding,)

    def encode(self, context: Any) -> Floats | None:
        """(1, width) features, or None."""
        record = context if type(context) is dict else self._as_record(context)
        if record is None or not self._is_usable:
            return None
        row = self._blank.copy()
        try:
            is_read = self._write_numbers(record, row) and self._write_categories(record, row)
        except KeyError:
            return None
        return row[None] if is_read else None

    def _as_record(self, context: Any) -> dict[str, Any] | None:
        if type(context) is list and len(context) == 1 and type(context[0]) is dict:
            return context[0]
        if type(context) is not np.ndarray or context.dtype.kind not in "biuf" or context.shape[:-1] not in ((), (1,)):
            return None
        values = context.ravel().tolist()
        if self._names == [MATRIX]:
            return {MATRIX: values}
        is_by_position = len(values) == len(self._numbers) == len(self._names)
        return dict(zip(self._names, values, strict=True)) if is_by_position else None

    def _write_numbers(self, record: dict[str, Any], row: Floats) -> bool:
        cells = self._numbers_of(record)
        for feature in self._vectors:
            vector = record[feature.name]
            if isinstance(vector, np.ndarray) and vector.dtype.kind != "m":  # durations would lose their unit
                vector = vector.tolist()
            if not isinstance(vector, list | tuple) or len(vector) != feature.size or type(vector[0]) is np.timedelta64:
                return False
            cells = (*cells, *vector)
        if not _are_moderate_numbers(cells, self._number_count):
            if not are_plain(cells):
                return False
            cells = list(map(number_of, cells))
            for place in [place for place, cell in enumerate(cells) if cell != cell]:  # NaN
                cells[place] = self._centre[place]  # which becomes 0
                if self._flags[place] is not None:
                    row[self._flags[place]] = 1
            if not _are_moderate_numbers(cells, may_be_times=0):
                return False
        values = np.frombuffer(self._as_bytes(*cells))  # twice as quick as np.array
        row[self._places] = (np.minimum(np.maximum(values, self._low), self._high) - self._centre) / self._scale
        return True

    def _write_categories(self, record: dict[str, Any], row: Floats) -> bool:
        for name, columns, feature, start in self._categories:
            cell = record[name]
            column = columns.get(cell) if type(cell) is str else None
            if column is None and type(cell) is int:
                column = columns.get(str(cell))
            if column is None:
                if isinstance(cell, LISTS) or not are_plain([cell]):
                    return False
                if (slot := feature.slot(usual_spelling(text_of(cell)))) == ROUNDED:
                    return False
                if slot < 0:
                    continue
                column = start + slot
            row[column] = 1.0
        return True


def _values_under(keys: Sequence[str]) -> Callable[[dict[str, Any]], Any]:
    """`itemgetter` is the quickest, but gives a sequence only for two keys or more."""
    return itemgetter(*keys) if len(keys) > 1 else lambda record: [record[key] for key in keys]


def _are_moderate_numbers(cells: Sequence[Any], may_be_times: int) -> bool:
    """Whether none is text, None, NaN or huge, and none of the first `may_be_times` is a duration or a time."""
    try:
        sum(cells[:may_be_times], 0.0)  # this fails on NumPy's, which `hypot` takes for their nanoseconds
        return math.hypot(*cells) <= LARGEST
    except (TypeError, ValueError, OverflowError):
        return False
