"""The file of a saved learner: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import json
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, as_path, atomic
from banditcert.core.storage import Format, State, pack_arrays, unpack_arrays
from banditcert.serving.migrations import with_items_apart


def _add_tickets_and_half_life(saved: State) -> State:
    """In version 1, every round had its feedback at once, and none was forgotten."""
    rounds = saved.settings["rounds"]
    added = {
        "half_life": None,
        "issued": rounds,
        "newest": rounds - 1,
        "weight_sum": rounds,
        "squared_weight_sum": rounds,
    }
    no_tickets: dict[str, Any] = {"ticket_ids": np.empty(0, np.int64), "snapshots": np.empty((0, 0))}
    return State(saved.settings | added, saved.arrays | no_tickets)


def _move_link_to_scorer(saved: State) -> State:
    """In version 2, a contextual bandit's rule said whether its scores were logits."""
    if not saved.settings.get("model"):
        return saved
    model = with_items_apart(saved.part("model"))
    is_logit = model.settings["rule"].pop("link") == "sigmoid"
    model.settings["scorer"]["unit"] = "logit" if is_logit else "reward"
    return saved.with_part("model", model)


FORMAT = Format("banditcert.online", [_add_tickets_and_half_life, _move_link_to_scorer])


def write_state(path: StrPath, state: State) -> None:
    text = json.dumps({"format": FORMAT.name, "version": FORMAT.version, **state.settings}, allow_nan=False)
    with atomic(path) as scratch:
        scratch.write_bytes(pack_arrays({"header": np.frombuffer(text.encode(), dtype=np.uint8), **state.arrays}))


def read_state(path: StrPath) -> State:
    arrays = unpack_arrays(as_path(path).read_bytes())
    header = json.loads(bytes(arrays.pop("header"))) if "header" in arrays else None
    if not isinstance(header, dict) or header.get("format") != FORMAT.name:
        raise InputError("it is not a saved learner")
    return FORMAT.migrate(State(header, arrays), FORMAT.check_version(header["version"], "it"))
