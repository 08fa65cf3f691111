"""The actions that a contextual bandit knows, with their features if they are items."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.checks import require, whole_number
from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.core.storage import State
from banditcert.logs.catalogue import Catalogue, read_items
from banditcert.logs.columns import Column
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.ids import ActionId, id_text, kept_apart
from banditcert.logs.limits import MAX_CANDIDATES, MAX_ITEMS
from banditcert.logs.readers.objects import is_sequence
from banditcert.logs.versions import Versions
from banditcert.online.contextual.cells import bytes_of, is_same
from banditcert.online.contextual.schema import Cells, Row, Schema

_VERSION_BYTES, _CELL_BYTES = 128, 24  # what Python's objects add


@dataclass(frozen=True)
class Offer:
    """What one draw may choose among. Nothing of it is in the inventory until `Inventory.take_in`.

    Attributes:
        candidates: their numbers. New items are numbered as they will be.
        ids: their ids.
        given: the id and the features of each new or changed item that came with the draw, by its number.
        schema: that of the items, once it has seen those.
    """

    candidates: Ints
    ids: Sequence[ActionId]
    given: dict[int, tuple[ActionId, Row]]
    schema: Schema


class Version(NamedTuple):
    """The features that an item had in the draws before the ticket `until`. The row is empty if it had none."""

    number: int
    until: int
    row: Row

    @property
    def size(self) -> int:
        """About the bytes that it takes."""
        return _VERSION_BYTES + sum(_CELL_BYTES + bytes_of(cell) for cell in self.row)


@dataclass
class Inventory:
    """Actions are numbered in the order in which they became known. `rows` has their latest features.

    `earlier` has those that were replaced, oldest first, as far back as the ticket `known_from`.
    """

    ids: list[ActionId] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    schema: Schema = field(default_factory=Schema)
    id_column: str | None = None
    earlier: deque[Version] = field(default_factory=deque)
    known_from: int = 0

    def __post_init__(self) -> None:
        self._numbers = {id_text(action): number for number, action in enumerate(self.ids)}

    @classmethod
    def of(cls, actions: Any, items: Any) -> Self:
        """From the arguments of `ContextualBandit`."""
        if actions is None and items is None:
            raise InputError("A contextual bandit needs its actions, or a table of items.")
        catalogue = None if items is None else read_items(items)
        ids = _checked_ids(catalogue.ids if catalogue and actions is None else actions)
        inventory = cls(ids, [()] * len(ids))
        if catalogue is not None:
            inventory.id_column = catalogue.id_column
            given, inventory.schema = inventory._read(catalogue)
            inventory.rows = [given[number][1] for number in range(len(ids))]
        return inventory

    def offer(self, candidates: Any, items: Any) -> Offer:
        """Check the arguments of a draw. With no candidates, they are its items if it has any, or else all."""
        given: dict[int, tuple[ActionId, Row]] = {}
        schema = self.schema
        if items is not None:
            given, schema = self._read(read_items(items, self.id_column))
        if candidates is not None:
            numbers = self._numbers_of(candidates, given)
        else:
            numbers = list(given or range(min(len(self.ids), MAX_CANDIDATES + 1)))
        if len(numbers) > MAX_CANDIDATES:
            raise InputError(f"A draw takes at most {MAX_CANDIDATES:,} candidates. List them with candidates=.")
        ids = [self.ids[number] if number < len(self.ids) else given[number][0] for number in numbers]
        given = {number: item for number, item in given.items() if not self._has(number, item[1])}
        return Offer(np.array(numbers, np.int32), ids, given, schema)

    def take_in(self, offer: Offer, ticket_id: int) -> int:
        """Give the offer's items their features from this ticket on. Return the size of those that they replace."""
        self.schema, size = offer.schema, 0
        for number, (item, row) in offer.given.items():
            if number < len(self.ids):
                self.earlier.append(Version(number, ticket_id, self.rows[number]))
                self.rows[number] = row
            else:
                self._numbers[id_text(item)] = number
                self.ids.append(item)
                self.rows.append(row)
                self.earlier.append(Version(number, ticket_id, ()))
            size += self.earlier[-1].size
        return size

    def forget(self, start: int) -> None:
        """Let go of the features that only the draws before this ticket had."""
        while self.earlier and self.earlier[0].until <= start:
            self.earlier.popleft()

    def catalogue(self, tickets: Ints) -> Catalogue:
        """The items for a log of these sorted tickets, with the features that they had in each."""
        latest = self._catalogue(self.ids, self.rows, self.schema)
        earlier = [version for version in self.earlier if version.until > tickets[0]]
        if not earlier or latest.features is None:
            return latest
        end = max(earlier[-1].until, int(tickets[-1])) + 1
        versions = earlier + [Version(number, end, row) for number, row in enumerate(self.rows)]
        versions.sort(key=lambda version: version.number)  # an item's own stay in order of time
        numbers, untils, rows = zip(*versions, strict=True)
        table = self.schema.table("the items", len(rows), self._by_column(rows))
        features = ContextColumns(table, table.columns, table.labels)
        return replace(
            latest, versions=Versions(features, np.array(numbers), np.array(untils), self._changing(versions))
        )

    def catalogue_of(self, offer: Offer, numbers: Sequence[int]) -> Catalogue:
        """Some of an offer's candidates, with their features as of that offer."""
        items = [offer.given.get(number) or (self.ids[number], self.rows[number]) for number in numbers]
        return self._catalogue([item for item, _ in items], [row for _, row in items], offer.schema)

    def state(self) -> State:
        settings = {"ids": list(self.ids), "id_column": self.id_column, "known_from": self.known_from}
        earlier = np.array([(number, until, bool(row)) for number, until, row in self.earlier], np.int64).reshape(-1, 3)
        rows = self.rows + [version.row for version in self.earlier if version.row]
        return State(settings, {"earlier": earlier}).with_part("rows", self.schema.state(self._by_column(rows)))

    @classmethod
    def from_state(cls, state: State) -> Self:
        ids = _checked_ids(kept_apart(state.settings["ids"]))
        numbers, untils, has_rows = state.arrays["earlier"].T.tolist()
        if untils != sorted(untils) or not all(0 <= number < len(ids) for number in numbers):
            raise InputError("its items' earlier features do not fit together")
        schema, rows = Schema.from_state(state.part("rows"), len(ids) + sum(has_rows))
        replaced = iter(rows[len(ids) :])
        earlier = deque(map(Version, numbers, untils, (next(replaced) if has_row else () for has_row in has_rows)))
        known_from = whole_number(state.settings["known_from"], "known_from", 0)
        return cls(ids, rows[: len(ids)], schema, state.settings["id_column"], earlier, known_from)

    def _by_column(self, rows: Sequence[Row]) -> list[Cells]:
        no_features = (None,) * len(self.schema.names)
        return self.schema.by_column([row or no_features for row in rows])

    def _changing(self, versions: Sequence[Version]) -> tuple[str, ...]:
        """The columns in which an item's features differ from one of these sorted versions to the next."""
        steps = [(old.row, new.row) for old, new in pairwise(versions) if old.number == new.number and old.row]
        names = enumerate(self.schema.names)
        return tuple(name for at, name in names if not all(is_same(old[at], new[at]) for old, new in steps))

    def _has(self, number: int, row: Row) -> bool:
        """Whether this item is known, with just these features."""
        is_known = number < len(self.rows) and len(self.rows[number]) == len(row)
        return is_known and all(map(is_same, self.rows[number], row))

    def _catalogue(self, ids: Sequence[ActionId], rows: Sequence[Row], schema: Schema) -> Catalogue:
        table = schema.table("the items", len(rows), schema.by_column(rows))
        features = ContextColumns(table, table.columns, table.labels) if table.columns else None
        return Catalogue(tuple(ids), features, self.id_column)

    def _read(self, catalogue: Catalogue) -> tuple[dict[int, tuple[ActionId, Row]], Schema]:
        """Each item's id and checked features, by its number, and the schema once it has seen them."""
        assert catalogue.features is not None
        names, is_first = catalogue.features.names, self.schema.fields is None
        schema = Schema(categorical=catalogue.features.categorical) if is_first else self.schema
        records = (
            dict(zip(names, values, strict=True))
            for batch in catalogue.features.table.batches(names)
            for _, *values in zip(batch.positions, *(_values(batch.columns[name]) for name in names), strict=True)
        )
        given, count = {}, len(self.ids)
        for item, record in zip(catalogue.ids, records, strict=True):
            schema, row = schema.admit(record, f"The item {item!r}")
            if (number := self._numbers.get(id_text(item))) is None:
                number, count = count, count + 1
            given[number] = item, row
        whole_number(count, "The number of items", most=MAX_ITEMS)
        if is_first and (absent := [item for number, item in enumerate(self.ids) if number not in given]):
            raise InputError(f"The first table of items must have a row for every action, and {absent[0]!r} has none.")
        return given, schema

    def _numbers_of(self, candidates: Any, given: dict[int, tuple[ActionId, Row]]) -> list[int]:
        require(is_sequence(candidates) and len(candidates) > 0, "candidates", candidates, "a list of one or more ids")
        if len(candidates) == 1 and is_sequence(only := next(iter(candidates))):  # a list for each context
            return self._numbers_of(only, given)
        new = {id_text(item): number for number, (item, _) in given.items() if number >= len(self.ids)}
        numbers: dict[int, None] = {}
        for candidate in candidates:
            text = id_text(candidate)
            if (number := self._numbers.get(text, new.get(text))) is None:
                raise InputError(f"The candidate {candidate!r} is unknown. If it is a new item, pass it with items=.")
            if number in numbers:
                raise InputError(f"The candidate {candidate!r} is repeated. List each candidate once.")
            numbers[number] = None
        return list(numbers)


def _checked_ids(actions: Any) -> list[ActionId]:
    if isinstance(actions, Integral):
        return list(range(whole_number(actions, "The number of actions", 2, MAX_ITEMS)))
    require(is_sequence(actions), "actions", actions, "a list of ids, or their number")
    whole_number(len(actions), "The number of actions", 2, MAX_ITEMS)
    ids = [action.item() if isinstance(action, np.generic) else action for action in actions]
    for action in ids:
        is_id = isinstance(action, str | int) or (isinstance(action, float) and np.isfinite(action))
        require(is_id and id_text(action) != "", "An action's id", action, "a text or a finite number")
    if len(set(map(id_text, ids))) < len(ids):
        raise InputError("An action is listed twice, perhaps in two spellings, such as 1 and '1.0'. List each once.")
    return ids


def _values(column: Column) -> list[Any]:
    if is_sparse(column):
        return [column[row : row + 1] for row in range(column.shape[0])]
    return list(column) if isinstance(column, np.ndarray) else column.to_pylist()
