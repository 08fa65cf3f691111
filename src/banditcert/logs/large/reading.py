"""Reading a large table: drawing its sample, and checking every piece against what the sample shows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.sums import Sums, added
from banditcert.logs import limits
from banditcert.logs.census import Census
from banditcert.logs.declarations import ArmCounts, require_plausible_arms
from banditcert.logs.ids import spelling
from banditcert.logs.large.copies import COPIED_FILES, are_copied, kept_runs
from banditcert.logs.large.form import Form, UnlikeSampleError, in_period
from banditcert.logs.large.rest import Rest
from banditcert.logs.list_rows import with_a_row_for_each_position
from banditcert.logs.log import Log
from banditcert.logs.pieces.base import Pieces
from banditcert.logs.pieces.keyed import Keyed, Units
from banditcert.logs.records import Known
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure import order, rankings
from banditcert.logs.structure.changes import Cells, changed_split_fault, split_has_changed
from banditcert.logs.structure.clock import Period
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.users import find_users
from banditcert.logs.tables import Table

# It reads a table as any log is read, with some fields of the records set beforehand.
ReadSample: TypeAlias = Callable[[Table, LogSpec, dict[str, Any]], Log]
_FEWEST_USERS, _MOST_READINGS = 50, 8
_FEW_USERS = "a few users have all its rows"


class NotInPiecesError(InputError):
    """The log is of a kind that must be held in memory. The message says which."""


@dataclass(frozen=True)
class _Drawn:
    """A sample's rows, and what they were drawn from. `outside` is how many of the table's are not in the period."""

    pieces: Pieces
    period: Period | None
    outside: int
    share: float
    sample: Keyed
    young_rows: int
    notes: list[str]


def read_sample(pieces: Pieces, spec: LogSpec, read: ReadSample) -> Log:
    """The sample of a large log, with its `rest`. If the log's period holds few rows, it is all of those.

    Raises:
        NotInPiecesError: the log cannot be judged in pieces.
        InputError: some row is bad.
    """
    drawn, known = _draw(_in_units(pieces, spec), spec), Known()
    for _ in range(_MOST_READINGS):
        log = _read(drawn, spec, known, read)
        if drawn.share == 1:
            return log
        units = drawn.pieces.keying.units
        if (found := units._replace(user=log.spec.group or units.user, request=log.spec.request)) != units:
            drawn = _draw(pieces.by(found), spec)  # the first rows misled
            continue
        if log.records.groups is not None and log.records.groups.max() < _FEWEST_USERS:
            raise NotInPiecesError(_FEW_USERS)
        form = Form.of(log, drawn.pieces.keying, drawn.period)
        surveyed = drawn.pieces if units.columns else drawn.pieces.in_order()  # in which copied files show
        survey = surveyed.total(partial(_Survey.of, form, Cells.of(log.records), pieces.rows), form.columns)
        if survey.news is None:
            return _settled(log, drawn, form, survey)
        known = added(known, survey.news)
        known.actions |= set(map(spelling, log.action_ids)) if known.actions else set()
    raise InputError(f"{pieces.keying.like.name} gives other rows each time that it is read.")


def _in_units(pieces: Pieces, spec: LogSpec) -> Pieces:
    """The pieces that keep together the rows of each user, or else of each ranked list, by what the first rows show."""
    head = pieces.head
    if spec.fits_propensities or (spec.estimated and not head.find(spec.propensity or "")):
        raise NotInPiecesError("its propensities are still to be fitted")
    if with_a_row_for_each_position(head, spec)[0] is not head:
        raise NotInPiecesError("each of its rows holds a whole ranked list")
    spare, request = SpareColumns.of(head, spec), None
    if position := spec.position or ("position" not in spec.stated and rankings.find_position(spare)):
        positions, labels = rankings.read_positions(head, position)
        request = spec.request or ("request" not in spec.stated and rankings.find_request(spare, positions)) or None
        if len(labels) > 1 and not request:
            raise NotInPiecesError("its ranked lists have no ids")
    if spec.group:
        return pieces.by(Units(spec.group, request, allow_anonymous="group" in spec.inherited))
    found = None if "group" in spec.stated else find_users(spare, has_group=False)
    # The first rows may well show nobody twice.
    return pieces.by(Units(found.name or next(iter(found.columns), None) if found else None, request))


def _draw(pieces: Pieces, spec: LogSpec) -> _Drawn:
    wanted = limits.sample_rows(limits.CHECKED_ROWS, pieces.row_bytes)
    sample = pieces.sample(share := min(wanted / pieces.rows, 1))
    if not len(sample):
        raise NotInPiecesError(_FEW_USERS)
    if (period := Period.of(sample.table, spec)) is None:
        return _Drawn(pieces, None, 0, share, sample, 0, [])

    def count(piece: Keyed) -> Ints:
        return np.array([*map(np.count_nonzero, period.rows_outside(piece.table)), len(piece)])

    old, young, kept = pieces.total(count, [period.name]).tolist()
    notes, rows = period.notes(pieces.keying.like.name, kept, old, young), kept - old - young
    share = 1 if rows <= limits.sample_rows(limits.LARGE_ROWS, pieces.row_bytes) else wanted / rows
    return _Drawn(pieces, period, old + young, share, in_period(pieces.sample(share), period), young, notes)


def _read(drawn: _Drawn, spec: LogSpec, known: Known, read: ReadSample) -> Log:
    sample = drawn.sample
    preset: dict[str, Any] = {"keys": sample.keys, "numbers": sample.numbers}
    preset |= {"has_fixed_order": drawn.pieces.has_fixed_order, "known": None if drawn.share == 1 else known}
    log = read(sample.table, replace(spec, since=None, until=None), preset)
    log.records = replace(log.records, spec=replace(log.spec, since=spec.since, until=spec.until))
    log.notes, log.young_rows = drawn.notes + log.notes, drawn.young_rows
    return log


@dataclass
class _Survey(Sums):
    """What the pieces show: their census, the arms' counts in all and by period, and what the sample lacked."""

    census: Census | None = None
    arms: ArmCounts | None = None
    by_period: Ints | None = None
    runs: list[Ints] = field(default_factory=list)
    news: Known | None = None

    @classmethod
    def of(cls, form: Form, cells: Cells | None, all_rows: int, piece: Keyed) -> Self:
        try:
            log = form.read(piece)
        except UnlikeSampleError as error:
            return cls(news=error.known)
        if log is None:
            return cls()
        records = log.records
        runs = kept_runs(records, all_rows) if records.groups is None else []  # a user is one bet, copies and all
        return cls(records.census, ArmCounts.of(records), cells.counts(records) if cells else None, runs)


