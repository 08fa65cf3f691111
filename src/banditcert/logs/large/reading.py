"""Reading a large table: drawing its sample, and checking every piece against what the sample shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.sums import added
from banditcert.logs import limits
from banditcert.logs.census import Census
from banditcert.logs.declarations import ArmCounts, require_plausible_arms
from banditcert.logs.ids import spelling
from banditcert.logs.large.form import Form, UnlikeSampleError, in_period
from banditcert.logs.large.rest import Rest, with_rest
from banditcert.logs.list_rows import with_a_row_for_each_position
from banditcert.logs.log import Log
from banditcert.logs.pieces.base import Pieces
from banditcert.logs.pieces.keyed import Keyed
from banditcert.logs.records import Known
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure import rankings
from banditcert.logs.structure.clock import Period
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.users import find_users
from banditcert.logs.tables import Table

# It reads a table as any log is read, with some fields of the records set beforehand.
ReadSample: TypeAlias = Callable[[Table, LogSpec, dict[str, Any]], Log]
_FEWEST_USERS, _MOST_READINGS = 50, 8


class NotInPiecesError(InputError):
    """The log is of a kind that must be held in memory. The message says which."""


@dataclass(frozen=True)
class _Drawn:
    """A sample's rows, and what they were drawn from. `rows` are those of the table in the log's period."""

    pieces: Pieces
    period: Period | None
    rows: int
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
        if (unit := log.spec.group or log.spec.request) and unit != drawn.pieces.keying.user:  # the head misled
            drawn = _draw(pieces.by_user(unit), spec)
            continue
        if log.records.groups is not None and log.records.groups.max() < _FEWEST_USERS:
            raise NotInPiecesError(f"a few users in {unit!r} have all the rows")
        form = Form.of(log, drawn.pieces.keying, drawn.period)
        census, arms, news = drawn.pieces.total(partial(_survey, form), form.columns)
        if news is None:
            assert census is not None
            require_plausible_arms(log.records, arms)
            if dropped := drawn.rows - census.source_rows:
                most = pieces.keying.most_rows
                log.notes.append(f"{dropped:,} rows come after their user's first {most:,}, and are left out.")
            return _with_census(log, Rest(drawn.pieces, form, drawn.share, census))
        known = added(known, news)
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
        return pieces.by_user(spec.group, allow_anonymous="group" in spec.inherited)
    found = None if "group" in spec.stated else find_users(spare, has_group=False)
    # The first rows may well show nobody twice.
    return pieces.by_user((found and (found.name or next(iter(found.columns), None))) or request)


def _draw(pieces: Pieces, spec: LogSpec) -> _Drawn:
    wanted = limits.sample_rows(limits.CHECKED_ROWS, pieces.row_bytes)
    sample = pieces.sample(share := min(wanted / pieces.rows, 1))
    if not len(sample):
        raise NotInPiecesError(f"a few users in {pieces.keying.user!r} have all the rows")
    if (period := Period.of(sample.table, spec)) is None:
        return _Drawn(pieces, None, pieces.rows, share, sample, 0, [])
    outside = pieces.in_order().total(lambda piece: np.sum(period.rows_outside(piece.table), 1), [period.name])
    old, young = outside.tolist()
    notes, rows = period.notes(pieces.keying.like.name, pieces.rows, old, young), pieces.rows - old - young
    share = 1 if rows <= limits.sample_rows(limits.LARGE_ROWS, pieces.row_bytes) else wanted / rows
    return _Drawn(pieces, period, rows, share, in_period(pieces.sample(share), period), young, notes)


def _read(drawn: _Drawn, spec: LogSpec, known: Known, read: ReadSample) -> Log:
    sample = drawn.sample
    preset = {"keys": sample.keys, "numbers": sample.numbers, "known": None if drawn.share == 1 else known}
    log = read(sample.table, replace(spec, since=None, until=None), preset)
    log.records = replace(log.records, spec=replace(log.spec, since=spec.since, until=spec.until))
    log.notes, log.young_rows = drawn.notes + log.notes, drawn.young_rows
    return log


def _survey(form: Form, piece: Keyed) -> tuple[Census | None, ArmCounts | None, Known | None]:
    try:
        log = form.read(piece)
    except UnlikeSampleError as error:
        return None, None, error.known
    return (None, None, None) if log is None else (log.records.census, ArmCounts.of(log.records), None)


def _with_census(sample: Log, rest: Rest) -> Log:
    ranking, census = sample.records.ranking, rest.census
    if ranking and ranking.length:
        sample.records = replace(sample.records, ranking=ranking._replace(length=census.size / census.requests_size))
    units = "rows" if sample.records.groups is None else "users"
    sample.notes.append(
        f"This log is large, so a random sample of its {units} serves for any fit, for most checks, and for figures "
        "that are no limits."
    )
    return with_rest(sample, rest)
