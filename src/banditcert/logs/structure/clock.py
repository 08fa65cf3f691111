"""When each decision was made."""

import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.columns import as_text, matches
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.names import is_named
from banditcert.logs.tables import Table, in_memory
from banditcert.logs.times import DATE, Clock, read_clock
from banditcert.logs.values import MISSING, text_of

_STAMP = "(timestamp|time|ts|date|datetime|dt|ds|epoch)(_(utc|s|ms|millis|micros|us|ns))?"
_EVENTS = (
    "event|decision|request|impression|log|logged|exposure|exposed|assignment|assigned|send|sent|shown|served|seen|"
    "visit|session|server|unix|utc|created"
)
_OF_THE_DECISION = rf"{_STAMP}|({_EVENTS})_?(at|on|{_STAMP})"
_OF_SOMETHING_ELSE = (
    r"(.*_)?(birth|born|dob|sign|join|regist|enrol|hire|account|first|last|prev|since|expir|renew|due|"
    r"conver|purchas|click|reward|outcome|update|modif|export|ingest|load).*"
)
_COUNTERS = "timestamp|round|(test|experiment)_(day|week)"
# Such numbers may also be an hour of the day or a day of the week, which are features.
_PERHAPS_COUNTERS = "t|time|date|step|batch|period|day|week|month|(day|week|round)_(no|number|index)"
_DAYS_A_WEEK, _SMALLEST_STAMP, _MOST_EMPTY = 7, 1e7, 0.05


def read_times(table: Table, name: str, format: str, allow_empty: bool) -> Floats:
    """Those of a column that is known to tell the time."""
    times = read_clock(table, name, format, allow_empty).times
    if len(times) and not np.isfinite(times).any():  # a piece of a large log, which has no neighbour to go by
        table.fail(name, 0, "many rows here have no time. Fill them in, or pass --time none.")
    return _filled(times)


def _filled(times: Floats) -> Floats:
    """A row with no time takes that of its neighbour in the file."""
    if (is_known := np.isfinite(times)).all():
        return times
    from pandas import Series

    return Series(times).where(is_known).ffill().bfill().to_numpy()


def may_tell_time(name: str) -> bool:
    return is_named(name, f"{_OF_THE_DECISION}|{_COUNTERS}|{_PERHAPS_COUNTERS}")


def find_clock(spare: SpareColumns, features: tuple[str, ...]) -> Clock | None:
    """The time of the decisions, if some column but the chosen `features` holds it.

    Raises:
        InputError: several might, and they put the rows in different orders.
    """
    names = [name for name in spare.names if name not in features and not is_named(name, _OF_SOMETHING_ELSE)]
    names = [name for name in names if name not in spare.outcomes or is_named(name, _OF_THE_DECISION)]
    clocks = [clock for name in names if (clock := _clock_in(spare, name))]
    clocks = [each for each in clocks if _is_sorted(each.times) and np.ptp(each.times)] or clocks
    clocks = [each for each in clocks if is_named(each.name, f"{_OF_THE_DECISION}|{_COUNTERS}")] or clocks
    if len(clocks) < 2:
        return clocks[0] if clocks else None
    finest = max(clocks, key=lambda each: len(np.unique(each.times)))
    for other in clocks:
        if np.ptp(other.times) and np.corrcoef(other.times, finest.times)[0, 1] < 0.8:
            raise InputError(
                f"{spare.table.name}: either {finest.name!r} or {other.name!r} may say when each decision was made. "
                "Name the one that does with --time, or pass --time none."
            )
    return finest


