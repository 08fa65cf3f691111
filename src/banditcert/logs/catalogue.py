"""The items that a log's decisions choose among, with their features if they have any."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.columns import Column, as_column, as_text, distinct_texts, holds_numbers
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.ids import ActionId, id_order, id_text, kept_apart, spelling, typed
from banditcert.logs.limits import MAX_ITEMS
from banditcert.logs.readers.objects import as_table
from banditcert.logs.tables import Table, column_key, in_memory
from banditcert.logs.versions import Versions

UNKNOWN = -1
_USUAL_ID_COLUMNS = ("action", "item_id", "item", "id")
_ID_NAME = re.compile(r"sku|(item|product|article|offer|ad|arm|action|content|movie|video)_?(id|code|key|no|number)")
TOTAL = r"(?i)(grand |sub)?(totals?|sum):?"


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Distinct ids, numbered in their order.

    Attributes:
        ids: the items' ids.
        features: a table with a row for each of them, if they have features.
        id_column: the column that the ids came from. None if they are a frame's index or an array's row numbers.
        ids_are_local: the ids mean nothing outside this log, so an item is known only by its features.
        versions: where features changed during the log, what they were at each time. `features` has the latest.
    """

    ids: tuple[ActionId, ...]
    features: ContextColumns | None = None
    id_column: str | None = None
    ids_are_local: bool = False
    versions: Versions | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of_cells(cls, columns: Iterable[Column], is_text: bool, source: str) -> Self:
        """The ids that occur in these cells, sorted. With `is_text`, those that spell numbers become numbers."""
        texts: set[str] = set()
        are_numbers = True
        for column in columns:
            are_numbers &= is_text or holds_numbers(column)
            texts.update(_spellings(tuple(distinct_texts(column)[0]), holds_numbers(column)))
            _check_count(len(texts), source)
        ids = kept_apart(sorted(texts - {""}, key=id_order))
        return cls(typed(ids) if are_numbers else ids)

    def numbers(self, cells: Column) -> Ints:
        """Each cell's number in the catalogue, or UNKNOWN."""
        if (values := _as_integers(cells)) is not None and len(table := self._by_small_integer):
            values = values.astype(np.int64, copy=False)
            return table[np.where((values >= 0) & (values < len(table)), values, -1)]
        texts, codes = distinct_texts(cells)
        known = self._by_text
        found = [known[text] if text in known else known.get(id_text(text), UNKNOWN) for text in texts]
        return np.array(found, np.int32)[codes]

    def without(self, names: Collection[str]) -> Self:
        """The same items without these features."""
        if not (names and (features := self.features)):
            return self
        fields = features.table.columns_meant(names)
        kept = tuple(name for name in features.names if name not in fields)
        return replace(self, features=replace(features, names=kept))

    def only(self, numbers: Ints) -> Self:
        """The catalogue of just these items, in this order."""
        features = self.features
        if features is not None:
            (whole,) = features.table.batches(features.names, size=len(self))
            chosen = in_memory(str(whole.source), len(numbers), whole[numbers].columns)
            features = replace(features, table=replace(features.table, read=chosen.read))
        return replace(self, ids=tuple(self.ids[number] for number in numbers), features=features)

    @cached_property
    def by_version(self) -> Self:
        """The catalogue with a row for each of its `versions`, if it has any. An id may then repeat."""
        if (versions := self.versions) is None:
            return self
        ids = tuple(self.ids[number] for number in versions.items)
        return replace(self, ids=ids, features=versions.features, versions=None)

    @cached_property
    def id_array(self) -> Any:
        return np.array(self.ids)

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {id_text(item): number for number, item in enumerate(self.ids)}

    @cached_property
    def _by_small_integer(self) -> Ints:
        """A table to look ids up in, whose last entry is UNKNOWN. It is empty unless the ids are small integers."""
        if set(map(type, self.ids)) != {int} or not 0 <= min(self.ids) <= max(self.ids) < 10 * len(self) + 1000:  # type: ignore[operator]
            return np.empty(0, np.int32)
        ids = np.array(self.ids)
        table = np.full(ids.max() + 2, UNKNOWN, np.int32)
        table[ids] = np.arange(len(ids))
        return table


