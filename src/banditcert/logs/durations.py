"""Durations as seconds, whatever unit their type counts in and however a text file spells them."""

import re
from datetime import timedelta
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.logs.arrow import pa

_DAY = 86_400.0  # months and years are as long as Postgres takes them to be
_SECONDS = {"year": 365.25 * _DAY, "month": 30 * _DAY, "mon": 30 * _DAY, "week": 7 * _DAY, "day": _DAY, "hour": 3600.0}
_SECONDS |= {"minute": 60.0, "min": 60.0, "second": 1.0, "sec": 1.0}
_SECONDS |= {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_AMOUNT = r"[-+]?\d+(?:\.\d+)?"
_SPELT_OUT = rf"({_AMOUNT}) ({'|'.join(_SECONDS)})s?,? ?"
_CLOCK = r"([-+]?)(\d+):(\d\d):(\d\d(?:\.\d+)?)"
_ISO = rf"(-?)P(?:({_AMOUNT})D)?T(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?|(-?)P({_AMOUNT})D"
# As pandas, Python and databases write one, such as 5 days 03:00:00, or as ISO 8601 does, such as P5DT3H.
WRITTEN_DURATION = rf"^(?:(?:{_SPELT_OUT})+|(?:{_SPELT_OUT})*{_CLOCK}|{_ISO})$"


def seconds_in(text: str) -> float | None:
    """The length of the duration that a text spells, if it spells one."""
    if not re.match(WRITTEN_DURATION, text):
        return None
    if "P" in text:
        units = {"D": _DAY, "H": 3600, "M": 60, "S": 1}
        parts = [float(amount) * units[unit] for amount, unit in re.findall(rf"({_AMOUNT})([DHMS])", text)]
        return (-1 if text.startswith("-") else 1) * sum(parts) if parts else None
    total = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_SPELT_OUT, text))
    for sign, hours, minutes, seconds in re.findall(_CLOCK, text):
        total += float(f"{sign}1") * (3600 * float(hours) + 60 * float(minutes) + float(seconds))
    return total


def holds_durations(column: Any) -> bool:
    """Whether it is an Arrow column whose type says so."""
    return hasattr(column, "type") and (pa.types.is_duration(column.type) or pa.types.is_interval(column.type))


def lists_in_seconds(column: Any) -> Any:
    """The column as it is, unless it holds lists of durations."""
    if isinstance(column, tuple):
        return tuple(cell_in_seconds(cell) for cell in column)
    if not holds_durations(values := getattr(column, "values", None)):
        return column
    return pa.LargeListArray.from_arrays(pa.array(column.offsets.to_numpy()), in_seconds(values), mask=column.is_null())


def cell_in_seconds(cell: Any) -> Any:
    """One of Python's or NumPy's values as it is, unless it is a duration or a list of them."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.timedelta64 | np.ndarray) and cell.dtype.kind == "m":
        return cell / np.timedelta64(1, "s")
    if isinstance(cell, list | tuple):
        first = next((each for each in cell if each is not None), None)
        return list(map(cell_in_seconds, cell)) if isinstance(first, timedelta | np.timedelta64) else cell
    return cell


def in_seconds(column: Any) -> Floats:
    """Such a column, with NaN for an empty cell."""
    if pa.types.is_duration(column.type):
        return column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    parts = np.array([(np.nan,) * 3 if cell is None else cell for cell in column.to_pylist()], np.float64)
    return parts.reshape(-1, 3) @ [_SECONDS["month"], _DAY, 1e-9]
