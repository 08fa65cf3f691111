"""Finding what the user names among an event's features, while these still have names."""

from bisect import bisect
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.readers.parsing import Reading, Source, fail
from banditcert.logs.readers.vw.words import PRESENT, families_of, written_part
from banditcert.logs.spec import LogSpec
from banditcert.logs.values import text_of

# The namespaces around a feature, from the outermost. Only JSON has more than one.
Namespaces = tuple[str, ...]

TAG = "tag"


@lru_cache(1 << 12)
def names_of(namespaces: Namespaces, feature: str, is_word: bool = False) -> frozenset[str]:
    """All that may stand for a feature: its name, a word's family or a namespace, alone or after those around it."""
    parts = ("c", *namespaces, feature)  # DSJSON has the features under c
    runs = {parts[start:end] for end in range(2, len(parts) + 1) for start in range(end)}
    names = frozenset(separator.join(run) for run in runs for separator in ".^")
    return names.union(*(names_of(namespaces, family) for family in families_of(feature))) if is_word else names


def _with_initial(names: frozenset[str], namespaces: Namespaces) -> frozenset[str]:
    """VW's own --ignore and --keep know a namespace by its first letter."""
    return names | {namespace[:1] for namespace in namespaces[-1:]}


def _keeps(spec: LogSpec, names: frozenset[str], namespaces: Namespaces) -> bool:
    with_initial = _with_initial(names, namespaces)
    is_chosen = spec.features is None or not with_initial.isdisjoint(spec.features)
    return is_chosen and with_initial.isdisjoint(spec.left_out) and names.isdisjoint(roles_in(spec))


def roles_in(spec: LogSpec) -> list[str]:
    return [name for name in (spec.group, spec.time, spec.weight) if name]


class Selection:
    """Says which features are kept, and collects each event's user and time.

    Attributes:
        roles: the names of those, and the `spare` ones, which may turn out to be such.
        spare_features: the spare names that have matched a feature, and not just a field.
        seen: the spec's names that have matched something.
        is_active: whether anything is named at all.
    """

    def __init__(self, reading: Reading, spare: Collection[str] = (), found: Collection[str] = ()) -> None:
        """The features of the spare names that were `found` to hold the log's structure are not kept."""
        self._reading, spec = reading, reading.spec
        self.spare, self.found, self.spare_features = tuple(spare), frozenset(found), set[str]()
        self.roles, self.seen = [*(() if reading.are_contexts else roles_in(spec)), *spare], set[str]()
        specs = [spec, *reading.played]
        names = [name for each in specs for name in (*each.left_out, *roles_in(each), *spare)]
        keeps_few = any(each.features is not None for each in specs)
        self.is_active = keeps_few or bool(names)
        # A line of text that has none of these can stay as it is.
        self._hints = [""] if keeps_few else list(map(written_part, names))
        self._has_dropped = self._has_dropped_found = False
        self._collected: list[tuple[int, str, str, bool]] = []
        self._verdict: Callable[[Namespaces, str, bool], Any] = lru_cache(1 << 16)(self._judge)

    def suits(self, other: LogSpec) -> bool:
        """Whether what has been read has the features that it would have under this other spec."""
        own, theirs = ((each.features, each.left_out, roles_in(each)) for each in (self._reading.spec, other))
        return (own == theirs and not self._has_dropped_found) or (theirs == (None, (), []) and not self._has_dropped)

    def keeps(self, line: int, namespaces: Namespaces, feature: str, value: Any) -> bool:
        """Whether this is to be a feature. Its value is collected if it has a role."""
        is_kept, roles = self._verdict(namespaces, feature, value in PRESENT)
        for role, is_value in roles:
            text = text_of(value)
            self.collect(line, role, text if is_value or not text else f"{feature}={text}".removesuffix("=1"))
        return is_kept

    def _judge(self, namespaces: Namespaces, feature: str, is_word: bool) -> tuple[bool, list[tuple[str, bool]]]:
        """Whether it is kept; and its roles, each with whether its value says all, or its name counts too."""
        spec, played, names = self._reading.spec, self._reading.played, names_of(namespaces, feature, is_word)
        self.seen |= _with_initial(names, namespaces).intersection([*spec.left_out, *(spec.features or ())])
        is_kept, is_played = _keeps(spec, names, namespaces), any(_keeps(each, names, namespaces) for each in played)
        if played and not self._reading.is_learning:
            is_kept = is_played  # as in a table, a saved policy reads whatever it was learned with
        elif is_played and not is_kept:
            raise InputError(
                f"The baseline policy reads the feature {feature[:60]!r}, which is to be left out. In VW's logs both "
                "policies see the same features. Learn without the baseline, and then compare the two with evaluate."
            )
        elif is_kept and not is_played and not names.isdisjoint(self.found):
            is_kept, self._has_dropped_found = False, True
        self._has_dropped |= not is_kept
        self.spare_features |= names.intersection(self.spare)
        roles = [role for role in self.roles if role in names]
        own_names = names_of(namespaces, feature) - names_of(namespaces, "")
        return is_kept, [(role, role == spec.time or role in own_names) for role in roles]

    def collect(self, line: int, role: str, value: str, is_decisive: bool = False) -> None:
        """A value that `is_decisive` overrules any other of its event."""
        self.seen.add(role)
        self._collected.append((line, role, value, is_decisive))

    def take(self, source: Source, firsts: Ints, ends: Ints) -> dict[str, list[str]]:
        """Each role's value, or "", in the events that run from the lines `firsts` up to `ends`."""
        columns, starts, decided = {role: [""] * len(firsts) for role in self.roles}, firsts.tolist(), set()
        found, self._collected = sorted(self._collected, key=lambda each: not each[3]), []
        for line, role, value, is_decisive in found:
            event = bisect(starts, line) - 1
            if event < 0 or line >= ends[event] or (role, event) in decided:
                continue
            if (other := columns[role][event]) not in ("", value):
                if role in self.spare:  # nobody named it, so its first value will do
                    continue
                advice = "Name just one feature, as namespace.feature."
                fail(source, line, f"{role!r} is both {other[:60]!r} and {value[:60]!r} in this event. {advice}")
            columns[role][event] = value
            if is_decisive:
                decided.add((role, event))
        return columns

    def of_text(self, number: int, line: str) -> str:
        """A line of VW's text without the features that are not kept."""
        if TAG in self.roles and (tag := tag_of(line)):
            self.collect(number, TAG, tag.removeprefix("'"), is_decisive=line.lstrip().startswith("shared"))
        if not any(hint in line for hint in self._hints):
            return line
        label, *parts = line.split("|")
        for place, part in enumerate(parts):
            opening, *words = part.replace("\t", " ").split(" ")
            kept, namespaces = [opening], (opening.partition(":")[0],) if opening else ()
            for word in filter(None, words):
                before, colon, weight = word.partition(":")
                name, equals, category = before.partition("=")
                if self.keeps(number, namespaces, name, category if equals else weight if colon else "1"):
                    kept.append(word)
            parts[place] = " ".join(kept)
        return "|".join([label, *parts])


def tag_of(line: str) -> str:
    """The last word before the first bar, if it touches the bar or begins with a quote. Otherwise ""."""
    label, bar, _ = line.partition("|")
    last = (label.split() or [""])[-1]
    return last if bar and (label.endswith(last) or last.startswith("'")) else ""
