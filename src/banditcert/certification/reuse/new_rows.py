"""Whether a log holds rows that a policy was learned from, and if so, which of its rows are new.

Fresh decisions may well be about the same customers, and by chance repeat their actions and rewards. So equal rows
prove nothing. Reuse shows as actions that repeat more often than their propensities allow.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from banditcert.certification.checks.alarms import at, evidence_above_one, is_alarming
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import Finder, Part, later_than
from banditcert.certification.reuse import first_format
from banditcert.certification.reuse.hashes import (
    ACTION_BITS,
    REWARD_BITS,
    RUN_ROWS,
    in_order,
    outcome_hashes,
    row_keys,
    run_hashes,
)
from banditcert.core.arrays import Ints, Mask
from banditcert.logs.log import Log
from banditcert.serving.fingerprint import Fingerprint, FirstFingerprint

# Each test takes a fresh log for a reused one with a chance of at most 1 in this many.
_ODDS = 1e6
_CONTEXT_SHIFT = ACTION_BITS + REWARD_BITS


def new_rows(known: Fingerprint | FirstFingerprint, scan: Scan, rng: np.random.Generator) -> Part:
    """The rows of the log that are certainly new to the policy. `scan` must use the policy's encoding."""
    log = scan.source.log
    if isinstance(known, FirstFingerprint):
        return _all_or_none(log, not first_format.overlaps(known, scan.source))
    if not (_repeats_actions(known, scan) or _holds_the_same_counts(known, scan) or _shares_rows(known, scan)):
        return _all_or_none(log, True)
    for part in _explanations(known, scan, rng):
        if not _repeats_actions(known, scan.within(part.rows)):
            return part
    return _all_or_none(log, False)


def _all_or_none(log: Log, is_new: bool) -> Part:
    return Part.of(log, lambda piece: np.full(len(piece), is_new))


def _counts_in(sorted_keys: Ints, keys: Ints) -> Ints:
    order = np.argsort(keys)  # sorted searches are several times faster
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.searchsorted(sorted_keys, keys[order], "right") - np.searchsorted(sorted_keys, keys[order])
    return counts


def _repeats_actions(known: Fingerprint, scan: Scan) -> bool:
    """Bet that a context gets the actions that it had in the policy's log. Fresh draws leave such a bet fair."""
    log, keys = scan.source.log, row_keys(scan)
    with_context = _counts_in(known.keys >> _CONTEXT_SHIFT, keys >> _CONTEXT_SHIFT)
    seen = np.flatnonzero(with_context)
    shares = _counts_in(known.keys >> REWARD_BITS, keys[seen] >> REWARD_BITS) / with_context[seen]
    rows = scan.rows[seen]
    evidence = evidence_above_one(
        shares / log.propensities[rows], at(log.records.groups, rows), at(log.records.weights, rows)
    )
    return is_alarming([evidence], _ODDS)


def _holds_the_same_counts(known: Fingerprint, scan: Scan) -> bool:
    """Among a few contexts: is the log far likelier as the policy's log plus some rows, than as a fresh one?"""
    if not scan.is_whole or scan.source.log.records.rest or len(known.keys) < known.log_rows:
        return False
    keys = np.sort(row_keys(scan))
    kinds, old = np.unique(known.keys, return_counts=True)
    new = _counts_in(keys, kinds)
    if (new < old).any():
        return False
    contexts = np.unique(kinds >> _CONTEXT_SHIFT, return_inverse=True)[1]
    old_totals, new_totals = np.bincount(contexts, old), np.bincount(contexts, new)
    by_kind = gammaln(new + 1) - gammaln(new - old + 1) - old * np.log(new / new_totals[contexts])
    by_context = gammaln(new_totals + 1) - gammaln(new_totals - old_totals + 1)
    return bool(by_kind.sum() - by_context.sum() > math.log(_ODDS))


def _shares_rows(known: Fingerprint, scan: Scan) -> bool:
    """Whether the log has one of the stored runs, or all the actions, rewards and contexts of the policy's log."""
    stored, rows = np.array(known.runs, np.uint64), scan.source.log.records.census.rows

    def tally(log: Log) -> tuple[int, int]:
        outcomes = outcome_hashes(log)
        return int(outcomes.sum()), _has_a_run(stored, log, outcomes, rows)

    total, runs = in_order(scan.source.log, tally)
    return bool(runs or (total % 2**64 == known.total and np.mean(_counts_in(known.keys, row_keys(scan)) > 0) > 0.99))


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
    old_counts, order = _counts_in(known.keys, keys), np.argsort(keys, kind="stable")

    # Every old row is there, in some order. Common kinds of row would be there by chance, so many must be just there.
    is_new = np.empty(len(log), bool)
    is_new[order] = positions - np.searchsorted(keys[order], keys[order]) >= old_counts[order]
    just_there = np.count_nonzero(old_counts == _counts_in(keys[order], keys))
    if len(log) - is_new.sum() == known.log_rows and just_there >= 0.1 * known.log_rows:
        yield is_new

    # A rolling window: some of the old rows, each unlike any other, in one block at either end.
    old = np.flatnonzero(old_counts)
    if len(old) and len(np.unique(known.keys >> _CONTEXT_SHIFT)) > 0.95 * known.log_rows:
        if len(old) > 0.99 * (old[-1] + 1):
            yield positions > old[-1]
        if len(old) > 0.99 * (len(log) - old[0]):
            yield positions < old[0]
