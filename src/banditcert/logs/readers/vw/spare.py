"""Looking through a file's first events for what may be their users, times or weights.

Features lose their names as they are parsed. So these are collected as columns, in which `logs/structure` can look.
"""

import json
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.readers.parsing import Reading, Request, Source, line_blocks
from banditcert.logs.readers.vw.parsers import read_events
from banditcert.logs.readers.vw.selection import TAG, Namespaces, Selection, names_of, roles_in
from banditcert.logs.readers.vw.text import lists_candidates
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.clock import may_tell_time
from banditcert.logs.structure.names import EMAIL, UUID, names_things
from banditcert.logs.structure.users import may_name_users
from banditcert.logs.structure.weights import may_hold_weights
from banditcert.logs.times import DATE
from banditcert.logs.values import text_of

_HEAD = 1 << 16  # characters
_HANDFUL = 20


def spare_names(path: Path, format: str, spec: LogSpec) -> dict[str, bool]:
    """The names to collect, each with whether it has so many values that it is unlikely to stay a feature."""
    if format == "vw":
        format = "vw-adf" if lists_candidates(path) else "vw-cb"
    head, survey = _head(path, has_paragraphs=format == "vw-adf"), _Survey()
    with suppress(InputError):  # reading the whole file says what is wrong
        list(read_events(Request(head), format, survey, labelled=False))
    spare, stated = defaultdict[str, set[str]](set), roles_in(spec)
    for (namespaces, feature), written in survey.values.items():
        is_word = written == {"1"}
        values = {feature} if is_word else written
        if stated and not names_of(namespaces, feature).isdisjoint(stated):
            continue
        for name in _spellings(namespaces, feature, is_word):
            if _may_be_structure(spec, name, values) and survey.has_one_value_an_event(name):
                spare[name] |= values
                break
    for name, values in _fields(head, format).items():
        if name not in stated and _may_be_structure(spec, name, values):
            spare[name] |= values
    return {name: len(values) > _HANDFUL for name, values in spare.items()}


def _head(path: Path, has_paragraphs: bool) -> str:
    """The first events, whole."""
    _, lines = next(line_blocks(path), (1, []))
    text, end = "\n".join(lines), "\n\n" if has_paragraphs else "\n"
    return text[:cut] if (cut := text.find(end, _HEAD)) > 0 else text


def _spellings(namespaces: Namespaces, feature: str, is_word: bool) -> list[str]:
    """Names for a feature, from the narrowest. A bare word, as in `|user ann`, is a value of its namespace."""
    path = namespaces if is_word else (*namespaces, feature)
    if not (feature and path):
        return []
    if names_things(whole := ".".join(path)):
        return [whole]
    # One letter would mean every namespace that begins with it, and `c.` tells an event's own from its candidates'.
    return [name for name in (whole, path[-1], f"c.{whole}") if len(name) > 1]


def _may_be_structure(spec: LogSpec, name: str, values: set[str]) -> bool:
    def look_like(pattern: str) -> bool:
        return sum(re.fullmatch(pattern, value) is not None for value in values) > len(values) / 2

    seeks_users = bool(spec.group) or "group" not in spec.stated
    if seeks_users and (may_name_users(name) or look_like(EMAIL) or (look_like(UUID) and not names_things(name))):
        return True
    if "time" not in spec.stated and (may_tell_time(name) or look_like(DATE)):
        return True
    return "weight" not in spec.stated and may_hold_weights(name)


class _Survey(Selection):
    """Keeps every feature, and notes its values."""

    def __init__(self) -> None:
        super().__init__(Reading(LogSpec(group=TAG, features=())))
        self.values: dict[tuple[Namespaces, str], set[str]] = defaultdict(set)
        self._occurrences: dict[tuple[Namespaces, str], list[tuple[int, str]]] = defaultdict(list)
        self._firsts: list[int] = []
        self._is_single: dict[str, bool] = {}

    def keeps(self, line: int, namespaces: Namespaces, feature: str, value: Any) -> bool:
        self.values[namespaces, feature].add(text := text_of(value))
        self._occurrences[namespaces, feature].append((line, text))
        return True

    def collect(self, line: int, role: str, value: str, is_decisive: bool = False) -> None:
        self.keeps(line, (), TAG, value)

    def take(self, source: Source, firsts: Ints, ends: Ints) -> dict[str, list[str]]:
        self._firsts += firsts.tolist()
        return {}

    def has_one_value_an_event(self, name: str) -> bool:
        """Otherwise the name means several features, or one that tells the candidates apart."""
        if name not in self._is_single:
            found = {
                (bisect(self._firsts, line), key[1], value)
                for key, occurrences in self._occurrences.items()
                if name in names_of(*key)
                for line, value in occurrences
            }
            self._is_single[name] = len(found) == len({event for event, *_ in found})
        return self._is_single[name]


def _fields(head: str, format: str) -> dict[str, set[str]]:
    """The values in JSON that are no features: those under a key that begins with `_`, or beside DSJSON's `c`."""
    fields = defaultdict(set)
    for line in head.split("\n") if format.endswith("json") else ():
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
