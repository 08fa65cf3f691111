"""The flags that say how to read a log, which are made from the options of `LogSpec`."""

import argparse
import re
from collections.abc import Collection
from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.files import as_path
from banditcert.logs.spec import OPTIONS, Kind, flag

_PARSING: dict[Kind, dict[str, Any]] = {
    "column": {"metavar": "COL"},
    "optional column": {"metavar": "COL|none", "type": lambda word: False if word == "none" else word},
    "columns": {"metavar": "COL", "nargs": "+", "action": "extend"},
    "range": {"metavar": ("LO", "HI"), "type": float, "nargs": 2},
    "switch": {"action": "store_true", "default": None},
    "number": {"metavar": "X", "type": float},
    "cap": {"metavar": "X|auto"},
    "shares": {"metavar": "ARM=SHARE", "nargs": "+", "action": "extend"},
    "table": {"metavar": "FILE", "type": as_path},
    "text": {},
}


def add_log_flags(parser: argparse.ArgumentParser, names: Collection[str] = OPTIONS) -> None:
    """A flag that is not given is None, so that a saved policy can supply it."""
    flags = parser.add_argument_group("how the table is read")
    for name in names:
        option = OPTIONS[name]
        meaning = option.meaning.partition(". ")[0].removesuffix(".")
        meaning += f" (default: {option.default})" * (option.kind == "column")
        group = flags.add_mutually_exclusive_group() if name == "reward" else flags
        group.add_argument(flag(name), help=meaning, **_PARSING[option.kind])
        if name == "reward":
            group.add_argument("--cost", metavar="COL", help="short for --reward COL --lower-is-better")


def log_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `read_log` that the flags give."""
    options = {name: getattr(arguments, name) for name in OPTIONS}
    if arguments.cost:
        options |= {"reward": arguments.cost, "lower_is_better": True}
    if words := arguments.shares:
        options["shares"] = "equal" if words == ["equal"] else by_action(words, "--shares takes 'equal', or")
    return options


def by_action(words: list[str], takes: str) -> dict[str, float]:
    """From `a=0.5 b=1/2` or `a=0.5,b=0.5`. An action's name may itself hold commas and equals signs."""
    pair, listed = r"(.+?)=\s*(\d*\.?\d+(?:e-\d+)?)(?:/([1-9]\d*))?\s*,+", ",".join(words) + ","
    found = re.findall(pair, listed)
    numbers = {action: float(number) / float(parts or 1) for action, number, parts in found}
    if re.sub(pair, "", listed) or len(numbers) < len(found):
        raise InputError(f"{takes} each action once, as in a=0.5 b=0.5, not {' '.join(words)!r}.")
    return numbers
