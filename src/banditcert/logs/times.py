"""A log's times, and leaving out the rows that are too young for their rewards to have arrived."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa, pc
from banditcert.logs.cells import Batch, as_text, holds_numbers, matches
from banditcert.logs.tables import Table, in_memory
from banditcert.logs.values import NUMBER, text_of

# Warehouses end a time with "UTC", and Java with a name like [Europe/Paris] after the offset. ISO 8601 has neither.
_ZONE_NAME = r" ?(UTC|GMT)$|\[[\w/+-]+\]$"


class TimeReader:
    """Reads a column of numbers, or of dates as seconds since 1970. A date with no zone is in UTC."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.are_dates: bool | None = None

    def __call__(self, batch: Batch) -> Floats:
        import pandas as pd

        name, column = self._name, batch.columns[self._name]
        are_dates = not (holds_numbers(column) or matches(as_text(column), NUMBER).all())
        if are_dates:
            is_typed = pa.types.is_timestamp(column.type)
            cells = column if is_typed else pc.replace_substring_regex(batch.text(name), _ZONE_NAME, "")
            parsed = pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True, errors="coerce")
            times = (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        else:
            times = batch.numbers(name)
        batch.refuse(name, ~np.isfinite(times), "is not a time. Use numbers, or dates like 2024-01-31 14:00:00.")
        if self.are_dates not in (None, are_dates):
            batch.fail(name, 0, "the times are numbers in some rows and dates in others. Write them all alike.")
        self.are_dates = are_dates
        return times


def as_iso(seconds: float) -> str:
    """A time that was read as a date."""
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def old_enough(table: Table, time: str | None, until: Any) -> Mask:
    """Which rows are no later than `until`. That goes by time alone, since going by the reward would be biased."""
    if time is None:
        raise InputError("--until needs --time, the column that says when each decision was made.")
    text, read_until, read_times = text_of(until), TimeReader("until"), TimeReader(time)
    try:
        (last,) = read_until(*in_memory("", 1, {"until": pa.array([text])}).batches(["until"]))
    except InputError:
        raise InputError(f"--until must be a number, or a date like 2024-01-31 14:00:00, not {text!r}.") from None
    is_kept = np.concatenate([np.empty(0, bool), *(read_times(batch) <= last for batch in table.batches([time]))])
    if read_times.are_dates not in (None, read_until.are_dates):
        kind = "a date like 2024-01-31" if read_times.are_dates else "a number in the same units"
        raise InputError(f"{table.name}, column {time!r}: --until {text} cannot be compared with it. Give {kind}.")
    if len(is_kept) and not is_kept.any():
        raise InputError(f"{table.name}, column {time!r}: every row is later than --until {text}.")
    return is_kept
