"""Looking through a log's events for what may be their users, times or weights.

Features lose their names as they are parsed. So these are collected as columns, in which `logs/structure` can look.
"""

import json
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.readers.parsing import Reading, Request, Source, line_blocks
from banditcert.logs.readers.vw.events import Events
from banditcert.logs.readers.vw.parsers import read_events
from banditcert.logs.readers.vw.samples import Sampler
from banditcert.logs.readers.vw.selection import TAG, Namespaces, Selection, names_of, roles_in
from banditcert.logs.readers.vw.text import lists_candidates
from banditcert.logs.readers.vw.words import ADDRESSES, PRESENT, UUIDS, families_of
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.clock import may_tell_time
from banditcert.logs.structure.names import EMAIL, UUID, names_things
from banditcert.logs.structure.users import PERSON, may_name_users
from banditcert.logs.structure.weights import may_hold_weights
from banditcert.logs.times import DATE
from banditcert.logs.values import text_of

_HEAD = 1 << 16  # characters
_HANDFUL = 20
_STRAYS = 0.01  # the share of its events in which a name may have several values
_LOOKS = re.compile(f"(?P<address>{EMAIL})|(?P<person>{PERSON})|(?P<uuid>{UUID})|(?P<date>{DATE})")


class SpareNames:
    """Times and weights are looked for in the first events, since every event needs one. Users may come anywhere."""

    def __init__(self, spec: LogSpec, first_file: Path, format: str) -> None:
        self._spec, self._sampler = spec, Sampler()
        self._seeks_users = bool(spec.group) or "group" not in spec.stated
        self._values = defaultdict[str, set[str]](set)
        self._events, self._events_with_several = Counter[str](), Counter[str]()
        if format == "vw":
            format = "vw-adf" if lists_candidates(first_file) else "vw-cb"
        self._look_at(_head(first_file, has_paragraphs=format == "vw-adf"), format, is_head=True)
        self._in_head = self._with_values(least=1)

    @property
    def found(self) -> dict[str, bool]:
        """The names to collect, each with whether it has so many values that it is unlikely to stay a feature."""
        # In a sample of one event, `|user visits:1` would pass for the user "visits".
        return self._with_values(least=2) | self._in_head

    def _with_values(self, least: int) -> dict[str, bool]:
        return {
            name: len(values) > _HANDFUL
            for name, values in self._values.items()
            if self._has_one_value_an_event(name) and len(values) >= (_HANDFUL + 1 if _is_any_ending(name) else least)
        }

    def look_through(self, events: Events, format: str) -> None:
        """Look for users in one more block of the log."""
        if not format.endswith("json"):
            format = "vw-cb" if events.candidates is None else "vw-adf"
        for texts in self._sampler.samples(events) if self._seeks_users else ():
            self._look_at(("\n\n" if format == "vw-adf" else "\n").join(texts), format, is_head=False)

    def _look_at(self, text: str, format: str, is_head: bool) -> None:
        survey, stated, counted = _Survey(), roles_in(self._spec), set[str]()
        with suppress(InputError):  # reading the whole file says what is wrong
            list(read_events(Request(text), format, survey, labelled=False))
        for key, occurrences in survey.occurrences.items():
            if stated and not names_of(*key).isdisjoint(stated):
                continue
            values = {key[1]} if key[2] else {text_of(value) for _, value in occurrences}
            for name in self._names_for(*key, _look_of(values), is_head):
                if name not in counted:
                    counted.add(name)
                    counts = survey.values_an_event(name)
                    self._events[name] += len(counts)
                    self._events_with_several[name] += sum(count > 1 for count in counts)
                if self._has_one_value_an_event(name):
                    self._note(name, values)
                    break
        for name, values in _fields(text, format).items():
            look = _look_of(values)
            is_spare = self._may_be_users(name, look) or (is_head and self._may_be_times_or_weights(name, look))
            if is_spare and name not in stated:
                self._note(name, values)

    def _names_for(
        self, namespaces: Namespaces, feature: str, is_word: bool, look: str | None, is_head: bool
    ) -> Iterator[str]:
        """Those under which a feature may be structure. A word is a value of its namespace, or of its family."""
        if is_word and look == "person":  # its family names it, whatever else its namespace holds
            look = None
        for name in _spellings(namespaces if is_word else (*namespaces, feature)) if feature else ():
            if self._may_be_users(name, look) or (is_head and self._may_be_times_or_weights(name, look)):
                yield name
        for family in families_of(feature)[:1] if is_word else ():
            yield from (name for name in _spellings((*namespaces, family)) if self._may_be_users(name, look))

    def _may_be_users(self, name: str, look: str | None) -> bool:
        are_ids = look in ("address", "person") or (look == "uuid" and not names_things(name))
        return self._seeks_users and (are_ids or may_name_users(name))

    def _may_be_times_or_weights(self, name: str, look: str | None) -> bool:
        if "time" not in self._spec.stated and (may_tell_time(name) or look == "date"):
            return True
        return "weight" not in self._spec.stated and may_hold_weights(name)

    def _has_one_value_an_event(self, name: str) -> bool:
        """Otherwise the name means several features, or one that tells the candidates apart."""
        return self._events_with_several[name] <= _STRAYS * self._events[name]

    def _note(self, name: str, values: set[str]) -> None:
        if len(self._values[name]) <= _HANDFUL:
            self._values[name].update(islice(values, _HANDFUL + 1))


