"""Action ids, and the one spelling by which they are matched."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

ActionId: TypeAlias = bool | int | float | str

# With a leading zero (007) or a bare exponent (12e3), digits are more likely a code than a number.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]{1,3})?|[eE][-+][0-9]{1,3})?")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
GUARD = r"^'([=+\-@])"


class _Verbatim(str):
    """An id that is matched as it is spelt, because another id has the same value: 1.10 beside 1.1."""


def spelling(action: Any) -> str:
    """An id as text, without the padding that files add."""
    if isinstance(action, bool | np.bool_):
        return str(action).lower()
    text = str(int(action)) if isinstance(action, float) and action.is_integer() else str(action)
    return unguarded(unicodedata.normalize("NFC", text.strip()))


def guarded(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it, as `predict` writes it."""
    return f"'{text}" if text.startswith(tuple("=+-@")) else text


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    return text[1:] if re.match(GUARD, text) else text


def id_text(action: Any) -> str:
    """An id in the form by which logs, headers and policies are matched: TRUE is true, and 0.50 is 0.5."""
    if type(action) is int or isinstance(action, _Verbatim):
        return str(action)
    text = spelling(action)
    if _NUMBER.fullmatch(text):
        digits = format(Decimal(text) or Decimal(0), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return text.lower() if text.lower() in ("true", "false") else text


def kept_apart(ids: Sequence[Any]) -> tuple[Any, ...]:
    """The same ids, marked so that `id_text` does not confuse two spellings that stand side by side."""
    counts = Counter(map(id_text, ids))
    return tuple(_Verbatim(spelling(each)) if counts[id_text(each)] > 1 else each for each in ids)


def typed(texts: Sequence[str]) -> tuple[ActionId, ...]:
    """The ids as booleans, integers or floats, if they are all of one such kind and that loses nothing."""
    values = [id_text(text) for text in texts]
    if any(isinstance(text, _Verbatim) for text in texts):
        return tuple(texts)
    if set(values) <= {"false", "true"}:
        return tuple(value == "true" for value in values)
    if all(map(_INTEGER.fullmatch, values)):
        return tuple(map(int, values))
    if all(_NUMBER.fullmatch(value) and id_text(float(value)) == value for value in values):
        return tuple(map(float, values)) if any("." in value for value in values) else tuple(texts)
    return tuple(texts)


def id_order(text: str) -> tuple[Decimal | float, str]:
    """Sort numbers by value, and other ids after them."""
    return (Decimal(text) if _NUMBER.fullmatch(text) else math.inf, text)
