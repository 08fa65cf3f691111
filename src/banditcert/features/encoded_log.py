"""A log read through an encoding, which turns its rows into decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import Matrix
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log
from banditcert.logs.offers import NO_CANDIDATE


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
            decisions = self._decisions(
                positions, features, next_distributions(len(positions)) if with_distribution else None
            )
            if records.catalogue is not None or records.has_zeros:
                decisions = _among(decisions, records.candidates(positions))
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
            action_count=len(records.action_ids),
            actions=records.actions[rows].astype(int),
            propensities=records.propensities[rows],
            rewards=self.log.unit_rewards(rows),
            distribution=distribution,
            users=None if records.groups is None else records.groups[rows],
            counts=None if records.counts is None else records.counts[rows],
        )


def _among(decisions: Decisions, candidates: Ints) -> Decisions:
    places = (candidates == decisions.actions[:, None]).argmax(1)
    if decisions.distribution is not None:
        candidates = np.where(decisions.distribution > 0, candidates, NO_CANDIDATE)
    return replace(decisions, actions=places, action_count=candidates.shape[1], candidates=candidates)