def _settled(sample: Log, drawn: _Drawn, form: Form, survey: _Survey) -> Log:
    """The sample with its rest, and with what only the whole log could show."""
    records, census, pieces = sample.records, survey.census, drawn.pieces
    assert census is not None
    require_plausible_arms(records, survey.arms)
    fault, ranking = records.fault or (COPIED_FILES if are_copied(survey.runs) else None), records.ranking
    spare = SpareColumns.of(sample.context_columns.table, records.spec)
    if not fault and survey.by_period is not None and split_has_changed(survey.by_period):
        if records.clock is not None:
            fault = changed_split_fault(records)
        elif not order.is_explained(records, spare):
            fault = order.SPLIT_CHANGED
    if ranking and ranking.length:
        ranking = ranking._replace(length=census.size / census.requests_size)
    if dropped := pieces.rows - drawn.outside - census.source_rows:
        most = pieces.keying.most_rows
        sample.notes.append(f"{dropped:,} rows come after their user's first {most:,}, and are left out.")
    sample.notes.append(
        f"This log is large, so a random sample of its {'rows' if records.groups is None else 'users'} serves for any "
        "fit, for some checks, and for some figures that are no limits."
    )
    rest = Rest(pieces, replace(form, heaviest=census.weights.high), drawn.share, census)
    records = replace(records, ranking=ranking, rest=rest)
    if not (fault or records.spec.position or "position" in records.spec.stated) and records.groups is None:
        fault = rankings.fault_without_positions(spare, records)
    sample.records = replace(records, fault=fault)
    return sample
