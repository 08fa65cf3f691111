"""A log that has each ranked list in one row, read as one with a row for each position."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_column, holds_lists, holds_numbers, matches
from banditcert.logs.offers import cell_lists
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.names import is_named
from banditcert.logs.structure.rankings import PERHAPS_REQUESTS, POSITIONS
from banditcert.logs.tables import Piece, Table

_LIST_OF_NUMBERS = r"^[\[({].*[\])}]$|^[\d.e+-]+(\s*[|;]\s*[\d.e+-]+)+$"
_FIRST_ROWS = 100


def with_a_row_for_each_position(table: Table, spec: LogSpec) -> tuple[Table, LogSpec]:
    """The table as it is, unless its actions and rewards are lists. Its other cells are then repeated."""
    first = next(table.batches([spec.action, spec.reward], size=_FIRST_ROWS), None)
    if first is None or not (holds_lists(first.columns[spec.action]) or _has_lists(first, spec.reward)):
        return table, spec
    if spec.candidates and not _has_lists(first, spec.reward):  # each id is a tuple
        return table, spec
    propensity = table.find(spec.propensity or "")
    position = spec.position or next((name for name in table.columns if is_named(name, f"({POSITIONS})s?")), None)
    named = [name for name in (spec.reward, propensity, position, *map(table.find, spec.outcomes)) if name]
    first = next(table.batches([spec.action, *named], size=_FIRST_ROWS))
    listed = [spec.action, *(name for name in named if _has_lists(first, name))]
    if len(listed) == 1 and cell_lists(first, spec.action).sizes.max() <= 1:
        return table, spec
    _require_lists(table, spec, listed, propensity)
    if position is None or position not in listed:
        position = "list_position" if table.find("position") else "position"
    has_ids = spec.request or any(is_named(name, PERHAPS_REQUESTS) for name in table.columns)
    request = None if has_ids else "request_id"
    made = [name for name in (position, request) if name and name not in listed]

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        own = [name for name in columns if name not in made]
        for batch in table.batches([spec.action, *own], size=size):
            lists = {name: cell_lists(batch, name) for name in listed if name in batch.columns}
            shown = lists[spec.action]
            for name, each in lists.items():
                if (differs := each.sizes != shown.sizes).any():
                    problem = f"this list is not as long as that in {spec.action!r}. Give an entry for each position."
                    batch.fail(name, int(differs.argmax()), problem)
            rows = shown.rows
            repeated = replace(batch, columns={name: batch.columns[name] for name in own if name not in lists})[rows]
            numbers = {
                position: np.arange(len(rows)) - (shown.ends - shown.sizes)[rows] + 1,
                request: repeated.positions,
            }
            cells = {name: as_column(numbers[name]) for name in made}
            cells |= repeated.columns | {name: each.values for name, each in lists.items()}
            yield Piece(batch.source, repeated.numbers_in_source, {name: cells[name] for name in columns})

    unrolled = replace(table, columns=(*table.columns, *made), read=read, parts=(), row_groups=None)
    return unrolled, replace(spec, position=position, request=spec.request or request)


def _has_lists(batch: Batch, name: str) -> bool:
    cells = batch.columns[name]
    return holds_lists(cells) or (not holds_numbers(cells) and matches(batch.text(name), _LIST_OF_NUMBERS).mean() > 0.5)


def _require_lists(table: Table, spec: LogSpec, listed: list[str], propensity: str | None) -> None:
    start = f"{table.name}: the column {spec.action!r} holds lists, so"
    if spec.reward not in listed:
        raise InputError(f"{start} {spec.reward!r} must hold lists too, with the reward of each position.")
    if propensity and propensity not in listed:
        raise InputError(
            f"{start} {propensity!r} must hold lists too, with the chance of each item in its position. The chance of "
            "the whole list may go beside that, with --list-propensity."
        )
