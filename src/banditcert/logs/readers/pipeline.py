"""Open Bandit Pipeline's feedback dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.columns import as_column
from banditcert.logs.readers.objects import holds_columns
from banditcert.logs.tables import MATRIX, Table, in_memory

_PIPELINE_KEYS = {"action", "reward", "pscore", "position", "pi_b", "action_context", "expected_reward"}


def is_pipeline_feedback(source: Any) -> bool:
    """A dict of columns may have a `pscore` too, but then it has keys that the pipeline does not use."""
    if not isinstance(source, Mapping) or "pscore" not in source:
        return False
    return "context" in source or not holds_columns(source) or set(source) <= _PIPELINE_KEYS


def pipeline_table(feedback: Mapping[str, Any]) -> Table:
    if absent := [key for key in ("action", "reward") if feedback.get(key) is None]:
        raise InputError(f"The feedback dict has no {absent[0]!r}.")
    keys = {"action": "action", "reward": "reward", "propensity": "pscore", MATRIX: "context", "position": "position"}
    arrays = {name: np.asarray(feedback[key]) for name, key in keys.items() if feedback.get(key) is not None}
    rows = len(arrays["action"])
    if feedback.get("pi_b") is not None:
        arrays["pi_b"] = np.atleast_3d(feedback["pi_b"])  # (rows, actions, positions)
    if any(array.shape[:1] != (rows,) for array in arrays.values()):
        raise InputError("The arrays of the feedback dict must have the same number of rows.")
    if (by_position := arrays.pop("pi_b", None)) is not None:
        slots = arrays.get("position", 0) if by_position.shape[2] > 1 else 0
        arrays |= {f"p_{index}": column for index, column in enumerate(by_position[np.arange(rows), :, slots].T)}
    return in_memory("the feedback dict", rows, {name: as_column(array) for name, array in arrays.items()})