def read_items(
    source: Any, id_column: str | None = None, categorical: tuple[str, ...] = (), plain_cells: bool = False
) -> Catalogue:
    """Read a table of items. Their ids are in `id_column` if it has one, or else are its index or row numbers.

    `plain_cells` is as in `as_table`.
    """
    if isinstance(source, Catalogue):
        return source
    _check_count(getattr(source, "shape", [0])[0], "the items")
    table = as_table(source, plain_cells=plain_cells)
    column = (id_column and table.find(id_column)) or _column_of_ids(source, table)
    if column is not None:
        cells = _cells_of(table, column)
    elif hasattr(source, "iloc"):
        cells = [as_column(source.index.to_series())]
    elif hasattr(source, "shape") or (isinstance(source, list | tuple) and table.columns[1:] == ()):
        cells = [np.arange(sum(map(len, table.batches([]))))]
    else:
        wanted = " or ".join(map(repr, dict.fromkeys([id_column or "action", "item_id"])))
        raise InputError(f"{table.name} needs the items' ids in a column {wanted}. {table.describe_columns()}")
    names = tuple(name for name in table.columns if name != column)
    labels = (*filter(None, map(table.find, categorical)), *table.labels)
    ids = _distinct_ids(cells, table, column or "the index")
    if re.fullmatch(TOTAL, str(ids[-1])) and any(_ends_in_sum(table, name) for name in names):
        raise InputError(f"{table.name}, row {len(ids)}: {ids[-1]!r} is a row of totals, not an item. Remove it.")
    return Catalogue(ids, ContextColumns(table, names, labels), column)


def _column_of_ids(source: Any, table: Table) -> str | None:
    """The column that gives the items' ids, unless a frame's index or row numbers are likelier to."""
    index = source.index if hasattr(source, "iloc") else None
    usual = next(filter(None, map(table.find, _USUAL_ID_COLUMNS)), None)
    if index is not None and not np.array_equal(index, np.arange(len(index))):
        # Sorting or filtering a frame leaves its old row numbers as the index.
        is_left_over = index.name is None and index.dtype.kind in "iu"
        if not is_left_over:
            return None
        if usual and column_key(usual) == "item" and not all(map(holds_numbers, _cells_of(table, usual))):
            usual = None  # their names
    if usual:
        return usual
    others = [name for name in table.columns if _ID_NAME.fullmatch(column_key(name))]
    found = [name for name in others if _could_be_ids(_cells_of(table, name), source)]
    if len(found) > 1:
        raise InputError(f"{table.name}: either {found[0]!r} or {found[1]!r} may hold the ids. Name one 'item_id'.")
    return found[0] if found else None


def _could_be_ids(cells: list[Column], source: Any) -> bool:
    """Whether they are distinct. Where rows have numbers, they must also be what could be mistaken for those."""
    texts = [text for part in cells for text in _spellings(as_text(part), holds_numbers(part))]
    if len(set(texts)) < len(texts):
        return False
    if not hasattr(source, "shape"):
        return True
    return not set(texts).isdisjoint(map(str, source.index if hasattr(source, "iloc") else range(len(texts))))


def _cells_of(table: Table, name: str) -> list[Column]:
    return [batch.columns[name] for batch in table.batches([name])]


def _ends_in_sum(table: Table, name: str) -> bool:
    values = np.concatenate([replace(batch, lenient=True).numbers(name) for batch in table.batches([name])])
    return bool(values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3))


def _distinct_ids(cells: list[Column], table: Table, column: str) -> tuple[ActionId, ...]:
    _check_count(sum(map(len, cells)), table.name)
    ids: tuple[ActionId, ...]
    integers = [part for part in map(_as_integers, cells) if part is not None]
    if len(integers) == len(cells):
        ids = tuple(item for part in integers for item in part.tolist())
    else:
        texts = kept_apart([text for part in cells for text in _spellings(as_text(part), holds_numbers(part))])
        ids = typed(texts) if table.is_text or all(map(holds_numbers, cells)) else texts
    if not ids:
        raise InputError(f"{table.name} has no items.")
    seen: set[ActionId] = {""}
    for row, item in enumerate(ids):
        if item in seen:
            problem = f"the item {item!r} is listed twice" if item != "" else "an empty cell is no id"
            raise InputError(f"{table.name}, {column}, row {row + 1}: {problem}. Give each item one row.")
        seen.add(item)
    return ids


def _as_integers(cells: Column) -> Ints | None:
    """The cells, if every one is an integer."""
    if isinstance(cells, tuple):
        cells = np.array(cells if all(issubclass(kind, int | np.integer) for kind in set(map(type, cells))) else [])
    if isinstance(cells, np.ndarray):
        return cells if cells.dtype.kind in "iu" else None
    return cells.to_numpy() if pa.types.is_integer(cells.type) and not cells.null_count else None


def _spellings(texts: Column, were_numbers: bool) -> list[str]:
    return list(map(id_text if were_numbers else spelling, texts if isinstance(texts, tuple) else texts.to_pylist()))


def _check_count(count: int, source: str) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{source}: more than the limit of {MAX_ITEMS:,} items.")