class Period(NamedTuple):
    """The times from `since` to `until`. A row is left out by its time, since going by its reward would be biased."""

    name: str
    format: str
    allow_empty: bool
    since: object
    until: object
    first: float
    last: float

    @classmethod
    def of(cls, table: Table, spec: LogSpec) -> "Period | None":
        if spec.since is None and spec.until is None:
            return None
        clock = read_clock(table, spec.time) if spec.time else None
        if clock is None and "time" not in spec.stated:
            clock = find_clock(SpareColumns.of(table, spec), tuple(table.columns_meant(spec.features or ())))
        if clock is None:
            option = "--since" if spec.until is None else "--until"
            raise InputError(f"{option} needs --time, the column that says when each decision was made.")
        first = -np.inf if spec.since is None else _moment(table.name, clock, "since", spec.since)
        last = np.inf if spec.until is None else _moment(table.name, clock, "until", spec.until)
        return cls(clock.name, clock.format, not spec.time, spec.since, spec.until, first, last)

    def rows_outside(self, table: Table) -> tuple[Mask, Mask]:
        """Which rows are too old, and which are too young."""
        times = read_times(table, self.name, self.format, self.allow_empty)
        return times < self.first, times > self.last

    def notes(self, source: str, rows: int, old: int, young: int) -> list[str]:
        """On so many rows that are left out. It raises InputError if that is all of them."""
        if rows and old + young >= rows:
            ends = [f"earlier than --since {text_of(self.since)}"] * bool(old)
            ends += [f"later than --until {text_of(self.until)}"] * bool(young)
            raise InputError(f"{source}, column {self.name!r}: every row is {' or '.join(ends)}.")
        notes = []
        if self.since is not None:
            notes.append(f"{old:,} rows are earlier than {text_of(self.since)}, and are left out.")
        if self.until is not None:
            notes.append(f"{young:,} rows are later than {text_of(self.until)}, and are left out as too young.")
        return notes


def _moment(source: str, clock: Clock, option: str, value: object) -> float:
    text = text_of(value)
    try:
        given = read_clock(in_memory("", 1, {option: pa.array([text])}), option)
    except InputError:
        raise InputError(f"--{option} must be a number, or a date like 2024-01-31 14:00:00, not {text!r}.") from None
    if len(clock.times) and given.are_dates != clock.are_dates:
        kind = "a date like 2024-01-31" if clock.are_dates else "a number in the same units"
        raise InputError(f"{source}, column {clock.name!r}: --{option} {text} cannot be compared with it. Give {kind}.")
    return float(given.times[0])


def _clock_in(spare: SpareColumns, name: str) -> Clock | None:
    clock = _dates(spare, name) if spare.looks_like(name, DATE) else _counter(spare, name)
    if clock is None or np.mean(~np.isfinite(clock.times)) > _MOST_EMPTY:
        return None
    return clock._replace(times=_filled(clock.times))


def _dates(spare: SpareColumns, name: str) -> Clock | None:
    """Where 03/04 could be in March or in April, the reading that keeps the log's dates closest together."""
    from pandas.tseries.api import guess_datetime_format

    with suppress(InputError):
        return read_clock(spare.table, name, allow_empty=True)
    text = as_text(spare.first_cells[name])
    example, readings = text.filter(~matches(text, MISSING))[0].as_py(), []
    with warnings.catch_warnings(action="ignore"):  # pandas warns where only the other reading is possible
        formats = dict.fromkeys(guess_datetime_format(example, dayfirst=each) for each in (False, True))
    for format in filter(None, formats):
        with suppress(InputError):
            readings.append(read_clock(spare.table, name, format, allow_empty=True))
    return min(readings, key=lambda each: np.nanmax(each.times) - np.nanmin(each.times), default=None)


def _counter(spare: SpareColumns, name: str) -> Clock | None:
    """A column of numbers that tell the time, such as seconds since 1970 or rounds."""
    is_sure = is_named(name, _COUNTERS)
    if not may_tell_time(name):
        return None
    if (times := spare.numbers(name)) is None or not len(known := times[np.isfinite(times)]):
        return None
    counts_days = is_named(name, "(day|week)(_.*)?") and len(np.unique(known)) > _DAYS_A_WEEK
    is_time = is_sure or counts_days or known.min() > _SMALLEST_STAMP or (np.ptp(known) > 0 and _is_sorted(known))
    return Clock(name, times, are_dates=False) if is_time else None


def _is_sorted(times: Floats) -> bool:
    return bool((times[1:] >= times[:-1]).all())
