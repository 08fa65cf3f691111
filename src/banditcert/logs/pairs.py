"""Features of a pair of a row and one of its candidates, such as a user's affinity for an item."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch
from banditcert.logs.columns import Column, holds_lists, matches
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.offers import Lists, cell_lists
from banditcert.logs.tables import Table, in_memory

# Among so few items, columns named x_0, x_1, … may well be about something else.
_FEW_ITEMS = 16
_SURVEY_ROWS = 1000
# The column that the argument `pair_features` becomes.
PAIR_FEATURES = "pair_features"


@dataclass(frozen=True)
class PairColumns:
    """The columns that hold such features.

    Attributes:
        lists: each holds a list in the order of the row's candidates.
        prefixes: each starts a set of columns `<prefix>_<item>`, one for each item.
    """

    lists: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.lists or self.prefixes)

    @classmethod
    def find(
        cls, contexts: ContextColumns, ids: Sequence[ActionId], candidates: Lists | None
    ) -> tuple[Self, ContextColumns]:
        """Return the pair columns among these, and the contexts that are left. One that could be either is both."""
        taken, families = set[str](), _families(contexts.names, ids)
        if len(ids) > _FEW_ITEMS:
            taken.update(name for names in families.values() for name in names)
        lists = []
        if candidates is not None and contexts.names:
            batch = next(contexts.table.batches(contexts.names, size=_SURVEY_ROWS))
            for name in contexts.names:
                if _follows_candidates(batch, name, candidates.sizes[batch.positions]):
                    lists.append(name)
                    if np.ptp(candidates.sizes) or holds_lists(cell_lists(batch, name).values):
                        taken.add(name)
        left = tuple(name for name in contexts.names if name not in taken)
        return cls(tuple(lists), tuple(families)), replace(contexts, names=left)

    def columns(self, table: Table) -> list[str]:
        """Those that must be read from this table."""
        names = [table.find(name) for name in self.lists]
        wide = [name for name in table.columns if name.startswith(tuple(f"{prefix}_" for prefix in self.prefixes))]
        absent = [name for name, found in zip(self.lists, names, strict=True) if found is None]
        absent += [f"{prefix}_<item>" for prefix in self.prefixes if not any(name.startswith(prefix) for name in wide)]
        if absent:
            raise InputError(f"{table.name} has no column {absent[0]!r}, which the policy needs for each candidate.")
        return [*filter(None, names), *wide]

    def flat(self, table: Table, batch: Batch, candidates: Ints, ids: Sequence[ActionId]) -> Table:
        """A table with a row for each of the (rows, places) `candidates` that is not padding, row after row."""
        rows, places = np.nonzero(candidates != NO_CANDIDATE)
        sizes = np.bincount(rows, minlength=len(batch))
        cells: dict[str, Column] = {}
        for name in self.lists:
            lists = cell_lists(batch, found := table.find(name) or name)
            if (differs := lists.sizes != sizes).any():
                row = int(differs.argmax())
                batch.fail(found, row, f"it has {lists.sizes[row]} entries, but there are {sizes[row]} candidates.")
            cells[name] = lists.values
        if self.prefixes:
            items, members = np.unique(candidates[rows, places], return_inverse=True)
            for prefix in self.prefixes:
                names = [f"{prefix}_{id_text(ids[item])}" for item in items]
                unknown = np.full(len(batch), np.nan)  # of a new item
                wide = np.column_stack([batch.numbers(name) if name in batch.columns else unknown for name in names])
                cells[f"{prefix}_<item>"] = wide[rows, members]
        return in_memory(f"the candidates of {table.name}", len(rows), cells)


def _families(names: Sequence[str], ids: Sequence[ActionId]) -> dict[str, list[str]]:
    """Each prefix that has a column for every item, with those columns."""
    if not 2 <= len(ids) <= MAX_ACTIONS:
        return {}
    ending = re.compile(f"(.+?)_(?:{'|'.join(re.escape(id_text(item)) for item in ids)})")
    by_prefix = defaultdict(list)
    for name in names:
        if found := ending.fullmatch(name):
            by_prefix[found[1]].append(name)
    return {prefix: columns for prefix, columns in by_prefix.items() if len(columns) == len(ids)}


def _follows_candidates(batch: Batch, name: str, sizes: Ints) -> bool:
    column = batch.columns[name]
    if hasattr(column, "tocsr") or (isinstance(column, np.ndarray) and column.ndim == 1):
        return False
    if not holds_lists(column) and not matches(replace(batch, lenient=True).text(name), r"^\[.*\]$").all():
        return False
    try:
        return bool((cell_lists(batch, name).sizes == sizes).all())
    except InputError:  # text in brackets that is no list
        return False