def _head(path: Path, has_paragraphs: bool) -> str:
    """The first events, whole."""
    _, lines = next(line_blocks(path), (1, []))
    text, end = "\n".join(lines), "\n\n" if has_paragraphs else "\n"
    return text[:cut] if (cut := text.find(end, _HEAD)) > 0 else text


def _look_of(values: set[str]) -> str | None:
    """The one of the `_LOOKS` that most of the values have, if any."""
    looks = [found.lastgroup for found in map(_LOOKS.fullmatch, values) if found]
    return next((look for look in set(looks) if looks.count(look) > len(values) / 2), None)


def _is_any_ending(name: str) -> bool:
    """Whether it is a family like `user_*`, which may just as well hold `user_new` and `user_returning`."""
    return name.endswith("*") and not name.endswith((ADDRESSES, UUIDS))


def _spellings(path: tuple[str, ...]) -> list[str]:
    """Names for what these namespaces lead to, from the narrowest."""
    if not path:
        return []
    if names_things(whole := ".".join(path)):
        return [whole]
    # One letter would mean every namespace that begins with it, and `c.` tells an event's own from its candidates'.
    return [name for name in (whole, path[-1], f"c.{whole}") if len(name) > 1]


class _Survey(Selection):
    """Keeps every feature.

    Attributes:
        occurrences: the lines and values of each, by its namespaces, its name, and whether it is always a mere word.
    """

    def __init__(self) -> None:
        super().__init__(Reading(LogSpec(group=TAG, features=())))
        self._written = defaultdict[tuple[Namespaces, str], list[tuple[int, Any]]](list)
        self._firsts: list[int] = []

    def keeps(self, line: int, namespaces: Namespaces, feature: str, value: Any) -> bool:
        self._written[namespaces, feature].append((line, value))
        return True

    def collect(self, line: int, role: str, value: str, is_decisive: bool = False) -> None:
        self.keeps(line, (), TAG, value)

    def take(self, source: Source, firsts: Ints, ends: Ints) -> dict[str, list[str]]:
        self._firsts += firsts.tolist()
        return {}

    @cached_property
    def occurrences(self) -> dict[tuple[Namespaces, str, bool], list[tuple[int, Any]]]:
        return {(*key, all(value in PRESENT for _, value in found)): found for key, found in self._written.items()}

    def values_an_event(self, name: str) -> list[int]:
        """How many values the name has, in each event that has it."""
        found = {
            (bisect(self._firsts, line), key[1], value)
            for key, occurrences in self.occurrences.items()
            if name in names_of(*key)
            for line, value in occurrences
        }
        return list(Counter(event for event, *_ in found).values())


def _fields(text: str, format: str) -> dict[str, set[str]]:
    """The values in JSON that are no features: those under a key that begins with `_`, or beside DSJSON's `c`."""
    fields = defaultdict(set)
    for line in text.split("\n") if format.endswith("json") else ():
        with suppress(ValueError, RecursionError):
            for keys, value in _leaves(json.loads(line), ()):
                is_beside = format == "dsjson" and keys[:1] not in (("c",), ("VWState",), ())
                if (is_beside or any(key.startswith("_") for key in keys)) and keys[-1] != "_tag":
                    fields[".".join(keys)].add(text_of(value))
    return fields


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key))
    elif isinstance(value, str | int | float):
        yield keys, value
