"""The label of an event in VW's JSON, and what DSJSON adds to it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from banditcert.logs.probabilities import agree, is_whole
from banditcert.logs.readers.vw.json_features import BadEventError, Pairs

_PREFIX = "_label_"
_FIELDS = ("action", "cost", "probability")


@dataclass(frozen=True)
class Label:
    cost: float
    probability: float
    chosen: float = math.nan  # as in `Events`
    distribution: list[float] | None = None  # in the candidates' order


def read_label(fields: Pairs, candidates: list[Pairs] | None) -> Label | None:
    """The label among an event's `fields` or on one of its `candidates`, if it has one."""
    own, place = _label_in(fields), dict(fields).get("_labelIndex")
    if candidates is None:
        if place is not None:
            raise BadEventError("there is a _labelIndex, but no _multi that lists the candidates.")
        return own
    labels = [replace(label, chosen=at) for at, each in enumerate(candidates) if (label := _label_in(each))]
    if own is not None:
        if not (type(place) is float and place.is_integer() and 0 <= place < len(candidates)):
            raise BadEventError(
                f"_labelIndex must give the chosen candidate's place in _multi, from 0 to {len(candidates) - 1}."
            )
        labels.append(replace(own, chosen=place))
    if len(labels) > 1:
        raise BadEventError("this event has two labels, but only one candidate can have been chosen.")
    return labels[0] if labels else None


def drop_rate(record: dict[str, Any]) -> float:
    rate = 0.0 if record.get("pdrop") is None else record["pdrop"]
    if not (type(rate) is float and 0 <= rate < 1):
        raise BadEventError("pdrop must be a number of at least 0, and below 1.")
    return rate


def with_distribution(label: Label, record: dict[str, Any], count: int) -> Label:
    """Add what a DSJSON `record` says in `a` and `p` of its `count` candidates."""
    listed = _listed_probabilities(record, count)
    is_complete = is_whole(sum(listed.values()), len(listed))
    if label.chosen not in listed and not is_complete:
        return label
    chosen = listed.get(int(label.chosen), 0.0)
    # VW's own converter folds pdrop into the label, and other tools do not.
    spellings = (chosen, chosen * (1 - drop_rate(record)))
    if 0 < label.probability <= 1 and not any(agree(label.probability, each) for each in spellings):
        raise BadEventError(
            f"_label_probability is {label.probability:.6g}, but a and p give {chosen:.6g} to the candidate at "
            f"_labelIndex {label.chosen:g}. p must be in the order of a, which counts candidates from 1."
        )
    if 0 < label.probability <= 1:  # any other is refused later
        label = replace(label, probability=chosen)
    if is_complete:
        return replace(label, distribution=[listed.get(place, 0.0) for place in range(count)])
    if len(listed) == count or sum(listed.values()) > 1:
        raise BadEventError(f"the probabilities in p must sum to 1, but sum to {sum(listed.values()):.6g}.")
    return label


def _listed_probabilities(record: dict[str, Any], count: int) -> dict[int, float]:
    """By place in _multi. Some logs list only the likeliest candidates, or none."""
    ids, probabilities = record.get("a"), record.get("p") or record.get("_p")
    if not ids or not probabilities or (type(probabilities) is list and "NaN" in probabilities):
        return {}
    if type(ids) is float and type(probabilities) is float:
        ids, probabilities = [ids], [probabilities]
    if not (type(ids) is list and type(probabilities) is list and set(map(type, ids + probabilities)) == {float}):
        raise BadEventError("a and p must be lists of numbers.")
    if len(ids) != len(probabilities):
        raise BadEventError(f"a lists {len(ids)} candidates, but p lists {len(probabilities)} probabilities.")
    first = 0 if set(ids) == set(range(count)) else 1  # a few logs count from 0
    if len(set(ids)) < len(ids) or not set(ids) <= set(range(first, first + count)):
        raise BadEventError(f"a must list distinct candidates, from 1 to {count}.")
    if not all(0 <= each <= 1 + 1e-6 for each in probabilities):
        raise BadEventError("p must hold probabilities, from 0 to 1.")
    return {int(each) - first: probability for each, probability in zip(ids, probabilities, strict=True)}


def _label_in(fields: Pairs) -> Label | None:
    """From the keys `_label_<field>`, or from `_label`, which is an object or a label of the text format."""
    found: dict[str, Any] = {}
    for key, value in fields:
        if key.startswith(_PREFIX):
            found[key.removeprefix(_PREFIX).lower()] = value
        elif key == "_label" and type(value) is tuple:
            found |= {name.lower(): each for name, each in value}
        elif key == "_label" and type(value) is str:
            found |= _text_label(value)
    if "probability" not in found:
        return None
    if "cost" not in found:
        raise BadEventError("the label has no cost. Fill it in: dropping such events would bias the result.")
    if found["cost"] is None:  # it is still to come
        found["cost"] = math.nan
    for name in ("cost", "probability"):
        if type(found[name]) is not float:
            raise BadEventError(f"the label's {name} must be a number, not {str(found[name])[:60]!r}.")
    action = found["action"] if type(found.get("action")) is float else math.nan
    return Label(found["cost"], found["probability"], action)


def _text_label(text: str) -> dict[str, float]:
    try:
        words = [
            dict(zip(_FIELDS, map(float, word.split(":")), strict=True)) for word in text.split() if word.count(":") > 1
        ]
    except ValueError as error:
        raise BadEventError(f"the label {text[:60]!r} is not `action:cost:probability`, in numbers.") from error
    return next((word for word in words if word["probability"] != 0), words[0] if words else {})
