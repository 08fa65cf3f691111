"""Twins: do rows with equal contexts have the same action more often than their propensities allow?

They do if rows were copied. Equal contexts alone are no fault.
"""

import math
import re
from collections.abc import Iterator
from typing import Literal

import numpy as np

from banditcert.certification.checks.alarms import at, evidence_above_one, is_alarming
from banditcert.certification.checks.scan import Scan
from banditcert.core.arrays import Ints, Mask
from banditcert.core.hashing import mix, reward_hashes
from banditcert.logs.columns import as_text, holds_vectors
from banditcert.logs.tables import column_key

_SMALL_SET = 20  # rows with one context. A larger set is a common context rather than copies of a row
_MOST_NAMING_COLUMNS = 4
_NAMING_COLUMN = re.compile(r"(.*[_.])?(id|uuid|guid|timestamp|time|ts|datetime|at)")


def twins(scan: Scan, rng: np.random.Generator) -> Literal["copies", "common contexts"] | None:
    """Return where equal contexts share their action too often, or None if they do not."""
    log = scan.source.log
    actions, propensities = log.records.actions[scan.rows], log.propensities[scan.rows]
    # Pairs are blind to the actions, since a file may be sorted by them. With times, the later row is bet on.
    order = rng.permutation(len(scan.rows))
    if log.records.times is not None:
        order = order[np.argsort(log.records.times[scan.rows][order], kind="stable")]

    def evidence(first: Ints, second: Ints) -> float:
        counts = at(log.records.weights, scan.rows[second])
        return evidence_above_one((actions[first] == actions[second]) / propensities[second], counts=counts)

    first, second, is_small = _pairs(scan.hashes, order)
    rare, common = [evidence(first[is_small], second[is_small])], evidence(first[~is_small], second[~is_small])
    for names in _row_names(scan):
        first, second, is_small = _pairs(mix(scan.hashes + names), order)
        rare.append(evidence(first[is_small], second[is_small]))
    if is_alarming([*rare, common]):
        return "copies" if max(rare) > common else "common contexts"
    return "copies" if scan.is_whole and _every_count_is_a_multiple(scan) else None


def _pairs(hashes: Ints, order: Ints) -> tuple[Ints, Ints, Mask]:
    """Pair off rows with equal hashes, in this order. The third array says whether a pair's hash is a rare one."""
    if np.diff(np.sort(hashes)).all():  # which is far quicker to find out
        order = order[:1]
    order = order[np.argsort(hashes[order], kind="stable")]
    starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0))
    sizes = np.diff(np.append(starts, len(order)))
    seconds = np.flatnonzero((np.arange(len(order)) - starts.repeat(sizes)) % 2)
    return order[seconds - 1], order[seconds], sizes.repeat(sizes)[seconds] <= _SMALL_SET


def _row_names(scan: Scan) -> Iterator[Ints]:
    """Hashes of each column that all but names its row, such as a request's id or time. It tells copies from twins."""
    from pandas.util import hash_array

    log = scan.source.log
    table, features = log.context_columns.table, {feature.name for feature in scan.source.encoding.features}
    roles = set(log.spec.columns) if log.records.table is table else set()
    names = [name for name in table.columns if _NAMING_COLUMN.fullmatch(column_key(name))]
    names = [name for name in names if name not in features | roles][:_MOST_NAMING_COLUMNS]
    hashes: dict[str, list[Ints]] = {name: [] for name in names}
    for batch in table.batches(names, scan.rows) if names else ():
        for name, column in batch.columns.items():
            if not holds_vectors(column):
                hashes[name].append(hash_array(as_text(column).to_numpy(zero_copy_only=False), categorize=False))
    columns = [np.concatenate(parts) for parts in hashes.values() if parts]
    if log.records.clock is not None:
        columns.append(hash_array(log.records.clock[scan.rows]))
    # A column with few values may be the id of something that the action chose.
    fewest = max(len(scan.rows) / _SMALL_SET, 3 * len(log.action_ids))
    return (column for column in columns if len(column) == len(scan.rows) and len(np.unique(column)) >= fewest)


def _every_count_is_a_multiple(scan: Scan) -> bool:
    """Among a few contexts twins show nothing, but copying every row leaves every count a multiple of the copies."""
    log = scan.source.log
    contexts = len(np.unique(scan.hashes))
    if contexts > len(log) / _SMALL_SET:
        return False
    kinds = mix(mix(scan.hashes + log.records.actions.astype(np.uint64)) + reward_hashes(log.rewards))
    counts = np.unique(kinds, return_counts=True)[1]
    copies = int(np.gcd.reduce(counts))
    # A design may fix each context's total. Each other count is a multiple with a chance of about 1/copies.
    is_beyond_chance = (len(counts) - contexts) * math.log(copies) > math.log(100_000)
    return is_beyond_chance and copies <= _SMALL_SET and len(set(counts)) > 2
