"""Telling the contexts in a file from the other rows that a spreadsheet leaves in it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.features.feature import Feature
from banditcert.logs.catalogue import TOTAL
from banditcert.logs.columns import as_text, holds_lists, matches
from banditcert.logs.tables import Table
from banditcert.logs.values import MISSING


def without_empty_rows(table: Table, features: Sequence[Feature], goes_by_place: bool) -> tuple[Table, int]:
    """The table without the rows in which every cell is empty, and their number.

    Raises:
        InputError: it has a row of totals. Or the output `goes_by_place`, and leaving out a row would shift others.
    """
    if table.vw_format or not table.columns:
        return table, 0
    count = sum(map(len, table.batches([])))
    empty = np.empty(0, int) if _may_all_be_unknown(table, features) else _empty_rows(table, count)
    kept = np.delete(np.arange(count), empty)
    if len(kept) > 2:
        _refuse_totals(table, kept[[0, -1]])
    if goes_by_place and len(empty) and empty[0] < len(kept):
        raise InputError(
            f"{table.name}, row {empty[0] + 1}: every cell is empty, so there is no one to act for, and leaving it out "
            "would shift the rows after it. Remove it, or use --as-log, which writes each context beside its action."
        )
    return table.only(kept) if len(empty) else table, len(empty)


def _may_all_be_unknown(table: Table, features: Sequence[Feature]) -> bool:
    """Whether an empty row is a context like others: it has nothing but features, such as the log left empty."""
    optional = {table.find(each.name) for each in features if each.flags_missing or "" in each.categories}
    return len(table.columns) == 1 or optional.issuperset(table.columns)


def _empty_rows(table: Table, count: int) -> Ints:
    rows: Ints = np.arange(count)
    for names in (table.columns[:1], table.columns[1:]):  # the first column seldom leaves any to look at
        found = [rows[:0]]
        for batch in table.batches(names, rows) if len(rows) else ():
            is_empty = [matches(as_text(cells), MISSING) for cells in batch.columns.values()]
            found.append(batch.positions[np.all(is_empty, 0)])
        rows = np.concatenate(found)
    return rows


def _refuse_totals(table: Table, rows: Ints) -> None:
    """It takes a word such as Total that no other row has, and either nothing else or a number that sums up."""
    for batch in (some[row : row + 1] for some in table.batches(table.columns, rows) for row in range(len(some))):
        texts = {name: as_text(cells)[0].as_py() for name, cells in batch.columns.items() if not holds_lists(cells)}
        labels = [name for name, text in texts.items() if re.fullmatch(TOTAL, text)]
        if not labels or sum(matches(each.text(labels[0]), f"^({TOTAL})$").sum() for each in table.batches(labels)) > 1:
            continue
        numbers = {name: replace(batch, lenient=True).numbers(name)[0] for name in texts}
        known = {name: number for name, number in numbers.items() if np.isfinite(number)}
        if sum(map(bool, texts.values())) == 1 or any(_sums_up(table, *each) for each in known.items()):
            batch.fail(labels[0], 0, f"{texts[labels[0]]!r} is a row of totals, and no one to act for. Remove it.")


def _sums_up(table: Table, name: str, number: float) -> bool:
    """Whether this cell of the column is the sum or the mean of its others."""
    values = np.concatenate([replace(batch, lenient=True).numbers(name) for batch in table.batches([name])])
    total, others = np.nansum(values) - number, np.isfinite(values).sum() - 1
    return bool(np.ptp(values[np.isfinite(values)]) and np.isclose([number, number * others], total, rtol=1e-3).any())
