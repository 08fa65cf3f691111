"""A log read through an encoding, which turns its rows into decisions."""

from collections.abc import Iterator
from dataclasses import dataclass

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log


@dataclass(frozen=True)
class EncodedLog:
    """A `DecisionSource`. Its actions are numbered in the order of `log.action_ids`."""

    log: Log
    encoding: Encoding

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        """The sorted `rows`, in batches small enough to leave room for `widest` numbers a row."""
        next_distributions = self.log.records.distributions(rows)
        widest = max(widest, len(self.log.action_ids))
        for positions, features in self.encoding.batches(self.log.context_columns.table, rows, widest):
            distribution = next_distributions(len(positions)) if with_distribution else None
            yield self._decisions(positions, features, distribution)

    def load(self, rows: Ints, with_distribution: bool = False) -> Decisions:
        """The sorted `rows`, all at once."""
        distribution = self.log.records.distributions(rows)(len(rows)) if with_distribution else None
        return self._decisions(rows, self.encoding.matrix(self.log.context_columns.table, rows), distribution)

    def _decisions(self, rows: Ints, features: Floats, distribution: Floats | None) -> Decisions:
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
        )
