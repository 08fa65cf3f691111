"""Giving a log its structure: what the user named, and otherwise what its columns show."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.declarations import with_support
from banditcert.logs.records import Records
from banditcert.logs.spec import flag
from banditcert.logs.structure import order, rankings, totals
from banditcert.logs.structure.changes import changed_split_fault, has_changed, order_may_tell_time
from banditcert.logs.structure.clipping import clipped
from banditcert.logs.structure.clock import find_clock
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.users import find_users, read_users
from banditcert.logs.structure.weights import find_weights, read_weights, refuse_rates_in_percent
from banditcert.logs.tables import Table, with_column
from banditcert.logs.times import read_clock


def with_structure(records: Records, contexts: ContextColumns) -> tuple[Records, ContextColumns, list[str]]:
    """The records with their structure and support, the contexts without the columns of those, and notes on both."""
    log = _Finder(records, contexts, SpareColumns.of(contexts.table, records.spec))
    log.find_weights()
    log.find_clock()
    log.find_users()
    log.find_ranking()
    log.add_up_by_user()
    log.records = with_support(log.records)
    log.see_if_logger_changed()
    log.clip_rewards()
    return log.records, log.contexts, log.notes


@dataclass
class _Finder:
    """A log whose structure is being settled, one step at a time."""

    records: Records
    contexts: ContextColumns
    spare: SpareColumns
    notes: list[str] = field(default_factory=list)

    def find_weights(self) -> None:
        records = self.records
        keys = None if records.known is None else records.keys
        if name := records.spec.weight:
            weights, weighing = read_weights(records.table, name)
        elif self._is_open("weight") and (name := find_weights(self.spare, self._chosen, records.rewards, keys)):
            self._found("weight", name, "holds sampling weights, so each row counts in proportion to its own")
            weights, weighing = read_weights(self.spare.table, name)
        else:
            return
        refuse_rates_in_percent(records.table.name, name, weights, weighing, records.rewards)
        self._change(weights=weights, weighing=weighing)

    def find_clock(self) -> None:
        if name := self.records.spec.time:
            clock = read_clock(self.records.table, name)
        elif self._is_open("time") and (found := find_clock(self.spare, self._chosen)):
            clock = found
            self._found("time", clock.name, "is not used as a feature: it says when each decision was made")
        else:
            return
        self._change(clock=clock.times, times_are_dates=clock.are_dates, clock_format=clock.format)
        self._change(in_time_order=bool(name))

    def find_users(self) -> None:
        spec = self.records.spec
        if spec.group:
            self._change(groups=read_users(self.records.table, spec.group, allow_anonymous="group" in spec.inherited))
        elif not self._is_open("group"):
            return
        found = find_users(self.spare, has_group=bool(spec.group))
        if not (found.name or spec.group) and (known := self.records.known) and known.repeating:
            (name,) = known.repeating
            found = found._replace(name=name, users=read_users(self.spare.table, name, allow_anonymous=True))
        if found.name:
            self._found("group", found.name, "names users who come back, so each user counts as one draw")
            self._change(groups=found.users)
        for name in found.columns:
            if name != found.name and name in self.contexts.names and not self.contexts.were_chosen:
                self.notes.append(f"The column {name!r} is not used as a feature: it is an id that names people.")
                self._set_aside(name)
        self._change(names_users=bool(spec.group or found.columns))

    def find_ranking(self) -> None:
        if not self.records.spec.position and self._is_open("position"):
            if name := rankings.find_position(self.spare):
                self._found("position", name, "holds positions, so the rows are those of ranked lists")
            elif not self.records.fault:
                self._change(fault=rankings.fault_without_positions(self.spare, self.records))
        if (name := self.records.spec.position) is None:
            return
        known = self.records.known
        positions, labels = rankings.read_positions(self._table_of("position"), name, known.positions if known else ())
        if known:
            self._change(known=replace(known, positions=set(labels)))
        if len(labels) == 1:  # the rows of one position are single decisions
            return
        if self.records.spec.estimated or self.records.spec.action_range:
            raise InputError(
                f"The column {name!r} shows that the rows are positions in ranked lists, which need items and "
                "the logger's own propensities. If each row is a decision of its own, pass --position none."
            )
        if self.records.spec.per == "user":
            raise InputError("--per user is for single decisions. A ranked list's values are for a request.")
        if (
            not self.records.spec.request
            and self._is_open("request")
            and (name := rankings.find_request(self.spare, positions))
        ):
            self._found("request", name, "says which rows make one list")
        if self._is_open("list_propensity") and (name := rankings.find_list_propensity(self.spare)):
            self._found("list_propensity", name, "holds the chance of each whole list")
        self.records = rankings.with_lists(self.records, self._table_of, positions, labels)
        if self.records.requests is not None and not self.contexts.were_chosen:
            for name in rankings.varying_within_requests(self.contexts, self.records.requests):
                self.notes.append(f"The column {name!r} is not used as a feature: it differs within a request.")
                self._set_aside(name)
        self.contexts = replace(self.contexts, table=with_column(self.contexts.table, rankings.POSITION, positions))

    def add_up_by_user(self) -> None:
        records, spec = self.records, self.records.spec
        if (users := records.groups) is None and spec.per == "user" and not records.names_users:
            raise InputError(f"--per user needs the users of {records.table.name}. Name their column with --group.")
        if users is None or spec.per == "decision" or records.fault or records.ranking:
            return
        firsts = totals.first_rows(users, records.clock)
        if spec.per is None and not totals.keep_their_action(records, users, firsts):
            return
        if spec.per is None and totals.seem_copied(users, records.rewards):
            # Copies do no harm to a user's mean. They are a fault only if nobody has said that users repeat.
            self._change(fault=totals.copies_fault(spec.group or "") if "group" in spec.found else None)
            return
        self.records, note = totals.sized_by_user(records, self.contexts.table, firsts)
        self.contexts = replace(self.contexts, table=self.contexts.table.only(np.sort(firsts)))
        if records.clock is not None and totals.repeat_their_moments(users, records.clock, records.rewards):
            self._change(fault=totals.REPEATED_MOMENTS)
        self.notes.append(note)

    def see_if_logger_changed(self) -> None:
        records = self.records
        if records.spec.fits_propensities:  # the fit allows for the time, and so needs rows from every period
            self._change(in_time_order=False)
            return
        has_shares = records.support.shares is not None
        is_settled = records.support.source == "even" or (records.in_time_order and not has_shares)
        if records.clock is None:
            if has_shares and order_may_tell_time(records) and order.shows_changed_split(records, self.spare):
                self._change(fault=records.fault or order.SPLIT_CHANGED)
            return
        if is_settled or not has_changed(records, records.clock):
            return
        if has_shares:
            self._change(fault=records.fault or changed_split_fault(records))
        else:
            self.notes.append("The logger changed over time, so rows count in that order, and late ones certify.")
            self._change(in_time_order=True)

    def clip_rewards(self) -> None:
        if self.records.spec.clip is not None:
            self.records, notes = clipped(self.records)
            self.notes += notes

    @property
    def _chosen(self) -> tuple[str, ...]:
        return self.contexts.names if self.contexts.were_chosen else ()

    def _is_open(self, role: str) -> bool:
        """Whether the user has neither named this role's column, nor said that there is none."""
        return role not in self.records.spec.stated

    def _table_of(self, role: str) -> Table:
        """A column that was found may be among contexts that were given apart."""
        return self.spare.table if role in self.records.spec.found else self.records.table

    def _change(self, **changes: Any) -> None:
        self.records = replace(self.records, **changes)

    def _found(self, role: str, name: str, meaning: str) -> None:
        spec = self.records.spec
        self._change(spec=replace(spec, **{role: name}, found=spec.found | {role}))  # type: ignore[arg-type]
        self.notes.append(
            f"The column {name!r} {meaning}. If that is wrong, pass {flag(role)} COL or {flag(role)} none."
        )
        self.spare.first_cells.pop(name)
        if not (self.contexts.were_chosen or (role == "time" and name in self.contexts.categorical)):
            self._set_aside(name)

    def _set_aside(self, name: str) -> None:
        if name in (contexts := self.contexts).names:
            names = tuple(each for each in contexts.names if each != name)
            self.contexts = replace(contexts, names=names, set_aside=(*contexts.set_aside, name))
