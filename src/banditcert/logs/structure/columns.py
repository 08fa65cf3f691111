"""The columns in which a log's structure may be found."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.logs.columns import Column, as_text, holds_lists, holds_numbers, holds_vectors, matches
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import Table
from banditcert.logs.values import MISSING, NUMBER

_FIRST_ROWS = 1000


@dataclass(frozen=True)
class SpareColumns:
    """A table's columns that have no role yet and hold one value a row, each with its first cells.

    Those that the user ignores are among them: rows depend on one another whether or not their users are a feature.
    So are the `outcomes`, though it takes a plain name to find structure in one.
    """

    table: Table
    first_cells: dict[str, Column]
    outcomes: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, spec: LogSpec) -> Self:
        taken = {*spec.columns, *table.added}
        names = [name for name in table.columns if name not in taken]
        first = next(table.batches(names, size=_FIRST_ROWS), None) if names else None
        columns = {} if first is None else first.columns
        return cls(table, {name: cells for name, cells in columns.items() if _holds_values(cells)}, spec.outcomes)

    @property
    def names(self) -> list[str]:
        return list(self.first_cells)

    def looks_like(self, name: str, pattern: str) -> bool:
        """Whether the column holds text, and nine in ten of its first cells that are filled match the pattern."""
        cells = self.first_cells[name]
        if not (holds_numbers(cells) or _is_filled(cells)):  # a column may have been added late
            later = (batch.columns[name] for batch in self.table.batches([name]))
            cells = next(filter(_is_filled, later), cells)
        return not holds_numbers(cells) and _mostly_match(cells, f"^({pattern})$")

    def numbers(self, name: str) -> Floats | None:
        """The whole column, with NaN for a cell that is no number. None if it does not hold numbers."""
        cells = self.first_cells[name]
        if not (holds_numbers(cells) or _mostly_match(cells, NUMBER)):
            return None
        return np.concatenate([replace(batch, lenient=True).numbers(name) for batch in self.table.batches([name])])


def _holds_values(cells: Column) -> bool:
    return not (holds_lists(cells) or holds_vectors(cells))


def _is_filled(cells: Column) -> bool:
    return not matches(as_text(cells), MISSING).all()


def _mostly_match(cells: Column, pattern: str) -> bool:
    text = as_text(cells)
    is_filled = ~matches(text, MISSING)
    return bool(is_filled.any() and matches(text, pattern)[is_filled].mean() > 0.9)
