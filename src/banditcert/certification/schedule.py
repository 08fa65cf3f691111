"""The order in which a log's rows are bet on. Whatever is used to bet on a row must come from earlier ones.

`learn` tunes the bets on training rows. `evaluate` tunes them on a small random share of the log, or on its earliest
rows if it has times, and does not bet on those. `--anytime` without times tunes nothing, since the file may be sorted.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.sampling import first_times
from banditcert.core.seeds import stream
from banditcert.logs.large.rest import Rest
from banditcert.logs.records import Records

_PILOT_ROWS, _PILOT_USERS, _MOST_PILOT_UNITS = 0.015, 0.08, 512
_MOST_EARLY_PILOT_UNITS, _ANYTIME_PILOT_UNITS, _TRAINING_PILOT_UNITS = 256, 64, 1000
_SHARE_WHILE_SMALL = 0.9
UNCOUNTED = -1


@dataclass(frozen=True)
class Schedule:
    """Numbers the independent units, which are users if there are any, and rows otherwise.

    The first few units are a pilot. They choose the settings of the bets, and are not bet on.

    Attributes:
        unit_of: for each row of the log, the number of its unit, or UNCOUNTED.
        units: how many there are.
        pilot: how many of them are the pilot.
        sizes: each unit's number of counted rows, by their weights. It is None if units are unweighted rows.
        most_rows: no user has more counted rows than this, since a bet must have a limit on its loss.
        is_shuffled: whether the order is random. Otherwise it is that of time, or of the file.
        anytime: whether the limits must hold at every number of units at once.
        weights: for each row of the log, its sampling weight, if there are any.
        starts: each unit's first time, unless the order is random or that of the file.
        largest_weight: that of any row.
        visits: a user's rows, or requests, after this many are not counted.
        range_share: the share of δ that goes with the rewards' range.
        growth: how many times as many units the whole log has, if these rows are a sample of it.
    """

    unit_of: Ints
    units: int
    pilot: int
    sizes: Floats | None
    most_rows: int
    is_shuffled: bool
    anytime: bool
    weights: Floats | None = None
    starts: Floats | None = None
    largest_weight: float = 1.0
    growth: float | None = None
    visits: int = 1
    range_share: float = 1.0

    @classmethod
    def of(
        cls,
        log_rows: int,
        rows: Ints,
        seed: int,
        *,
        training_rows: Ints | None = None,
        users: Ints | None = None,
        times: Floats | None = None,
        weights: Floats | None = None,
        anytime: bool = False,
        requests: Ints | None = None,
        rest: Rest | None = None,
    ) -> Self:
        """The schedule for the sorted `rows` of a log. The pilot comes from `training_rows`, if there are any.

        `users`, `times` and `weights` are those of the whole log. With `anytime`, nothing depends on its size.
        The rows of one of the `requests` count or not together. The rows may be a sample that knows its `rest`.
        """
        ordering, sampling = stream(seed, "order"), stream(seed, "pilot")
        is_shuffled = times is None and not anytime
        numbers = _unit_numbers(rows, users, times, ordering)
        units, unit_of = int(numbers.max()) + 1, np.full(log_rows, UNCOUNTED, np.int32)
        if training_rows is None:
            is_fixed = anytime and rest is not None  # a sample changes as its log grows, so it can choose nothing
            pilot = 0 if is_fixed else _pilot_size(units, users is not None, times is not None, anytime)
            unit_of[rows] = numbers
        else:
            spare = _unit_numbers(training_rows, users, None, sampling)
            pilot = min(int(spare.max()) + 1, _TRAINING_PILOT_UNITS)
            unit_of[training_rows] = np.where(spare < pilot, spare, UNCOUNTED)
            unit_of[rows] = numbers + pilot
            units += pilot
        schedule = cls(unit_of, units, pilot, None, 1, is_shuffled, anytime)
        if rest is not None:
            # In a random order, the rest certifies even where most of the sample has trained the policy.
            certified_share = len(rows) / log_rows if is_shuffled else 1
            growth = 1 + (1 / rest.share - 1) / certified_share
            schedule = replace(schedule, growth=growth, largest_weight=rest.census.weights.high)
        elif weights is not None:
            schedule = replace(schedule, largest_weight=float(weights.max()))
        if users is not None and not anytime:  # a user's sum changes whenever they return, so there only one row counts
            firsts = _first_of_requests(np.flatnonzero(unit_of != UNCOUNTED), requests)[0]
            visits = enough_rows(np.bincount(unit_of[firsts])[:pilot], pilot + schedule.all_bets)
            schedule = replace(schedule, visits=visits)
        longest = 1.0
        if requests is not None:
            longest = rest.census.list_lengths.high if rest else np.bincount(requests[unit_of != UNCOUNTED]).max()
        return replace(schedule, most_rows=schedule.visits * int(longest))._counting(users, times, weights, requests)

    def without_rows(self) -> Self:
        return replace(self, unit_of=self.unit_of[:0], sizes=None, weights=None, starts=None)

    def for_piece(self, records: Records, rows: Ints, times: Floats | None, tuned_until: float) -> tuple[Self, Ints]:
        """With the same settings, the schedule for the sorted `rows` of a piece, and a row of each of its units.

        Its pilot is the units that start before `tuned_until`. The order of the others is left to their batches.
        """
        users, unit_of = records.groups, np.full(len(records.actions), UNCOUNTED, np.int32)
        numbers, members, pilot = np.arange(len(rows)), rows, 0
        if users is not None:
            numbers = (np.bincount(users[rows]) > 0).cumsum()[users[rows]] - 1
            members = np.empty(numbers.max() + 1, np.intp)
            members[numbers] = rows
        if times is not None and (is_early := first_times(numbers, times[rows]) < tuned_until).any():
            order, pilot = np.argsort(~is_early, kind="stable"), int(is_early.sum())
            numbers, members = np.argsort(order)[numbers], members[order]
        unit_of[rows] = numbers
        schedule = replace(self, unit_of=unit_of, units=len(members), pilot=pilot)
        return schedule._counting(users, times, records.weights, records.requests), members

    def _counting(
        self, users: Ints | None, times: Floats | None, weights: Floats | None, requests: Ints | None
    ) -> Self:
        """The schedule in which only each user's first `visits` count, and that knows its units' sizes and starts."""
        unit_of, counted = self.unit_of, np.flatnonzero(self.unit_of != UNCOUNTED)
        starts = None if times is None else first_times(unit_of[counted], times[counted])
        if users is not None:
            counted = counted[np.bincount(unit_of[counted])[unit_of[counted]] > self.visits]
            firsts, members = _first_of_requests(counted, requests)
            visits = _visit_numbers(unit_of[firsts], None if times is None else times[firsts])
            unit_of[counted[visits[members] >= self.visits]] = UNCOUNTED
        schedule = replace(self, weights=weights, starts=starts)
        if users is None and weights is None:
            return schedule
        return replace(schedule, sizes=schedule.sizes_within(np.ones(len(unit_of), bool)))

    @property
    def all_bets(self) -> int:
        """About how many units are bet on in the whole log."""
        return max(round((self.units - self.pilot) * (self.growth or 1)), self.growth is not None)

    @property
    def delta_share(self) -> float:
        """A monitor with times bets otherwise once its log is large, so the two ways share δ."""
        if not self.anytime or self.starts is None:
            return self.range_share
        return _SHARE_WHILE_SMALL if self.growth is None else 1 - _SHARE_WHILE_SMALL

    @property
    def largest_size(self) -> float:
        return self.most_rows * self.largest_weight

    def sizes_within(self, is_wanted: Mask) -> Floats:
        """Each unit's size, among those rows of the log where `is_wanted` holds."""
        rows = is_wanted & (self.unit_of != UNCOUNTED)
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(self.unit_of[rows], weights, self.units).astype(float)

    def units_within(self, rows: int) -> int:
        """How many of the first units have at most this many rows between them."""
        if self.most_rows == 1:
            return min(rows, self.units)
        return int(np.searchsorted(np.bincount(self.unit_of[self.unit_of != UNCOUNTED]).cumsum(), rows, "right"))


