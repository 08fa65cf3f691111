"""Writing a decision into an event as its label, in place of any that it had. The cost is left to be filled in."""

import json
from collections.abc import Sequence
from typing import Any

from banditcert.logs.readers.vw.selection import tag_of

# What DSJSON records of a decision and its outcome, beside the label.
_DECISION_KEYS = ("a", "p", "o", "pdrop", "_skipLearn", "_original_label_cost")


def labelled(
    event: str, format: str, action: int, propensity: float, of_candidates: Sequence[float], allowed: Sequence[int]
) -> str:
    """The event as a log has it. If there are probabilities `of_candidates`, the action is a place among them.

    Otherwise the label keeps any list of `allowed` actions.
    """
    if format in ("vw-json", "dsjson"):
        return _labelled_json(event, format == "dsjson", action, propensity, of_candidates, allowed) + "\n"
    if not of_candidates:
        # A lone labelled word would allow every action, so the only allowed one is named twice.
        others = [each for each in allowed if each != action] or allowed
        return _with_label(event, "".join(f"{word} " for word in (f"{action}:?:{propensity!r}", *others)))
    lines = event.split("\n")
    shared, candidates = lines[: -len(of_candidates)], lines[-len(of_candidates) :]
    written = (_with_label(line, f"0:?:{propensity!r} " * (place == action)) for place, line in enumerate(candidates))
    return "".join([*(f"{line}\n" for line in shared), *written, "\n"])


def _with_label(line: str, label: str) -> str:
    return f"{label}{tag_of(line)}|{line.partition('|')[2]}\n"


def _labelled_json(
    event: str, is_dsjson: bool, action: int, propensity: float, of_candidates: Sequence[float], allowed: Sequence[int]
) -> str:
    label: dict[str, Any] = {"_label_cost": None, "_label_probability": propensity, "_label_Action": action}
    if of_candidates:
        label |= {"_label_Action": action + 1, "_labelIndex": action}
    if of_candidates and is_dsjson:
        order = sorted(range(len(of_candidates)), key=lambda place: place != action)
        label |= {"a": [place + 1 for place in order], "p": [of_candidates[place] for place in order]}
    elif is_dsjson:  # which skips an event with no `a`
        label |= {"a": [action], "p": [propensity]}
    if allowed:
        label["_label"] = " ".join(map(str, allowed))
    fields = json.loads(event, object_pairs_hook=tuple)
    kept = [field for field in _unlabelled(fields) if not (is_dsjson and field[0] in _DECISION_KEYS)]
    return _written((*label.items(), *kept))


def _unlabelled(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple((key, _unlabelled(inner)) for key, inner in value if not key.startswith("_label"))
    return list(map(_unlabelled, value)) if isinstance(value, list) else value


def _written(value: Any) -> str:
    """JSON whose objects are tuples of keys and values, since VW reads a repeated key as two features."""
    if isinstance(value, tuple):
        return "{" + ",".join(f"{json.dumps(key)}:{_written(inner)}" for key, inner in value) + "}"
    return f"[{','.join(map(_written, value))}]" if isinstance(value, list) else json.dumps(value)
