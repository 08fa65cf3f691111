"""Whether a log's contexts have their actions and rewards too much as they had them in a policy's log."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from banditcert.certification.checks.alarms import at, wealth_above_one
from banditcert.certification.checks.scan import MOST_ROWS, Scan
from banditcert.certification.claims import Part
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.reuse.hashes import CONTEXT_SHIFT, REWARD_BITS, keys_of_piece, row_keys
from banditcert.core.arrays import Floats, Ints
from banditcert.logs.large.rest import over_pieces
from banditcert.logs.log import Log

_CROWDED = 100  # rows for each kind of row


@dataclass(frozen=True)
class Kinds:
    """The sorted, distinct `keys` of a log's rows, and how many rows have each."""

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, keys: Ints) -> Self:
        return cls(*np.unique(keys, return_counts=True))

    @classmethod
    def in_whole(cls, scan: Scan) -> "Kinds":
        """Over every row, even of a large log. Among few contexts, a sample's counts would be lost in the noise."""
        if _has_every_row(scan):
            return cls.of(row_keys(scan))
        log, encoding = scan.source.log, scan.source.encoding
        columns = encoding.columns(log.context_columns.table)
        return over_pieces(log, lambda piece: cls.of(keys_of_piece(piece, encoding)), columns)

    def __add__(self, other: "Kinds") -> "Kinds":
        """Only the smallest keys are kept, and so all those of some contexts."""
        keys, counts = np.append(self.keys, other.keys), np.append(self.counts, other.counts)
        order = np.argsort(keys, kind="stable")
        kept, starts = np.unique(keys[order], return_index=True)
        return Kinds(kept[:MOST_ROWS].copy(), np.add.reduceat(counts[order], starts)[:MOST_ROWS].copy())

    def rows_with(self, keys: Ints, ignored_bits: int = 0) -> Ints:
        """How many rows have each of these keys, but for its last bits."""
        known, wanted = self.keys >> ignored_bits, keys >> ignored_bits
        order, totals = np.argsort(wanted), np.append(0, self.counts.cumsum())  # sorted searches are far quicker
        first, last = (np.searchsorted(known, wanted[order], side) for side in ("left", "right"))
        rows = np.empty(len(keys), np.int64)
        rows[order] = totals[last] - totals[first]
        return rows

    def shares(self, keys: Ints) -> tuple[Ints, Floats]:
        """The positions of the rows whose contexts are known, and the share that each one's action had there."""
        with_context = self.rows_with(keys, CONTEXT_SHIFT)
        seen = np.flatnonzero(with_context)
        return seen, self.rows_with(keys[seen], REWARD_BITS) / with_context[seen]


def evidence_of_nesting(old: Kinds, scan: Scan) -> float:
    """How much likelier the counts are if one log is the other plus some rows, as a logarithm.

    It serves among few contexts, where the bet's gain on a row is less than a rounded propensity may be off by.
    """
    if not (_has_every_row(scan) or old.counts.mean() > _CROWDED):
        return -np.inf
    new = Kinds.in_whole(scan)
    return max(_evidence_of_holding(new, old), _evidence_of_holding(old, new))


def _evidence_of_holding(larger: Kinds, smaller: Kinds) -> float:
    few, many = smaller.counts, larger.rows_with(smaller.keys)
    if (many < few).any():
        return -np.inf
    contexts = np.unique(smaller.keys >> CONTEXT_SHIFT, return_inverse=True)[1]
    few_totals, many_totals = np.bincount(contexts, few), np.bincount(contexts, many)
    by_kind = gammaln(many + 1) - gammaln(many - few + 1) - few * np.log(many / many_totals[contexts])
    by_context = gammaln(many_totals + 1) - gammaln(many_totals - few_totals + 1)
    return float(by_kind.sum() - by_context.sum())


def _has_every_row(scan: Scan) -> bool:
    return scan.is_whole and scan.source.log.records.rest is None


def evidence_of_repeats(old: Kinds, scan: Scan, part: Part | None = None) -> float:
    """The log of the wealth from betting that a context gets its old actions. Fresh draws leave that bet fair."""
    own, encoding = scan if part is None else scan.within(part.rows), scan.source.encoding
    log, (seen, shares) = scan.source.log, old.shares(row_keys(own))
    by_chance = len(own.rows) * len(old.keys) / 2 ** (64 - CONTEXT_SHIFT)
    # If a large log's sample has none of the old contexts, the rest has too few to be worth a pass.
    if log.records.rest is None or len(seen) <= 2 * by_chance:
        return Mixture().mixed(_wealth(log, own.rows[seen], shares))
    find = None if part is None else part.find

    def wealth_in(piece: Log) -> Floats:
        rows = np.arange(len(piece)) if find is None else np.flatnonzero(find(piece))
        seen, shares = old.shares(keys_of_piece(piece, encoding)[rows])
        return _wealth(piece, rows[seen], shares)

    return Mixture().mixed(over_pieces(log, wealth_in, encoding.columns(log.context_columns.table)))


def _wealth(log: Log, rows: Ints, shares: Floats) -> Floats:
    records = log.records
    users, counts = at(records.groups, rows), at(records.weights, rows)
    return wealth_above_one(shares / log.propensities[rows], users, counts, records.heaviest)
