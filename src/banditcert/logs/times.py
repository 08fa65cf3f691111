"""Reading times."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_text, holds_numbers, matches
from banditcert.logs.tables import Table
from banditcert.logs.values import MISSING, NUMBER

ISO = "ISO8601"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = rf"\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
DATE = rf"(?i:(\d{{4}}-\d\d-\d\d|\d{{1,4}}[/.]\d\d?[/.]\d{{2,4}}|{_NAMED_MONTH})([ T,].*)?)"
# Warehouses end a time with "UTC", and Java with a name like [Europe/Paris] after the offset. ISO 8601 has neither.
_ZONE_NAME = r" ?(UTC|GMT)$|\[[\w/+-]+\]$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Clock(NamedTuple):
    """A column of times. If they `are_dates`, they are in seconds since 1970."""

    name: str
    times: Floats
    are_dates: bool
    format: str = ISO


def read_clock(table: Table, name: str, format: str = ISO, allow_empty: bool = False) -> Clock:
    """Read a column of numbers or of dates. An empty cell is NaN, if that is allowed."""
    parts: list[Floats] = [np.empty(0)]
    kinds: set[bool] = set()
    for batch in table.batches([name]):
        are_dates = not _holds_only_numbers(batch, name)
        parts.append(times := _seconds(batch, name, format) if are_dates else batch.numbers(name))
        is_bad = ~np.isfinite(times)
        if not is_bad.all():  # empty cells are of neither kind
            kinds.add(are_dates)
        if allow_empty and is_bad.any():
            is_bad &= ~matches(batch.text(name), MISSING)
        if is_bad.any():
            is_word = is_bad & ~matches(batch.text(name), NUMBER)  # one of which makes the numbers beside it fail too
            problem = "is not a time. Use numbers, or dates like 2024-01-31 14:00:00."
            batch.refuse(name, is_word if is_word.any() else is_bad, problem)
        if len(kinds) > 1:
            batch.fail(name, 0, "the times are numbers in some rows and dates in others. Write them all alike.")
    return Clock(name, np.concatenate(parts), True in kinds, format)


def _holds_only_numbers(batch: Batch, name: str) -> bool:
    """Or empty cells."""
    column = batch.columns[name]
    if holds_numbers(column):
        return True
    return not pa.types.is_timestamp(column.type) and matches(as_text(column), f"{NUMBER}|{MISSING}").all()


def _seconds(batch: Batch, name: str, format: str) -> Floats:
    """Since 1970, with NaN for a cell that is no date. A date with no zone is in UTC."""
    column = batch.columns[name]
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.int64()).to_numpy(zero_copy_only=False) / _TICKS_A_SECOND[column.type.unit]
    import pandas as pd

    cells = pc.replace_substring_regex(batch.text(name), _ZONE_NAME, "")
    parsed = pd.to_datetime(cells.to_pandas(), format=format, utc=True, errors="coerce")
    return (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def as_iso(seconds: float) -> str:
    """A time that was read as a date."""
    return datetime.fromtimestamp(seconds, UTC).isoformat()
