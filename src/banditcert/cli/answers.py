"""What a command says, and the status with which it exits."""

import json
import sys
from typing import NamedTuple

BAD_INPUT, OTHER_FAILURE, UNMET_REQUIREMENT = 2, 1, 3


class Answer(NamedTuple):
    """`unmet` says how the result falls short of `--require`, if it does. It and a `warning` go to stderr."""

    text: str
    unmet: str | None = None
    warning: str | None = None


def tell(answer: Answer) -> int:
    """Print the answer, and return the exit status."""
    print(answer.text)
    for message in filter(None, [answer.unmet, answer.warning]):
        print(message, file=sys.stderr)
    return 0 if answer.unmet is None else UNMET_REQUIREMENT


def tell_error(message: str, status: int, as_json: bool) -> int:
    """Print it for people on stderr, and with `as_json` also where the answer would have been. Return `status`."""
    print(f"error: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message, "status": status}, indent=2))
    return status
