"""Hashing a log. No hash depends on the reward range, the propensities, or which other actions the log has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from banditcert.certification.checks.scan import Scan
from banditcert.core.arrays import Ints
from banditcert.core.hashing import context_hashes, mix, reward_hashes
from banditcert.core.sums import Tallied
from banditcert.features.encoding import Encoding
from banditcert.features.offers import id_hashes
from banditcert.logs.log import Log
from banditcert.serving.fingerprint import Fingerprint

# A row's key is its context's hash, then its action's hash, then its reward's hash. So keys sort by context.
ACTION_BITS, REWARD_BITS = 20, 12
CONTEXT_SHIFT = ACTION_BITS + REWARD_BITS
RUN_ROWS, _KEPT_RUNS, _CHUNK = 256, 256, 1 << 15  # a chunk's hashes fit the processor's cache
# Two logs that are sorted by action share runs without sharing rows, so a run must change action this often.
_FEWEST_CHANGES = 48


def fingerprint_of(scan: Scan) -> Fingerprint:
    log = scan.source.log
    total, runs = in_order(log, _total_and_runs)
    distinct, counts = np.unique(runs.hashes, return_counts=True)
    kept, census = distinct[counts == 1][:_KEPT_RUNS].tolist(), log.records.census
    last_time = None if log.records.clock is None else census.times.high
    return Fingerprint(census.rows, np.sort(row_keys(scan)), kept, total % 2**64, last_time)


def in_order(log: Log, tally: Callable[[Log], Tallied]) -> Tallied:
    """A tally of the whole log. If this is a sample, it is the sum over the large log's pieces of consecutive rows."""
    return tally(log) if log.records.rest is None else log.records.rest.in_order().total(tally)


@dataclass(frozen=True)
class _Smallest:
    """The smallest hashes so far. Some are spare, since one that occurs twice is not kept."""

    hashes: Ints

    def __add__(self, other: "_Smallest") -> "_Smallest":
        return _Smallest(np.sort(np.concatenate([self.hashes, other.hashes]))[: 16 * _KEPT_RUNS].copy())


def _total_and_runs(log: Log) -> tuple[int, _Smallest]:
    outcomes, runs = outcome_hashes(log), _Smallest(np.empty(0, np.uint64))
    for start, hashes in run_hashes(outcomes):
        actions = log.records.actions[start : start + len(hashes) + RUN_ROWS - 1]
        changes = np.append(0, np.cumsum(actions[1:] != actions[:-1]))
        runs += _Smallest(hashes[changes[RUN_ROWS - 1 :] - changes[: len(hashes)] >= _FEWEST_CHANGES])
    return int(outcomes.sum()), runs


def row_keys(scan: Scan) -> Ints:
    """The key of each scanned row."""
    return _keys(scan.source.log, scan.rows, scan.hashes)


def keys_of_piece(log: Log, encoding: Encoding) -> Ints:
    """The key of every row."""
    hashes = [context_hashes(features) for _, features in encoding.batches(log.context_columns.table)]
    return _keys(log, np.arange(len(log)), np.concatenate(hashes))


def _keys(log: Log, rows: Ints, hashes: Ints) -> Ints:
    contexts = hashes >> CONTEXT_SHIFT << CONTEXT_SHIFT
    actions = _action_hashes(log)[log.records.actions[rows]]
    return contexts | (actions << REWARD_BITS) | (reward_hashes(log.rewards[rows]) >> (64 - REWARD_BITS))


def outcome_hashes(log: Log) -> Ints:
    """A hash of each row's action and reward."""
    by_action, hashes = _action_hashes(log), np.empty(len(log), np.uint64)
    for start in range(0, len(log), _CHUNK):
        rows = slice(start, start + _CHUNK)
        hashes[rows] = mix(reward_hashes(log.rewards[rows]) + by_action[log.records.actions[rows]])
    return hashes


def run_hashes(outcomes: Ints) -> Iterator[tuple[int, Ints]]:
    """A hash of the run that starts at each row, a chunk at a time, with the position of the chunk's first row."""
    for start in range(0, len(outcomes) - RUN_ROWS + 1, _CHUNK):
        hashes, span = outcomes[start : start + _CHUNK + RUN_ROWS - 1], 1
        while span < RUN_ROWS:
            hashes = mix(hashes[:-span]) + hashes[span:]
            span *= 2
        yield start, hashes


def _action_hashes(log: Log) -> Ints:
    """A short hash of the id of each action that was taken, by its number."""
    hashes, taken = np.zeros(len(log.action_ids), np.uint64), np.flatnonzero(np.bincount(log.records.actions))
    hashes[taken] = id_hashes([log.action_ids[number] for number in taken.tolist()]) >> (64 - ACTION_BITS)
    return hashes
