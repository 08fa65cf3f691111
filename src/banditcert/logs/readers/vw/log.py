"""VW's labelled events as tables. Each file is parsed once, and its columns are spooled for the later passes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.logs.limits import MAX_ACTIONS, MAX_ITEMS
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.readers.spool import Spool
from banditcert.logs.readers.vw.events import Events, refuse
from banditcert.logs.readers.vw.formats import CANDIDATES, FEATURES, SHARED, WIDTH
from banditcert.logs.readers.vw.items import Items, as_catalogue
from banditcert.logs.readers.vw.parsers import read_events
from banditcert.logs.readers.vw.selection import Selection, roles_in
from banditcert.logs.readers.vw.spare import SpareNames
from banditcert.logs.spec import OPTIONS, LogSpec, flag
from banditcert.logs.tables import Piece, Table

_DISTRIBUTION = "propensities"
_COLUMNS = ("action", "reward", "probability", FEATURES, SHARED, CANDIDATES, _DISTRIBUTION)


class VwLog:
    """What the files of one log have in common: they number their candidates alike, and are all of one kind."""

    def __init__(self, reading: Reading, first_file: Path, format: str) -> None:
        self._search = SpareNames(reading.spec, first_file, format) if reading.spare is None else None
        self._known_spare = reading.spare or {}
        spare = self.spare
        found = [name for name in spare if spare[name]] if reading.found is None else reading.found
        self.selection, self._spool, self._items = Selection(reading, spare, found), Spool(), Items()
        # Rewards are minus the costs or, if lower is better, the costs themselves.
        self._sign = 1 if reading.spec.lower_is_better else -1
        self._counts: Counter[str] = Counter()
        self._files, self._last_action, self._least_cost, self._most_cost = 0, 0, math.inf, -math.inf
        self._shortest_list = MAX_ACTIONS  # of the actions that an event of --cb allows
        self._columns: set[str] | None = None  # those that every block has

    def add(self, path: Path, format: str) -> Table:
        """The table of one more file. Which of its columns can be read is known only once it is `settled`."""
        blocks = []
        for events in progress(read_events(path, format, self.selection), "reading"):
            self._counts += events.counts
            if len(events.lines):
                if self._search:
                    self._search.look_through(events, format)
                cells = self._cells(path, events)
                self._columns = (self._columns or set(cells)) & set(cells)
                blocks.append({name: self._spool.keep(column) for name, column in (cells | {"": events.lines}).items()})
        self._files += 1

        def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
            for block in blocks:
                lines, cells = block[""](), {name: block[name]() for name in columns}
                if CANDIDATES in cells and not len(self._items):  # only now is it known what all the actions are
                    lists = list(map(cells[CANDIDATES].get, range(len(lines)), repeat(self.action_ids)))
                    cells[CANDIDATES] = pa.array(lists, pa.list_(pa.int64()))
                yield Piece(str(path), lines, cells, are_events=True)

        return Table(str(path), tuple(dict.fromkeys([*_COLUMNS, *self.selection.roles])), read)

    def _cells(self, path: Path, events: Events) -> dict[str, Any]:
        if len(finite := events.costs[np.isfinite(events.costs)]):
            self._least_cost, self._most_cost = min(self._least_cost, finite.min()), max(self._most_cost, finite.max())
        cells = {name: pa.array(values, pa.string()) for name, values in events.named.items()}
        cells |= {"reward": self._sign * events.costs + 0.0, "probability": events.probabilities}  # + 0 turns -0 into 0
        if events.candidates is None:
            cells |= {"action": self._fixed_actions(path, events), CANDIDATES: events.allowed}
            return cells | {FEATURES: events.shared.tocsr()}
        ids, ends = self._items.ids_of(events.candidates, events.sizes), events.sizes.cumsum()
        if len(self._items) > MAX_ITEMS:
            raise InputError(
                f"{path}: more than the limit of {MAX_ITEMS:,} candidates with distinct features. Use fewer events, "
                "or --ignore what describes the event and not the candidate."
            )
        lists = partial(pa.LargeListArray.from_arrays, np.append(0, ends))
        cells |= {"action": ids[ends - events.sizes + events.chosen.astype(int)], CANDIDATES: lists(ids)}
        cells |= {} if events.distribution is None else {_DISTRIBUTION: lists(events.distribution)}
        return cells | {SHARED: events.shared.tocsr()}

    def _fixed_actions(self, path: Path, events: Events) -> Ints:
        actions: Floats = events.chosen
        lowest, highest = actions.copy(), actions.copy()
        for event, allowed in events.allowed.items():
            lowest[event], highest[event] = min(actions[event], allowed[0]), max(actions[event], allowed[-1])
            self._shortest_list = min(self._shortest_list, len(allowed))
        is_valid = (lowest >= 1) & (actions == np.floor(actions))
        refuse(path, events.lines, ~is_valid, "the actions of --cb are whole numbers from 1, and this one is not.")
        too_many = f"this action is past the limit of {MAX_ACTIONS:,} fixed actions. Write the log for --cb_adf."
        refuse(path, events.lines, highest > MAX_ACTIONS, too_many)
        self._last_action = max(self._last_action, int(highest.max()))
        return actions.astype(np.int64)

    @property
    def spare(self) -> dict[str, bool]:
        """The `SpareNames` of all its events. Those that the first events lacked have not been collected."""
        found = self._search.found if self._search else self._known_spare
        return {name: is_likely for name, is_likely in found.items() if name not in _COLUMNS}

    @property
    def notes(self) -> list[str]:
        return [f"{what}: {count:,}." for what, count in self._counts.items()]

    @property
    def context_column(self) -> str:
        return SHARED if len(self._items) else FEATURES

    @property
    def action_ids(self) -> list[int]:
        """Those of --cb, and otherwise none."""
        return list(range(1, self._last_action + 1))

    def used_indices(self, table: Table) -> Ints:
        """The hashed features that some event's context has."""
        is_used = np.zeros(WIDTH, bool)
        for batch in table.batches([self.context_column]):
            is_used[batch.columns[self.context_column].indices] = True
        return np.flatnonzero(is_used)

    def find(self, table: Table, name: str) -> str | None:
        """The name, if it was looked for and some event has it, or if it is that of subfolders."""
        return name if name in self.selection.seen or name in table.untyped else None

    def settled(self, table: Table, spec: LogSpec) -> tuple[Table, LogSpec]:
        """The table of all the files, and the spec with the roles that the format itself declares."""
        if self._files < len(table.parts):
            raise InputError(f"{table.name}: some files are in VW's format and some are not, so they are not one log.")
        for name in ("action", "reward", "propensity", "categorical", "items", "candidates"):
            value, default = getattr(spec, name), OPTIONS[name].default
            if value is not default and (default is None or value != default):
                raise InputError(
                    f"{table.name} is in VW's format, which has its own labels and candidates. Leave out {flag(name)}, "
                    "or name a table's format with --format."
                )
        if self._columns is None:
            raise InputError(
                " ".join([f"{table.name} has no event with an action, a cost and a probability.", *self.notes])
            )
        if self.context_column not in self._columns:
            raise InputError(f"{table.name}: some files are for --cb and some for --cb_adf, so they are not one log.")
        roles = roles_in(spec)
        for name in (*roles, *spec.left_out, *(spec.features or ())):
            if not self.find(table, name):
                kinds = "tag, field, " * (name in roles) + "namespace or feature"
                raise InputError(f"{table.name} has no {kinds} {name!r} in any event.")
        if not len(self._items) and self._shortest_list < self._last_action:
            spec = replace(spec, candidates=CANDIDATES)
        kept = self._columns.union(table.untyped) - (set() if len(self._items) or spec.candidates else {CANDIDATES})
        columns = tuple(name for name in table.columns if name in kept)
        table = replace(table, columns=columns, explain_reward=lambda reward: self._explain(spec.reward_range, reward))
        if len(self._items):
            spec = replace(spec, candidates=CANDIDATES, items=as_catalogue(table.name, self._items.features().tocsr()))
        return table, replace(spec, propensity="probability")

    def _explain(self, reward_range: tuple[float, float], reward: float) -> str:
        """Why a reward is out of range, in terms of the costs that the file has."""
        (low, high), cost = reward_range, self._sign * reward + 0.0
        if not math.isfinite(cost):
            return f"the cost {cost} is not a finite number."
        allowed = sorted(self._sign * end + 0.0 for end in reward_range)
        problem = f"the cost {cost:g} is outside [{allowed[0]:g}, {allowed[1]:g}]. "
        if self._sign < 0:
            problem += f"Rewards are minus VW's costs, and the reward range is [{low:g}, {high:g}]. "
        problem += f"This log's costs run from {self._least_cost + 0.0:g} to {self._most_cost + 0.0:g}. "
        # A suggestion only: the range must hold whatever could have happened, which the log cannot show.
        least, most = min(math.floor(self._least_cost), 0), max(math.ceil(self._most_cost), 0)
        as_costs = "--lower-is-better" + f" --reward-range {least} {most}" * ((least, most, low, high) != (0, 1, 0, 1))
        return problem + (
            f"If every possible cost is in [{least}, {most}], pass {as_costs} to see results as costs, "
            f"or just --reward-range {-most} {-least} to see them as rewards."
        )
