"""Recognising the rows that trained a policy, without storing them.

Logs with few distinct rows share many by chance. So a sketch keeps hashes of items that occurred just once, and the
Good-Turing estimate says how many of those a fresh log would repeat.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.storage import State
from banditcert.logs.log import Log

_KEPT, _COLUMNS, _WINDOW, _CHUNK = 256, 32, 32, 1 << 18


@dataclass(frozen=True)
class Sketch:
    hashes: list[int]
    repeat_rate: float  # how many of them one fresh item is expected to match, at most

    @classmethod
    def of(cls, hashes: Ints) -> Self:
        distinct, counts = np.unique(hashes, return_counts=True)
        once = distinct[counts == 1]
        rate = 2 * (np.count_nonzero(counts == 2) + 1) / max(len(hashes) - 1, 1)
        return cls(once[:_KEPT].tolist(), float(rate * min(1, _KEPT / max(len(once), 1))))

    def found_in(self, hashes: Ints) -> set[int]:
        return set(hashes[np.isin(hashes, np.array(self.hashes, np.uint64))].tolist())

    def is_overlap(self, found: set[int], items: int) -> bool:
        return len(found) > 3 * self.repeat_rate * items + 8


@dataclass(frozen=True)
class Fingerprint:
    rows: Sketch  # of training rows with their contexts: survives any reordering, if rows are distinctive
    runs: Sketch  # of runs of consecutive feedback: survives cutting and appending
    total: int  # of all the feedback: survives shuffling

    @classmethod
    def of(cls, log: Log, decisions: Decisions) -> Self:
        runs, total = _feedback_hashes(log)
        return cls(Sketch.of(row_hashes(decisions)), Sketch.of(runs), total)

    def state(self) -> State:
        return State(asdict(self), {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Sketch(**state.settings["rows"]), Sketch(**state.settings["runs"]), state.settings["total"])


class Overlap:
    """A tally that looks for the training rows in a log."""

    def __init__(self, fingerprint: Fingerprint, log: Log) -> None:
        self._known, self._log, self._found = fingerprint, log, set[int]()

    def add(self, decisions: Decisions, play: Any) -> None:
        self._found |= self._known.rows.found_in(row_hashes(decisions))

    def was_found(self) -> bool:
        known, (runs, total) = self._known, _feedback_hashes(self._log)
        in_runs = known.runs.is_overlap(known.runs.found_in(runs), len(runs))
        return total == known.total or in_runs or known.rows.is_overlap(self._found, len(self._log))


def row_hashes(decisions: Decisions) -> Ints:
    some = decisions.features[:, :: -(-decisions.features.shape[1] // _COLUMNS)]
    return _hash(*some.T, -decisions.rewards, np.log(decisions.propensities))


def _feedback_hashes(log: Log) -> tuple[Ints, int]:
    runs, total = [], 0
    for start in range(0, len(log), _CHUNK):
        rows = slice(start, start + _CHUNK + _WINDOW - 1)
        hashes = _hash(log.records.actions[rows], log.unit_rewards(rows), np.log(log.propensities[rows]))
        total += int(hashes[:_CHUNK].sum())
        span = 1
        while span < _WINDOW:
            hashes = _mix(_mix(hashes[:-span]) + hashes[span:])
            span *= 2
        # Thinned by content, so that those kept seldom overlap, and a log keeps the same ones wherever it starts.
        runs.append(hashes[hashes % 16 == 0])
    return np.concatenate(runs), total % 2**64


def _hash(*columns: Floats | Ints) -> Ints:
    hashes: Ints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        # Rounded, so that a log still matches once it has been saved in another format.
        rounded = np.rint(np.clip(column.astype(np.float64), -1e9, 1e9) * 2**14).astype(np.int64)
        hashes = _mix(hashes + rounded.view(np.uint64))
    return hashes


def _mix(values: Ints) -> Ints:
    """Multiply and fold. Saved policies hold these hashes, so they cannot come from a library that may change them."""
    for _ in range(2):
        values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        values ^= values >> np.uint64(32)
    return values
