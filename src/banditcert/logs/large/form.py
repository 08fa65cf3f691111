"""Reading a piece of a large log as its sample was read."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.continuous import read_any_records
from banditcert.logs.declarations import with_settled_support
from banditcert.logs.ids import id_text, spelling
from banditcert.logs.log import Log, catalogue_for
from banditcert.logs.pieces.keyed import Keyed, Keying
from banditcert.logs.records import Known, Records
from banditcert.logs.structure import rankings, totals
from banditcert.logs.structure.clipping import clipped
from banditcert.logs.structure.clock import Period, read_times
from banditcert.logs.structure.weights import read_weights
from banditcert.logs.subset import log_of_rows
from banditcert.logs.tables import Table, with_column


class UnlikeSampleError(InputError):
    """A piece has something that its log's sample lacked, which the sample must be read again to allow for."""

    def __init__(self, known: Known) -> None:
        super().__init__("The log has changed since it was read. Read it again.")
        self.known = known

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


@dataclass(frozen=True)
class Form:
    """All that the sample has settled of how a log is read.

    Attributes:
        like: the sample, without its rows.
        user: the column of the users that the pieces keep together, if there is one.
        period: that of the rows that belong to the log, if not all do.
        heaviest: the largest sampling weight that is known.
    """

    like: Log
    user: str | None
    period: Period | None
    heaviest: float

    @classmethod
    def of(cls, sample: Log, keying: Keying, period: Period | None) -> Self:
        like = log_of_rows(sample, np.arange(0))
        like.records = replace(like.records, table=keying.like)
        like.context_columns = replace(like.context_columns, table=keying.like)
        return cls(like, keying.units.user, period, sample.records.census.weights.high)

    @property
    def columns(self) -> list[str]:
        """Those that `read` needs."""
        return [*self.like.spec.columns, *([self.period.name] if self.period else [])]

    def read(self, piece: Keyed) -> Log | None:
        """None if the piece has no row in the log's period."""
        if not len(piece := in_period(piece, self.period)):
            return None
        like, table = self.like.records, piece.table
        records = self._with_structure(replace(self._records(table), keys=piece.keys, numbers=piece.numbers))
        if records.ranking:
            table = with_column(table, rankings.POSITION, records.positions)
        if like.per == "user":
            assert records.groups is not None
            firsts = totals.first_rows(records.groups, records.clock)
            if like.spec.per is None and (switches := totals.count_switches(records, firsts)):
                raise UnlikeSampleError(Known(switches=switches))
            span = like.reward_range[0], like.reward_range[1] if like.spec.clip is None else np.inf
            records, table = totals.by_user(records, table, firsts, span), table.only(np.sort(firsts))
        if (supported := with_settled_support(records, like.support)) is None:
            raise UnlikeSampleError(Known(is_uneven=True))
        log = copy.copy(self.like)
        log.records = supported if like.spec.clip is None else clipped(supported)[0]
        log.context_columns = replace(log.context_columns, table=table)
        return log

    def _records(self, table: Table) -> Records:
        like, spec = self.like.records, self.like.spec
        try:
            ids = None if spec.action_range else like.action_ids
            own = read_any_records(table, spec, ids, like.catalogue, like.rounding_step)
        except InputError:
            if spec.items is not None or spec.action_range or len(spec.distribution) > 1 or type(spec.shares) is dict:
                raise
            ids = read_any_records(table, spec, None, catalogue_for(table, spec, None, None)).action_ids
            in_sample = {id_text(action): action for action in like.action_ids}  # it may have 1 where this has 1.0
            spelt = {spelling(in_sample.get(id_text(action), action)) for action in ids}
            raise UnlikeSampleError(Known(actions=spelt)) from None
        if own.has_zeros and not like.has_zeros:
            raise UnlikeSampleError(Known(has_zeros=True))
        settled = ("spec", "action_ids", "actions_declared", "times_are_dates", "in_time_order")
        return replace(own, names_users=like.names_users, **{name: getattr(like, name) for name in settled})

    def _with_structure(self, records: Records) -> Records:
        like, spec, table = self.like.records, self.like.spec, records.table
        if spec.weight:
            weights = read_weights(table, spec.weight, like.weighing)[0]
            records = replace(records, weights=weights, heaviest=self.heaviest)
        if spec.time:
            records = replace(records, clock=read_times(table, spec.time, like.clock_format, "time" in spec.found))
        if self.user is not None:
            assert records.keys is not None
            users = np.unique(records.keys, return_inverse=True)[1].astype(np.int32)
            if not spec.group and not spec.request and users.max() + 1 < len(users):
                raise UnlikeSampleError(Known(repeating={self.user}))
            records = replace(records, groups=users if spec.group else None)
        if spec.position:
            labels = like.known.positions if like.known else set()
            positions, found = rankings.read_positions(table, spec.position, labels)
            if len(found) > len(labels):
                raise UnlikeSampleError(Known(positions=set(found)))
            if like.ranking:
                records = rankings.with_lists(records, lambda _: table, positions, found)
        return records


def in_period(piece: Keyed, period: Period | None) -> Keyed:
    return piece if period is None else piece.where(~np.logical_or(*period.rows_outside(piece.table)))
