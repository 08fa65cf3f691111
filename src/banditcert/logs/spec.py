"""How a log is read: each column's role, and what the user declares.

Each option is declared once, here. `read_log`'s arguments, the flags and the config's keys are made from `OPTIONS`.
`--help` imports this module, so it imports nothing slow.
"""

# ruff: noqa: RUF009 (`_option` gives a dataclass's field)

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from banditcert.core.errors import InputError

if TYPE_CHECKING:
    from banditcert.core.action_range import ActionRange

Shares: TypeAlias = Mapping[Any, float] | Literal["equal"]
# The type of an option's value. An optional column may be False, which says that the log has no such column.
Kind = Literal["column", "optional column", "columns", "range", "switch", "number", "cap", "shares", "table", "text"]
# A policy forgets what describes one file or one logger. What it inherits is also applied to the logs that it meets.
Memory = Literal["forgotten", "saved", "inherited"]


class Option(NamedTuple):
    """The first sentence of `meaning` is its flag's help."""

    default: Any
    kind: Kind
    memory: Memory
    meaning: str


def _option(default: Any, kind: Kind, memory: Memory, meaning: str) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, memory, meaning)})


@dataclass(frozen=True)
class LogSpec:
    """The options of `read_log`, and what it found. `log.spec` has all of that, and `policy.spec` what it remembers.

    Attributes:
        stated: the options that the user gave. The others have their defaults.
        inherited: those among them that came from a saved policy.
        found: the roles whose columns were found, and not stated.
        distribution: the columns with the logger's probability of every action: one for each, or one of lists.
        item_id: the column of the items' ids in their table.
        zeros_rule_out: a `p_<action>` of 0 ruled that action out in some rows.
    """

    action: str = _option("action", "column", "inherited", "the column of the actions that were taken.")
    reward: str = _option("reward", "column", "inherited", "the column of their rewards.")
    propensity: str | None = _option(
        "propensity",
        "column",
        "inherited",
        "the column of the logger's probability of the action that it took. It may be absent if there are `shares`, "
        "or columns `p_<action>` with the probability of every action.",
    )
    features: tuple[str, ...] | None = _option(
        None, "columns", "saved", "the context columns; by default, all others but indexes, ids and timestamps."
    )
    ignore: tuple[str, ...] = _option(
        (), "columns", "inherited", "columns to leave out. They are still checked against the propensities."
    )
    outcomes: tuple[str, ...] = _option(
        (), "columns", "inherited", "columns that were recorded after the action. They are left out, and not checked."
    )
    categorical: tuple[str, ...] = _option((), "columns", "inherited", "columns whose numbers are labels.")
    reward_range: tuple[float, float] = _option(
        (0.0, 1.0), "range", "inherited", "the lowest and highest reward that could ever occur; by default 0 and 1."
    )
    clip: float | Literal["auto"] | None = _option(
        None,
        "cap",
        "inherited",
        "for revenue and the like, count each reward up to this cap, or up to one that 'auto' chooses. It takes the "
        "place of the range's upper end.",
    )
    lower_is_better: bool = _option(False, "switch", "inherited", "the rewards are costs.")
    group: str | None = _option(
        None,
        "optional column",
        "inherited",
        "the column that names the user behind each row; by default, one that is named so or holds addresses or UUIDs.",
    )
    per: str | None = _option(
        None,
        "text",
        "forgotten",
        "'user' to judge each user's total reward, or 'decision'; by default, 'user' where users keep their action.",
    )
    time: str | None = _option(
        None,
        "optional column",
        "inherited",
        "a column of numbers or ISO dates, to learn on early rows and certify on late ones. By default it is found, "
        "and used so only if the logger changed.",
    )
    weight: str | None = _option(
        None,
        "optional column",
        "inherited",
        "the column of sampling weights, where only some rows were kept; by default, one that is named so.",
    )
    position: str | None = _option(
        None,
        "optional column",
        "inherited",
        "the column of positions in ranked lists; by default, one that is named so. See docs/rankings.md.",
    )
    request: str | None = _option(
        None, "optional column", "inherited", "the column that says which rows make one list; by default, one named so."
    )
    list_propensity: str | None = _option(
        None,
        "optional column",
        "inherited",
        "the column of the logger's probability of each whole list; by default, one that is named so.",
    )
    shares: Shares | None = _option(
        None,
        "shares",
        "forgotten",
        "for a randomised test, 'equal' or each arm's share, in place of propensities. They are checked against the "
        "arms' counts, and against the propensity column if there is one.",
    )
    estimated: bool = _option(
        False,
        "switch",
        "forgotten",
        "the propensities were fitted or, if there are none, are to be. A win is then conditional. See "
        "docs/estimated.md.",
    )
    min_propensity: float | None = _option(
        None, "number", "forgotten", "the logger gave every action at least this probability, in every row."
    )
    action_range: tuple[float, float] | None = _option(
        None,
        "range",
        "inherited",
        "for a continuous action such as a price or a dose, the lowest and highest that could be taken. See "
        "docs/prices.md.",
    )
    density: str | None = _option(
        None,
        "optional column",
        "inherited",
        "for a continuous action, the column of the logger's probability density at the action that it took. It takes "
        "the place of `propensity`, and is by default the column `density`.",
    )
    min_density: float | None = _option(
        None, "number", "forgotten", "the logger had at least this density over the whole action range, in every row."
    )
    items: Any = _option(
        None,
        "table",
        "forgotten",
        "a table with each action's id and features. The ids are in a column named like `action`.",
    )
    candidates: str | None = _option(
        None,
        "optional column",
        "inherited",
        "a column of lists, with the ids that could be chosen in each row. A column `propensities` may then hold the "
        "logger's probabilities in the same order. See docs/items.md.",
    )
    format: str | None = _option(
        None,
        "text",
        "forgotten",
        "parquet, feather, csv, tsv or jsonl, or Vowpal Wabbit's vw, vw-json or dsjson. By default a file's suffix "
        "says which, and a folder holds Parquet.",
    )
    since: Any = _option(None, "text", "forgotten", "a time, before which rows are left out.")
    until: Any = _option(
        None,
        "text",
        "forgotten",
        "a time, after which rows are left out since their rewards may not have arrived. It is a number or a date, as "
        "in the column `time`.",
    )

    stated: frozenset[str] = frozenset()
    inherited: frozenset[str] = frozenset()
    found: frozenset[str] = frozenset()
    distribution: tuple[str, ...] = ()
    item_id: str | None = None
    zeros_rule_out: bool = False

    def stating(self, **options: Any) -> Self:
        """This spec with these options stated. One that is None is not."""
        given = {name: _usual_form(name, value) for name, value in options.items() if value is not None}
        return replace(self, **given, stated=self.stated.union(given))

    def inheriting(self, options: Mapping[str, Any]) -> Self:
        """This spec with these options of a saved policy."""
        return replace(self.stating(**options), inherited=self.inherited.union(options))

    @property
    def possible_rewards(self) -> tuple[float, float]:
        """The range of the rewards as they were logged."""
        return self.reward_range if self.clip is None else (self.reward_range[0], math.inf)

    @property
    def fits_propensities(self) -> bool:
        """Whether the log brings none of its own."""
        return self.estimated and self.propensity is None and not self.distribution

    @property
    def cells(self) -> "ActionRange | None":
        """Those of a continuous action."""
        from banditcert.core.action_range import ActionRange  # which imports NumPy

        return None if self.action_range is None else ActionRange(*self.action_range)

    @property
    def columns(self) -> list[str]:
        """Those that have a role, and so are no features."""
        roles = (getattr(self, name) for name, option in OPTIONS.items() if option.kind.endswith("column"))
        return [*filter(None, roles), *self.distribution]

    @property
    def left_out(self) -> tuple[str, ...]:
        """The columns that the user said are no features."""
        return (*self.ignore, *self.outcomes)

    def remembered(self) -> Self:
        """What a policy keeps. That is names and declarations, and nothing of the log's rows or files."""
        return self.from_settings(self.settings())

    def settings(self) -> dict[str, Any]:
        """What a policy keeps, as it is saved."""
        kept = {name: getattr(self, name) for name, option in OPTIONS.items() if option.memory != "forgotten"}
        if "time" in self.found:  # it will be found again, and naming it would say that the logger adapts
            kept["time"] = None
        return kept | {"item_id": self.item_id, "zeros_rule_out": self.zeros_rule_out}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """The inverse of `settings`. A key that is absent has its default."""
        found = {name: value for name, value in settings.items() if name not in OPTIONS}
        return cls(**found).stating(**{name: value for name, value in settings.items() if name in OPTIONS})


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(LogSpec) if each.metadata}


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _usual_form(name: str, value: Any) -> Any:
    """Names become text, since a DataFrame's columns may be named by numbers."""
    if name == "per" and value not in ("user", "decision"):
        raise InputError(f"per must be 'user' or 'decision', not {value!r}.")
    match OPTIONS[name].kind:
        case "column" | "optional column" as kind:
            return None if value is False and kind == "optional column" else str(value)
        case "columns":
            return tuple(map(str, [value] if isinstance(value, str) or not isinstance(value, Iterable) else value))
        case "range":
            return _range(name, value)
        case "cap":
            return _cap(value)
        case "switch":
            return bool(value)
    return value


def _cap(value: Any) -> float | str:
    with suppress(TypeError, ValueError):
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    if not (isinstance(value, str) and value == "auto"):
        raise InputError(f"clip must be a finite number or 'auto', not {value!r}.")
    return value


def _range(name: str, value: Any) -> tuple[float, float]:
    problem = f"The {name.replace('_', ' ')} must be two finite numbers, the lower one first, not"
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        raise InputError(f"{problem} {value!r}.") from None
    if not 0 < high - low < float("inf"):
        raise InputError(f"{problem} {low:g} {high:g}.")
    return low, high
