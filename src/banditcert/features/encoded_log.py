"""A log read through an encoding, which turns its rows into decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import NO_CANDIDATE, Candidates, Decisions
from banditcert.core.matrices import Matrix
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log


@dataclass(frozen=True)
class EncodedLog:
    """A `DecisionSource`. Its actions are numbered in the order of `log.action_ids`."""

    log: Log
    encoding: Encoding

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        """The sorted `rows`, in batches small enough to leave room for `widest` numbers a row.

        With the logger's distribution, an action to which it gives no chance is no candidate.
        """
        records = self.log.records
        next_distributions = records.distributions(rows)
        table = self.log.context_columns.table
        for positions, features in self.encoding.batches(table, rows, max(widest, records.places)):
            distribution = next_distributions(len(positions)) if with_distribution else None
            decisions = self._decisions(positions, features, distribution)
            if has_candidates(self.log):
                listed = records.candidates(positions)
                listed = listed if distribution is None else np.where(distribution > 0, listed, NO_CANDIDATE)
                decisions = replace(decisions, candidates=Candidates(decisions.action_count, listed))
            yield decisions

    def load(self, rows: Ints, with_distribution: bool = False) -> Decisions:
        """The sorted `rows`, all at once, and without their lists of candidates."""
        distribution = self.log.records.distributions(rows)(len(rows)) if with_distribution else None
        return self._decisions(rows, self.encoding.matrix(self.log.context_columns.table, rows), distribution)

    def _decisions(self, rows: Ints, features: Matrix, distribution: Floats | None) -> Decisions:
        records = self.log.records
        return Decisions(
            rows=rows,
            features=features,
            candidates=Candidates(len(records.action_ids)),
            actions=records.actions[rows].astype(int),
            propensities=records.propensities[rows],
            rewards=self.log.unit_rewards(rows),
            distribution=distribution,
            users=None if records.groups is None else records.groups[rows],
            counts=None if records.weights is None else records.weights[rows],
        )


def has_candidates(log: Log) -> bool:
    """Whether the log says what could be chosen in each row: by items, by lists, or by the logger's zeros."""
    return log.catalogue is not None or log.records.has_zeros
