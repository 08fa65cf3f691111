"""Events from VW's JSON and from DSJSON, which have one object on each line."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from banditcert.logs.readers.json_lines import json_object
from banditcert.logs.readers.parsing import Source, fail, line_blocks
from banditcert.logs.readers.vw import events
from banditcert.logs.readers.vw.allowed import allowed_in
from banditcert.logs.readers.vw.events import Events, other_event
from banditcert.logs.readers.vw.json_features import BadEventError, FeatureRows, Pairs
from banditcert.logs.readers.vw.json_labels import Label, drop_rate, read_label, with_distribution
from banditcert.logs.readers.vw.selection import TAG, Selection
from banditcert.logs.tables import column_key
from banditcert.logs.values import text_of

_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_NO_LABEL = Label(np.nan, np.nan)


def json_events(source: Source, is_dsjson: bool, selection: Selection, labelled: bool) -> Iterator[Events]:
    """Yield events a block at a time, as `read_events` does. DSJSON has each one's features under the key `c`."""
    reader = _Reader(source, is_dsjson, selection, labelled)
    for first, lines in line_blocks(source):
        reader.begin_block()
        for number, line in enumerate(lines, first):
            try:
                reader.add(number, line.strip())
            except BadEventError as error:
                fail(source, number, str(error))
        yield reader.block([lines[number - first] for number in reader.shared.lines])


class _Reader:
    def __init__(self, source: Source, is_dsjson: bool, selection: Selection, labelled: bool) -> None:
        self.source, self.is_dsjson, self.selection, self.labelled = source, is_dsjson, selection, labelled
        # The first event settles these for the whole file.
        self.first_line = 0
        self.has_candidates = False
        self.drop_rate = 0.0

    def begin_block(self) -> None:
        self.shared, self.candidates = FeatureRows(self.selection), FeatureRows(self.selection)
        self.sizes: list[int] = []
        self.labels: list[Label] = []
        self.outlines: list[tuple[str, ...]] = []
        self.allowed: dict[int, tuple[int, ...]] = {}
        self.counts: Counter[str] = Counter()

    def add(self, number: int, line: str) -> None:
        if not line:
            return
        if self.is_dsjson and line.startswith("[") and not _opens_list_of_events(line):
            self.counts[events.CHECKPOINTS] += 1
            return
        fields = json_object(self.source, number, line, _DECODER)
        record = dict(fields)
        if self.is_dsjson and "RewardValue" in record and "a" not in record:
            self.counts[events.LATE_REWARDS] += 1
            return
        _refuse_other_events(
            record | dict(record["c"]) if self.is_dsjson and type(record.get("c")) is tuple else record
        )
        if self.is_dsjson and self.labelled and (record.get("_skipLearn") is True or not record.get("a")):
            self.counts[events.NEVER_SHOWN if record.get("_skipLearn") is True else events.NO_ACTIONS] += 1
            return
        context = self._context(fields, record)
        candidates = _candidates(dict(context))
        label = _NO_LABEL
        if self.labelled:
            found = read_label(fields + context if self.is_dsjson else fields, candidates)
            if found is None:
                self.counts[events.UNLABELLED] += 1
                return
            label = with_distribution(found, record, len(candidates)) if self.is_dsjson and candidates else found
        self._check_like_first(number, bool(candidates), drop_rate(record) if self.is_dsjson and self.labelled else 0)
        self.shared.append(number, context)
        for candidate in candidates or ():
            self.candidates.append(number, candidate, ("_multi",))
        self.sizes.append(len(candidates or ()))
        text = record.get("_label", dict(context).get("_label"))
        if not candidates and type(text) is str and (allowed := allowed_in(text)):
            self.allowed[len(self.labels)] = allowed
        self.labels.append(label)
        self.outlines.append((*record, *dict(context)))
        for role in self.selection.roles:
            keys = ["_tag"] if role == TAG else role.split(".")
            if value := _field(fields, keys) or _field(context, keys):
                self.selection.collect(number, role, value, is_decisive=True)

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

    def block(self, texts: list[str]) -> Events:
        lines, labels = np.array(self.shared.lines, np.int64), self.labels
        distribution = None
        if self.labelled and self.has_candidates and self.is_dsjson:
            self.counts[events.NO_DISTRIBUTION] = sum(each.distribution is None for each in labels)
            if not self.counts[events.NO_DISTRIBUTION]:
                distribution = np.array([value for each in labels for value in each.distribution or ()])
        return Events(
            lines=lines,
            shared=self.shared.matrix(self.source),
            candidates=self.candidates.matrix(self.source) if self.has_candidates else None,
            sizes=np.array(self.sizes, np.int64),
            chosen=np.array([each.chosen for each in labels]),
            costs=np.array([each.cost for each in labels]),
            probabilities=np.array([each.probability for each in labels]),
            counts=self.counts,
            named=self.selection.take(self.source, lines, lines + 1),
            texts=texts,
            distribution=distribution,
            allowed=self.allowed,
            outlines=self.outlines,
        )


def _field(value: Any, keys: list[str]) -> str:
    """The text of the one value that these keys lead to, or "". They match whatever their case."""
    for key in map(column_key, keys):
        fields = value if type(value) is tuple else ()
        value = next((inner for name, inner in fields if column_key(name) == key), None)
    return "" if type(value) in (tuple, list) else text_of(value)


def _opens_list_of_events(line: str) -> bool:
    """A file that is one JSON array must not pass for a checkpoint."""
    return line == "[" or '"_multi"' in line


def _candidates(context: dict[str, Any]) -> list[Pairs] | None:
    """An event's candidates, or None if it has fixed actions."""
    candidates = context.get("_multi")
    if candidates is not None and not (type(candidates) is list and set(map(type, candidates)) == {tuple}):
        raise BadEventError("_multi must list at least one candidate, each as an object.")
    return candidates


def _refuse_other_events(fields: dict[str, Any]) -> None:
    """The fields are those of an event and of its context."""
    if "_slots" in fields:
        is_slate = any("_slot_id" in dict(candidate) for candidate in _candidates(fields) or ())
        raise BadEventError(other_event("slates" if is_slate else "conditional bandits (CCB)"))
    if "_label_ca" in fields or type(fields.get("pdf")) is list:
        raise BadEventError(other_event("continuous actions"))
