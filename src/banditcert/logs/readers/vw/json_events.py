"""Events from VW's JSON and from DSJSON, which have one object on each line."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.logs.limits import MAX_NESTING
from banditcert.logs.readers.parsing import text_lines
from banditcert.logs.readers.vw import events
from banditcert.logs.readers.vw.events import Events, action_places, check_labels, fail, other_event
from banditcert.logs.readers.vw.json_features import BadEventError, FeatureRows, Pairs
from banditcert.logs.readers.vw.json_labels import Label, drop_rate, read_label, with_distribution

BLOCK = 1 << 21  # characters

_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_NO_LABEL = Label(np.nan, np.nan)
_TOO_DEEP = f"values are nested more deeply than the limit of {MAX_NESTING} levels."


def json_events(path: Path, is_dsjson: bool, labelled: bool) -> Iterator[Events]:
    """Yield the events of a file, a block at a time.

    Args:
        path: the file, which may be compressed.
        is_dsjson: whether each event's features are under the key `c`.
        labelled: keep just the events that were shown and have a label. Otherwise keep all of them, without labels.
    """
    reader, size = _Reader(path, is_dsjson, labelled), 0
    for number, line in enumerate(text_lines(path), 1):
        try:
            reader.add(number, line.strip())
        except BadEventError as error:
            fail(path, number, str(error))
        size += len(line)
        if size >= BLOCK:
            yield reader.take()
            size = 0
    yield reader.take()


class _Reader:
    def __init__(self, path: Path, is_dsjson: bool, labelled: bool) -> None:
        self.path, self.is_dsjson, self.labelled = path, is_dsjson, labelled
        # The first event settles these for the whole file.
        self.first_line = 0
        self.has_candidates = False
        self.drop_rate = 0.0
        self._begin_block()

    def _begin_block(self) -> None:
        self.shared, self.candidates = FeatureRows(), FeatureRows()
        self.sizes: list[int] = []
        self.labels: list[Label] = []
        self.times: list[str | None] = []
        self.counts: Counter[str] = Counter()

    def add(self, number: int, line: str) -> None:
        if not line:
            return
        if self.is_dsjson and line.startswith("[") and not _opens_list_of_events(line):
            self.counts[events.CHECKPOINTS] += 1
            return
        fields = _parsed(line)
        record = dict(fields)
        if self.is_dsjson and "RewardValue" in record and "a" not in record:
            self.counts[events.LATE_REWARDS] += 1
            return
        context = self._context(fields, record)
        candidates = _candidates(record, dict(context))
        label = _NO_LABEL
        if self.labelled:
            if self.is_dsjson and record.get("_skipLearn") is True:
                self.counts[events.NEVER_SHOWN] += 1
                return
            found = read_label(fields + context if self.is_dsjson else fields, candidates)
            if found is None:
                self.counts[events.UNLABELLED] += 1
                return
            label = with_distribution(found, record, len(candidates)) if self.is_dsjson and candidates else found
        self._check_like_first(number, bool(candidates), drop_rate(record) if self.is_dsjson and self.labelled else 0)
        self.shared.append(number, context)
        for candidate in candidates or ():
            self.candidates.append(number, candidate)
        self.sizes.append(len(candidates or ()))
        self.labels.append(label)
        self.times.append(None if record.get("Timestamp") is None else str(record["Timestamp"]))

    def _context(self, fields: Pairs, record: dict[str, Any]) -> Pairs:
        inner = record.get("c")
        if not self.is_dsjson:
            if type(inner) is tuple and "_multi" in dict(inner):
                raise BadEventError("_multi is under the key c, as it is in DSJSON. Pass --format dsjson.")
            return fields
        if type(inner) is not tuple:
            raise BadEventError("DSJSON needs the context under the key c. For VW's plain JSON, pass --format vw-json.")
        return inner

    def _check_like_first(self, number: int, has_candidates: bool, rate: float) -> None:
        if not self.first_line:
            self.first_line, self.has_candidates, self.drop_rate = number, has_candidates, rate
        if has_candidates != self.has_candidates:
            raise BadEventError(f"only one of this event and that on line {self.first_line} has a _multi. All must.")
        if abs(rate - self.drop_rate) > 1e-6 * (1 - rate):
            raise BadEventError(
                f"pdrop is {rate:g} here, but {self.drop_rate:g} on line {self.first_line}. Events that were kept at "
                "different rates are not a fair sample. Use the whole log, or thin it to one pdrop."
            )

    def take(self) -> Events:
        """The events that were added since the last call."""
        lines, labels = np.array(self.shared.lines, np.int64), self.labels
        costs, probabilities = np.array([each.cost for each in labels]), np.array([each.probability for each in labels])
        chosen: Any = np.array([each.place for each in labels], np.int64)
        distribution = None
        if self.labelled:
            check_labels(self.path, lines, costs, probabilities)
            if not self.has_candidates:
                chosen = action_places(self.path, lines, np.array([each.action for each in labels]))
            elif self.is_dsjson:
                self.counts[events.NO_DISTRIBUTION] = sum(each.distribution is None for each in labels)
                if not self.counts[events.NO_DISTRIBUTION]:
                    distribution = np.array([value for each in labels for value in each.distribution or ()])
        shared = self.shared.matrix(self.path)
        candidates = self.candidates.matrix(self.path) if self.has_candidates else None
        sizes, times = np.array(self.sizes, np.int64), self.times if self.is_dsjson else None
        block = Events(lines, shared, candidates, sizes, chosen, costs, probabilities, self.counts, distribution, times)
        self._begin_block()
        return block


def _opens_list_of_events(line: str) -> bool:
    """A file that is one JSON array must not pass for a checkpoint."""
    return line == "[" or '"_multi"' in line


def _parsed(line: str) -> Pairs:
    advice = "each line must hold one whole {...} object"
    try:
        fields = _DECODER.decode(line)
    except RecursionError as error:
        raise BadEventError(_TOO_DEEP) from error
    except ValueError as error:
        raise BadEventError(f"{advice} ({error}).") from error
    if type(fields) is not tuple:
        raise BadEventError(f"{advice}.")
    if line.count("[") + line.count("{") > MAX_NESTING and _depth(fields) > MAX_NESTING:
        raise BadEventError(_TOO_DEEP)
    return fields


def _depth(fields: Pairs) -> int:
    depth = 0
    level: list[Any] = [fields]
    while level:
        depth += 1
        inside = (each if type(each) is list else [value for _, value in each] for each in level)
        level = [value for values in inside for value in values if type(value) in (tuple, list)]
    return depth


def _candidates(record: dict[str, Any], context: dict[str, Any]) -> list[Pairs] | None:
    """An event's candidates, or None if it has fixed actions. Other kinds of event are refused."""
    both = record | context
    candidates = context.get("_multi")
    if candidates is not None and not (type(candidates) is list and set(map(type, candidates)) == {tuple}):
        raise BadEventError("_multi must list at least one candidate, each as an object.")
    if "_slots" in both:
        is_slate = any("_slot_id" in dict(candidate) for candidate in candidates or ())
        raise BadEventError(other_event("slates" if is_slate else "conditional bandits (CCB)"))
    if "_label_ca" in both or type(both.get("pdf")) is list:
        raise BadEventError(other_event("continuous actions"))
    return candidates
