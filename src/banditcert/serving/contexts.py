"""Telling one context from a table of them, which takes knowing the policy's features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditcert.features.encoding import Feature
from banditcert.logs.readers.objects import as_table, holds_columns, is_sequence
from banditcert.logs.tables import MATRIX, Table, column_key


def context_table(contexts: Any, features: Sequence[Feature]) -> Table:
    """A table of any number of contexts, or of one: a dict, a row of a DataFrame, or a flat array."""
    names = [feature.name for feature in features]
    inputs = features[0].size if names == [MATRIX] else len(features)
    if hasattr(contexts, "_asdict") and names != [MATRIX]:  # from DataFrame.itertuples
        contexts = [contexts._asdict()]
    elif isinstance(contexts, Mapping):
        contexts = [contexts] if _is_one_record(contexts, features) else contexts
    elif hasattr(contexts, "iloc") and contexts.ndim == 1 and _is_named_row(contexts, names):
        contexts = [contexts.to_dict()]
    elif inputs > 1 and _is_flat(contexts) and len(contexts) == inputs:
        contexts = np.asarray(contexts)[None]
    return as_table(contexts, keep_empty_rows=True)


def _is_one_record(record: Mapping[Any, Any], features: Sequence[Feature]) -> bool:
    """A list of numbers is a column, unless the policy knows that feature as a vector."""
    vectors = {column_key(feature.name) for feature in features if feature.kind == "vector"}
    has_one_vector = any(column_key(str(name)) in vectors and _is_flat(value) for name, value in record.items())
    return has_one_vector or not holds_columns(record)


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
