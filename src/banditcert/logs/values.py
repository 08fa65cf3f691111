"""Python's own values as cells. They mean just what they would in an Arrow column, and are read without Arrow."""

import math
import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

NUMBER = r"(?i)^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)|true|false)$"
# Such as 15 000, 1'234.5 or 1 234,5. A comma or a point between thousands would be ambiguous.
_BETWEEN_THOUSANDS = "[ \u00a0\u2009\u202f'’]"
GROUPED_NUMBER = rf"^[-+−]?[1-9]\d{{0,2}}({_BETWEEN_THOUSANDS}\d{{3}})+([.,]\d+)?$"
WRITTEN_VECTOR = r"^\[\s*[-+.\d][^\]]*\]$"
MISSING = r"(?i)^(|na|n/a|#n/a|<na>|nan|nat|null|\(null\)|\\n|none|undefined|--?|\?|\.[a-z]?)$"
# Postgres writes booleans as t and f, and people as yes and no.
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(["false", "f", "no", "n", "0"], 0.0)
_AS_ASCII = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")

LISTS = (list, tuple, np.ndarray)
NUMBERS = (int, float, np.integer, np.floating, np.bool_, Decimal)
_OTHERS = {type(None), str, np.str_, date}


def are_plain(values: Iterable[Any]) -> bool:
    """Whether this module can read them all. Times, bytes and pandas' own types are left to Arrow."""
    kinds = set(map(type, values))
    # NumPy counts a duration as an integer.
    return np.timedelta64 not in kinds and all(kind in _OTHERS or issubclass(kind, NUMBERS + LISTS) for kind in kinds)


def text_of(value: Any) -> str:
    """Trimmed text, with "" for None and NaN."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, NUMBERS) and value != value):
        return ""
    if isinstance(value, LISTS):
        return str(value.tolist() if isinstance(value, np.ndarray) else list(value))
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, int):
        return str(int(value))  # an enum would give its name
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def number_of(value: Any) -> float | None:
    """NaN for an empty cell, and None for one that is not a number."""
    if isinstance(value, float | np.floating):
        return float(value)
    if value is None:
        return math.nan
    if isinstance(value, int) and abs(value) < 2**63:
        return float(value)
    text = text_of(value).translate(_AS_ASCII).lower()
    if re.fullmatch(MISSING, text):
        return math.nan
    if re.match(GROUPED_NUMBER, text):
        text = re.sub(_BETWEEN_THOUSANDS, "", text)
    if not re.fullmatch(NUMBER, text, re.ASCII):
        return None
    return float({"true": "1", "false": "0"}.get(text, text))
