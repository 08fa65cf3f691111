"""Telling one context from a table of them, which takes knowing the policy's features."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditcert.core.matrices import is_sparse
from banditcert.features.feature import Feature
from banditcert.logs.readers.objects import as_table, holds_columns, is_sequence
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.tables import MATRIX, Table, column_key


def context_table(contexts: Any, features: Sequence[Feature], reading: Reading, plain_cells: bool = False) -> Table:
    """A table of any number of contexts, or of one: a dict, a row of a DataFrame, a flat array or an event of VW's.

    `plain_cells` is as in `as_table`.
    """
    if _are_vw_events(contexts, is_expected=reading.has_candidates is not None):
        from banditcert.logs.readers.vw.requests import request_table  # it may load numba

        return request_table(contexts, reading)
    names = [feature.name for feature in features]
    inputs = features[0].given_width if names == [MATRIX] else len(features)
    if is_sparse(contexts):
        contexts = _as_rows(contexts)
    elif hasattr(contexts, "_asdict") and names != [MATRIX]:  # from DataFrame.itertuples
        contexts = [contexts._asdict()]
    elif isinstance(contexts, Mapping) and any(map(is_sparse, contexts.values())):
        contexts = _with_sparse_columns(contexts, features)
    elif isinstance(contexts, Mapping):
        contexts = [contexts] if _is_one_record(contexts, features) else contexts
    elif hasattr(contexts, "iloc") and contexts.ndim == 1 and _is_named_row(contexts, names):
        contexts = [contexts.to_dict()]
    elif inputs > 1 and _is_flat(contexts) and len(contexts) == inputs:
        contexts = np.asarray(contexts)[None]
    return as_table(contexts, reading, plain_cells)


def _are_vw_events(contexts: Any, is_expected: bool) -> bool:
    """Whether they are VW's text or JSON. Other text is a path, and a dict with a sparse matrix has its features."""
    if isinstance(contexts, str):
        is_path = os.path.exists(contexts)  # noqa: PTH110 (Path.exists fails on long text)
        is_blank = is_expected and not contexts.strip()  # as a path, it would be the current folder
        return ("|" in contexts or contexts.lstrip().startswith("{") or is_blank) and not is_path
    if isinstance(contexts, list | tuple):
        first = contexts[0] if contexts else None
        return is_expected and (isinstance(first, str) or _are_vw_events(first, is_expected))
    return is_expected and isinstance(contexts, Mapping) and not any(map(is_sparse, [contexts, *contexts.values()]))


def _as_rows(matrix: Any) -> Any:
    """One row of a sparse array has just one axis."""
    return matrix.reshape(1, -1) if matrix.ndim == 1 else matrix


def _with_sparse_columns(given: Mapping[Any, Any], features: Sequence[Feature]) -> dict[Any, Any]:
    """A dict of columns, from such a dict or from one record."""
    sparse = {name: _as_rows(value) for name, value in given.items() if is_sparse(value)}
    others = {name: value for name, value in given.items() if name not in sparse}
    if _is_one_record(others, features):
        others = {name: [value] for name, value in others.items()}
    return sparse | others


def _is_one_record(record: Mapping[Any, Any], features: Sequence[Feature]) -> bool:
    """A flat list is a column, unless the policy knows that feature to have a list in each row."""
    kinds = {column_key(feature.name): feature.kind for feature in features}
    for name, value in record.items():
        kind = kinds.get(column_key(str(name)))
        if kind in ("vector", "sparse", "tokens") and _is_flat(value):
            return True
        if kind == "tokens" and isinstance(value, list) and not value:
            return True
    return not holds_columns(record)


def _is_named_row(series: Any, names: list[str]) -> bool:
    """For a policy of one feature, a Series is a column unless its index names that feature."""
    if series.index.inferred_type != "string":  # the columns of a frame may be numbered
        return len(names) > 1 and set(names) <= set(map(str, series.index))
    if len(names) == 1:
        return not {column_key(names[0]), column_key(names[0].split(".")[0])}.isdisjoint(map(column_key, series.index))
    return True


def _is_flat(values: Any) -> bool:
    is_array = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
    return is_array and is_sequence(values) and len(values) > 0 and np.isscalar(next(iter(values)))
