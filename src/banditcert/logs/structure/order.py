"""What the order of its rows shows of a test with constant shares and no time."""

from collections.abc import Iterator

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.logs.arrow import pa
from banditcert.logs.records import Records
from banditcert.logs.structure.changes import bins, chance_if_independent, has_changed, separate_draws
from banditcert.logs.structure.columns import SpareColumns

SPLIT_CHANGED = (
    "The actions' shares differ between the earlier and the later rows or files, though their propensities are "
    "constant. The split seems to have been changed during the test. Give each row the propensity of its own time, or "
    "keep one steady period. If the rows are not in order of time, pass --time none."
)
_STRETCHES, _BINS, _MOST_COLUMNS, _CHANCE_OF_A_LINK = 20, 8, 100, 0.01


def shows_changed_split(records: Records, spare: SpareColumns) -> bool:
    """Whether the shares change along the rows, and no column that they are sorted by explains that."""
    return all(has_changed(records, places) for places in _places(records)) and not is_explained(records, spare)


def is_explained(records: Records, spare: SpareColumns) -> bool:
    """Whether the rows are sorted by an outcome, or by a column that goes with the action and so meets other checks."""
    rows = np.sort(separate_draws(records, np.random.default_rng(0)))
    in_source = rows if records.source_rows is None else records.source_rows[rows]
    actions, rewards = records.actions[rows].astype(int), records.rewards[rows]
    if any(map(_is_sorted, (actions, bins(rewards, _BINS), (rewards > rewards.min()).astype(int)))):
        return True
    arms = bins(actions.astype(float), _BINS)  # so that a table of their counts stays small
    for name in sorted(spare.names, key=lambda name: name not in records.spec.left_out)[:_MOST_COLUMNS]:
        kinds = _kinds_of_cells(spare, name)[in_source]
        if _is_sorted(kinds) and (name in spare.outcomes or chance_if_independent(arms, kinds) < _CHANCE_OF_A_LINK):
            return True
    return False


def _places(records: Records) -> Iterator[Floats]:
    """Where each row stands, or else its user does: by their first row, their last, and one at random.

    An action may bring its users back more often. Whatever the order of the file, that leaves one of the three alone.
    """
    if records.groups is None:
        yield np.arange(len(records.actions), dtype=float)
        return
    users = records.groups if records.added_up is None else records.added_up.totals
    by_user, sizes = np.argsort(users, kind="stable"), np.bincount(users)
    for visit in (0, sizes - 1, np.random.default_rng(0).integers(np.maximum(sizes, 1))):
        yield by_user[sizes.cumsum() - sizes + visit][records.groups].astype(float)


def _kinds_of_cells(spare: SpareColumns, name: str) -> Ints:
    """Numbers from 0 that are equal where the cells are, or for an outcome, where they are close."""
    if (numbers := spare.numbers(name)) is None:
        texts = pa.concat_arrays([batch.text(name).cast(pa.large_string()) for batch in spare.table.batches([name])])
        return np.asarray(texts.dictionary_encode().indices, int)
    if name in spare.outcomes:
        return bins(np.where(np.isfinite(numbers), numbers, 0), _BINS)
    return np.unique(numbers, return_inverse=True)[1]


def _is_sorted(kinds: Ints) -> bool:
    """Whether neighbours differ less often than in a shuffle of each stretch, or far less than in one of the whole."""
    changes = np.count_nonzero(kinds[1:] != kinds[:-1])
    within_stretches = sum(map(_changes_if_shuffled, np.array_split(kinds, _STRETCHES)))
    return bool(changes < max(0.8 * within_stretches, 0.1 * _changes_if_shuffled(kinds)))


def _changes_if_shuffled(kinds: Ints) -> float:
    counts = np.unique(kinds, return_counts=True)[1].astype(float)
    return float(len(kinds) - counts @ counts / max(len(kinds), 1))