def enough_rows(sizes: Ints, users: int) -> int:
    """A limit on a user's rows that leaves out too few to matter among this many users, but for freaks such as bots."""
    if not len(sizes):
        return 1
    sizes = np.minimum(sizes, 10 * int(np.quantile(sizes, 0.99, method="lower")))
    with_more_than = len(sizes) - np.bincount(sizes).cumsum()
    left_out = with_more_than[::-1].cumsum()[::-1]  # for each limit from 0 upwards
    return max(1, int(np.argmax(left_out <= sizes.sum() * 0.1 / math.sqrt(users))))


def _pilot_size(units: int, are_users: bool, in_time_order: bool, anytime: bool) -> int:
    if anytime:
        # With no times, the file may be sorted, and its first rows would not be typical.
        return min(_ANYTIME_PILOT_UNITS, units) if in_time_order else 0
    wanted = max(round(units * _PILOT_USERS), min(20, units // 4)) if are_users else int(units * _PILOT_ROWS)
    return min(wanted, _MOST_EARLY_PILOT_UNITS if in_time_order else _MOST_PILOT_UNITS)


def _unit_numbers(rows: Ints, users: Ints | None, times: Floats | None, rng: np.random.Generator) -> Ints:
    """For each row, its unit's place in the order of time, or in a random order."""
    members = None if users is None else np.unique(users[rows], return_inverse=True)[1]
    count = len(rows) if members is None else int(members.max()) + 1
    places = np.arange(count, dtype=np.int32)
    if times is None:
        rng.shuffle(places)
    else:
        starts = times[rows] if members is None else first_times(members, times[rows])
        # Ties go in random order, since a day's rows may have been sorted by their action or reward.
        places[np.lexsort((rng.random(count), starts))] = places.copy()
    return places if members is None else places[members]


def _first_of_requests(rows: Ints, requests: Ints | None) -> tuple[Ints, Ints]:
    """The first of each request's rows, and for each row, which of those is its own."""
    if requests is None:
        return rows, np.arange(len(rows))
    _, starts, members = np.unique(requests[rows], return_index=True, return_inverse=True)
    return rows[starts], members


def _visit_numbers(units: Ints, times: Floats | None) -> Ints:
    """For each row, how many of its unit's rows come before it, in time or else in the file."""
    order = np.argsort(units, kind="stable") if times is None else np.lexsort((times, units))
    visits = np.empty(len(units), np.int64)
    visits[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    return visits
