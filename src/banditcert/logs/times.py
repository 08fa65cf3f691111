"""Reading times."""

from datetime import UTC, datetime

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_text, holds_numbers, matches
from banditcert.logs.values import MISSING, NUMBER

ISO = "ISO8601"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = rf"\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
DATE = rf"(?i:(\d{{4}}-\d\d-\d\d|\d{{1,4}}[/.]\d\d?[/.]\d{{2,4}}|{_NAMED_MONTH})([ T,].*)?)"
# Warehouses end a time with "UTC", and Java with a name like [Europe/Paris] after the offset. ISO 8601 has neither.
_ZONE_NAME = r" ?(UTC|GMT)$|\[[\w/+-]+\]$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class TimeReader:
    """Reads a column of numbers, or of dates as seconds since 1970. A date with no zone is in UTC."""

    def __init__(self, name: str, format: str = ISO, allow_empty: bool = False) -> None:
        self._name, self._format, self._allow_empty = name, format, allow_empty
        self.are_dates: bool | None = None

    def __call__(self, batch: Batch) -> Floats:
        name, column = self._name, batch.columns[self._name]
        is_typed = not holds_numbers(column) and pa.types.is_timestamp(column.type)
        are_dates = is_typed or not (holds_numbers(column) or matches(as_text(column), NUMBER).all())
        if is_typed:
            ticks = column.cast(pa.int64()).to_numpy(zero_copy_only=False)
            times = ticks / _TICKS_A_SECOND[column.type.unit]
        elif are_dates:
            import pandas as pd

            cells = pc.replace_substring_regex(batch.text(name), _ZONE_NAME, "")
            parsed = pd.to_datetime(cells.to_pandas(), format=self._format, utc=True, errors="coerce")
            times = (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        else:
            times = batch.numbers(name)
        is_bad = ~np.isfinite(times)
        if self._allow_empty and is_bad.any():
            is_bad &= ~matches(batch.text(name), MISSING)
        batch.refuse(name, is_bad, "is not a time. Use numbers, or dates like 2024-01-31 14:00:00.")
        if self.are_dates not in (None, are_dates):
            batch.fail(name, 0, "the times are numbers in some rows and dates in others. Write them all alike.")
        self.are_dates = are_dates
        return times


def as_iso(seconds: float) -> str:
    """A time that was read as a date."""
    return datetime.fromtimestamp(seconds, UTC).isoformat()
