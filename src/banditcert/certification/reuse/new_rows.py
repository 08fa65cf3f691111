"""Whether a log holds rows that a policy was learned from, and if so, which of its rows are new.

Fresh decisions may well be about the same customers, and by chance repeat their actions and rewards. So equal rows
prove nothing. Reuse shows as actions that repeat more often than their propensities allow.
"""

import math
from collections.abc import Iterator

import numpy as np

from banditcert.certification.checks.alarms import is_alarming
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import Finder, Part, later_than
from banditcert.certification.reuse import first_format
from banditcert.certification.reuse.hashes import (
    CONTEXT_SHIFT,
    RUN_ROWS,
    in_order,
    outcome_hashes,
    row_keys,
    run_hashes,
)
from banditcert.certification.reuse.repeats import Kinds, evidence_of_nesting, evidence_of_repeats
from banditcert.core.arrays import Ints, Mask
from banditcert.logs.log import Log
from banditcert.serving.fingerprint import Fingerprint, FirstFingerprint

# Each test takes a fresh log for a reused one with a chance of at most 1 in this many.
_ODDS = 1e6


def new_rows(
    known: Fingerprint | FirstFingerprint, scan: Scan, rng: np.random.Generator, old: Kinds | None = None
) -> Part:
    """The rows of the log that are certainly new to the policy. `scan` must use the policy's encoding.

    `old` has the counts of the policy's whole log, where the fingerprint may have only a sample's keys.
    """
    log = scan.source.log
    if isinstance(known, FirstFingerprint):
        return _all_or_none(log, not first_format.overlaps(known, scan.source))
    old = old or Kinds.of(known.keys)

    def repeats_actions(part: Part | None = None) -> bool:
        return is_alarming([evidence_of_repeats(old, scan, part)], _ODDS)

    is_reused = repeats_actions() or _shares_rows(known, old, scan)
    if not (is_reused or is_alarming([evidence_of_nesting(old, scan)], _ODDS)):
        return _all_or_none(log, True)
    for part in _explanations(known, scan, rng):
        if not repeats_actions(part):
            return part
    return _all_or_none(log, False)


def _all_or_none(log: Log, is_new: bool) -> Part:
    return Part.of(log, lambda piece: np.full(len(piece), is_new))


def _shares_rows(known: Fingerprint, old: Kinds, scan: Scan) -> bool:
    """Whether the log has one of the stored runs, or all the actions, rewards and contexts of the policy's log."""
    stored, rows = np.array(known.runs, np.uint64), scan.source.log.records.census.rows

    def tally(log: Log) -> tuple[int, int]:
        outcomes = outcome_hashes(log)
        return int(outcomes.sum()), _has_a_run(stored, log, outcomes, rows)

    total, runs = in_order(scan.source.log, tally)
    if runs or total % 2**64 != known.total:
        return bool(runs)
    # Only small logs have the same actions and rewards by chance, and of those every row's key is known.
    return len(known.keys) < known.log_rows or bool(np.mean(old.rows_with(row_keys(scan)) > 0) > 0.99)


def _has_a_run(stored: Ints, log: Log, outcomes: Ints, rows: int) -> bool:
    """One counts only if its actions are too unlikely to have been drawn again among so many `rows`."""
    for start, hashes in run_hashes(outcomes) if len(stored) else ():
        small = np.flatnonzero(hashes <= stored.max())
        for first in start + small[np.isin(hashes[small], stored)]:
            if -np.log(log.propensities[first : first + RUN_ROWS]).sum() > math.log(_ODDS * len(stored) * rows):
                return True
    return False


def _explanations(known: Fingerprint, scan: Scan, rng: np.random.Generator) -> Iterator[Part]:
    """Each way in which the log can be told apart into old rows and new ones, as the new ones."""
    log, last_time, old_rows = scan.source.log, known.last_time, known.log_rows
    if last_time is not None and log.records.clock is not None:
        yield Part.of(log, later_than(last_time))
    if log.records.rest and not log.records.rest.pieces.has_fixed_order:
        return
    new = log.records.census.rows - old_rows
    ends: list[Finder] = [
        lambda piece: piece.records.row_numbers > old_rows,
        lambda piece: piece.records.row_numbers <= new,
    ]
    totals = in_order(log, lambda piece: tuple(int(outcome_hashes(piece)[~find(piece)].sum()) for find in ends))
    yield from (Part.of(log, find) for find, total in zip(ends, totals, strict=True) if total % 2**64 == known.total)
    if log.records.rest is None:  # so no piece will need to find these
        yield from (Part(is_new, lambda _: np.empty(0, bool)) for is_new in _by_keys(known, scan, rng))


def _by_keys(known: Fingerprint, scan: Scan, rng: np.random.Generator) -> Iterator[Mask]:
    """The ways that need every row of both logs."""
    log, positions = scan.source.log, np.arange(len(scan.source.log))
    if len(known.keys) < known.log_rows:
        return
    keys = row_keys(scan if scan.is_whole else Scan.of(scan.source, rng, every_row=True))
    old_counts, order = Kinds.of(known.keys).rows_with(keys), np.argsort(keys, kind="stable")

    # Every old row is there, in some order. Common kinds of row would be there by chance, so many must be just there.
    is_new = np.empty(len(log), bool)
    is_new[order] = positions - np.searchsorted(keys[order], keys[order]) >= old_counts[order]
    just_there = np.count_nonzero(old_counts == Kinds.of(keys).rows_with(keys))
    if len(log) - is_new.sum() == known.log_rows and just_there >= 0.1 * known.log_rows:
        yield is_new

    # A rolling window: some of the old rows, each unlike any other, in one block at either end.
    old = np.flatnonzero(old_counts)
    if len(old) and len(np.unique(known.keys >> CONTEXT_SHIFT)) > 0.95 * known.log_rows:
        if len(old) > 0.99 * (old[-1] + 1):
            yield positions > old[-1]
        if len(old) > 0.99 * (len(log) - old[0]):
            yield positions < old[0]
