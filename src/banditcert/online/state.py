"""The file of a saved learner: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import json
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic
from banditcert.core.storage import Format, State, pack_arrays, unpack_arrays
from banditcert.online.contextual.history import KEEP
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


def _add_window_and_move_link(saved: State) -> State:
    """In version 2, a contextual bandit kept every draw, and its rule said whether its scores were logits."""
    if "history" not in saved.settings:
        return saved
    history = saved.part("history")
    count = len(history.arrays["rewards"])
    pairs = history.arrays.get("pairs", np.empty((0, 0))).shape[1] if count else None
    window = {"keep": max(KEEP, count), "start": 0, "forgotten": 0, "pairs": pairs}
    saved = saved.with_part("history", State(history.settings | window, {"ids": np.arange(count)}))
    saved.settings["issued"] = count
    if not saved.settings["model"]:
        return saved
    model = with_items_apart(saved.part("model"))
    is_logit = model.settings["rule"].pop("link") == "sigmoid"
    model.settings["scorer"]["unit"] = "logit" if is_logit else "reward"
    return saved.with_part("model", model)


def _add_earlier_features(saved: State) -> State:
    """In version 3, a contextual bandit kept only the latest features of an item, and noted which had changed."""
    if "inventory" not in saved.settings:
        return saved
    settings = saved.settings["inventory"]
    known = {"known_from": saved.settings["issued"] if settings["revised"] else 0}
    return saved.with_part("inventory", State(settings | known, {"earlier": np.empty((0, 3), np.int64)}))


FORMAT = Format("banditcert.online", [_add_tickets_and_half_life, _add_window_and_move_link, _add_earlier_features])


def write_state(path: StrPath, state: State) -> None:
    text = json.dumps({"format": FORMAT.name, "version": FORMAT.version, **state.settings}, allow_nan=False)
    with atomic(path) as scratch:
        scratch.write_bytes(pack_arrays({"header": np.frombuffer(text.encode(), dtype=np.uint8), **state.arrays}))


def as_written(data: bytes) -> State:
    """A file's state, in the version that it has."""
    arrays = unpack_arrays(data)
    header = json.loads(bytes(arrays.pop("header"))) if "header" in arrays else None
    if not isinstance(header, dict) or header.get("format") != FORMAT.name:
        raise InputError("it is not a saved learner")
    return State(header, arrays)


def migrated(state: State) -> State:
    return FORMAT.migrate(state, FORMAT.check_version(state.settings["version"], "it"))
