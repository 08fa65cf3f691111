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
from banditcert.certification.reuse import first_format
from banditcert.certification.reuse.hashes import (
    ACTION_BITS,
    REWARD_BITS,
    RUN_ROWS,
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


def new_rows(known: Fingerprint | FirstFingerprint, scan: Scan, rng: np.random.Generator) -> Mask:
    """For each row of the log, whether it is certainly new to the policy. `scan` must use the policy's encoding."""
    log = scan.source.log
    if isinstance(known, FirstFingerprint):
        return np.full(len(log), not first_format.overlaps(known, scan.source))
    outcomes = outcome_hashes(log)
    is_reused = (
        _repeats_actions(known, scan)
        or _holds_the_same_counts(known, scan)
        or _is_whole_copy(known, scan, outcomes)
        or _shares_a_run(known, log, outcomes)
    )
    if not is_reused:
        return np.ones(len(log), bool)
    for is_new in _explanations(known, scan, outcomes, rng):
        if not _repeats_actions(known, scan.within(is_new)):
            return is_new
    return np.zeros(len(log), bool)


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
    if not scan.is_whole or len(known.keys) < known.log_rows:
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


def _is_whole_copy(known: Fingerprint, scan: Scan, outcomes: Ints) -> bool:
    """Whether the log has the very actions and rewards of the policy's log, in any order, and its contexts."""
    if int(outcomes.sum()) != known.total:
        return False
    return bool(np.mean(_counts_in(known.keys, row_keys(scan)) > 0) > 0.99)


def _shares_a_run(known: Fingerprint, log: Log, outcomes: Ints) -> bool:
    """Whether the log has one of the stored runs, with actions too unlikely to have been drawn again."""
    stored = np.array(known.runs, np.uint64)
    for start, hashes in run_hashes(outcomes) if len(stored) else ():
        small = np.flatnonzero(hashes <= stored.max())
        for first in start + small[np.isin(hashes[small], stored)]:
            surprise = -np.log(log.propensities[first : first + RUN_ROWS]).sum()
            if surprise > math.log(_ODDS * len(stored) * len(log)):
                return True
    return False


def _explanations(known: Fingerprint, scan: Scan, outcomes: Ints, rng: np.random.Generator) -> Iterator[Mask]:
    """Each way in which the log can be told apart into old rows and new ones, as a mask of the new ones."""
    log, positions = scan.source.log, np.arange(len(outcomes))
    if known.last_time is not None and log.records.clock is not None:
        yield log.records.clock > known.last_time
    if int(outcomes[: known.log_rows].sum()) == known.total:
        yield positions >= known.log_rows
    if int(outcomes[-known.log_rows :].sum()) == known.total:
        yield positions < len(log) - known.log_rows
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
