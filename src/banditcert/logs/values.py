"""Python's own values as cells. They mean just what they would in an Arrow column, and are read without Arrow."""

import math
import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

NUMBER = r"(?i)^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)|true|false)$"
# Such as 1 234,5 or 1'234.5. Without the decimals, it could be a telephone number.
GROUPED_NUMBER = "^[-+−]?\\d{1,3}([ \u00a0\u202f'’]\\d{3})+[.,]\\d+$"
WRITTEN_VECTOR = r"^\[\s*[-+.\d][^\]]*\]$"
MISSING = r"(?i)^(|na|n/a|#n/a|<na>|nan|nat|null|\(null\)|\\n|none|undefined|--?|\?|\.[a-z]?)$"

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
    text = text_of(value).replace("−", "-").lower()
    if re.fullmatch(MISSING, text):
        return math.nan
    if not re.fullmatch(NUMBER, text, re.ASCII):
        return None
    return float({"true": "1", "false": "0"}.get(text, text))
