"""Stretches of rows that a large log holds twice, as it does if files were exported again.

A sample seldom has both copies of a row. So every piece keeps the few runs of rows whose actions have a small hash,
which picks the same runs in each copy.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from banditcert.core.arrays import Ints
from banditcert.core.hashing import reward_hashes
from banditcert.logs.limits import HARMLESS_COPIES
from banditcert.logs.records import Records

COPIED_FILES = (
    "The log seems to hold duplicate rows: long stretches of it have the very same actions and rewards. Look for files "
    "that were exported twice, and remove the copies."
)
_RUN_ROWS, _KEPT_RUNS, _FEWEST_CHANGES = 256, 1 << 14, 48
_MOST_COPIES = 20
_BASE = 0x9E3779B97F4A7C15


def kept_runs(piece: Records, all_rows: int) -> list[Ints]:
    """Of a piece of consecutive rows: (runs, 2), the hashes of some runs' actions and of their rewards."""
    if len(piece.actions) < _RUN_ROWS:
        return []
    actions, (powers, inverses) = piece.actions, _powers(1 << len(piece.actions).bit_length())
    sums = np.append(np.uint64(0), np.cumsum((actions + 1).astype(np.uint64) * powers[: len(actions)]))
    hashes = (sums[_RUN_ROWS:] - sums[:-_RUN_ROWS]) * inverses[: len(sums) - _RUN_ROWS]
    starts = np.flatnonzero(hashes < 2**64 * min(_KEPT_RUNS / all_rows, 1 / 16))[:_KEPT_RUNS]
    # A file that is sorted by action repeats its runs without repeating its rows.
    starts = starts[np.count_nonzero(np.diff(sliding_window_view(actions, _RUN_ROWS)[starts]), 1) >= _FEWEST_CHANGES]
    rewards = reward_hashes(sliding_window_view(piece.rewards, _RUN_ROWS)[starts]) @ powers[:_RUN_ROWS]
    return [np.column_stack([hashes[starts], rewards])]


def are_copied(kept: list[Ints]) -> bool:
    """Actions that come in a fixed rota repeat far more often than any copies would."""
    runs = np.concatenate([np.empty((0, 2), np.uint64), *kept])
    _, kinds, counts = np.unique(runs[:, 0], return_inverse=True, return_counts=True)
    rare = runs[counts[kinds] <= _MOST_COPIES]
    return len(rare) - len(np.unique(rare, axis=0)) > max(HARMLESS_COPIES * len(runs), _MOST_COPIES)


@lru_cache(maxsize=2)
def _powers(count: int) -> tuple[Ints, Ints]:
    """Those of the base from the first, and their inverses from the 0th, modulo 2⁶⁴."""
    inverses = np.full(count, pow(_BASE, -1, 2**64), np.uint64)
    inverses[0] = 1
    return np.full(count, _BASE, np.uint64).cumprod(), inverses.cumprod()
