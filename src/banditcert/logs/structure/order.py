"""What the order of its rows shows of a test with constant shares and no time."""

from collections.abc import Iterator

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.columns import distinct_texts
from banditcert.logs.records import Records
from banditcert.logs.structure.changes import bins, has_changed, separate_draws
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.tables import Table

SPLIT_CHANGED = (
    "The actions' shares differ between the earlier and the later rows or files, though their propensities are "
    "constant. The split seems to have been changed during the test. Give each row the propensity of its own time, or "
    "keep one steady period. If the rows are not in order of time, pass --time none."
)
_STRETCHES, _REWARD_BINS, _MOST_COLUMNS = 20, 8, 100


def shows_changed_split(records: Records, spare: SpareColumns) -> bool:
    """Whether the shares change along the rows, and no column that they are sorted by explains that.

    A test that is sorted by an outcome has other shares at each end. A feature that does so is left to the checks.
    """
    if not (records.has_fixed_order and has_changed(records, np.arange(len(records.actions), dtype=float))):
        return False
    rows = np.sort(separate_draws(records, np.random.default_rng(0)))
    return not any(_is_sorted(kinds[rows]) for kinds in _columns(records, spare))


def _columns(records: Records, spare: SpareColumns) -> Iterator[Ints]:
    """Each as numbers that are equal where its cells are."""
    yield records.actions
    yield bins(records.rewards, _REWARD_BINS)
    outcomes_first = sorted(spare.names, key=lambda name: name not in records.spec.left_out)
    for name in outcomes_first[:_MOST_COLUMNS]:
        kinds = _kinds_of_cells(spare.table, name)
        yield kinds if records.source_rows is None else kinds[records.source_rows]


def _kinds_of_cells(table: Table, name: str) -> Ints:
    numbers, kinds = dict[str, int](), []
    for batch in table.batches([name]):
        texts, codes = distinct_texts(batch.columns[name])
        kinds.append(np.array([numbers.setdefault(text, len(numbers)) for text in texts])[codes])
    return np.concatenate(kinds)


def _is_sorted(kinds: Ints) -> bool:
    """Whether neighbours differ less often than in a shuffle of each stretch, or far less than in one of the whole."""
    changes = np.count_nonzero(kinds[1:] != kinds[:-1])
    within_stretches = sum(map(_changes_if_shuffled, np.array_split(kinds, _STRETCHES)))
    return bool(changes < max(0.8 * within_stretches, 0.1 * _changes_if_shuffled(kinds)))


def _changes_if_shuffled(kinds: Ints) -> float:
    counts = np.unique(kinds, return_counts=True)[1].astype(float)
    return float(len(kinds) - counts @ counts / max(len(kinds), 1))
