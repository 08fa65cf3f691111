"""Going on from a large log's sample to the rest of it.

The sample has fixed all that a bet depends on: the reward model, each claim's depth and knots, and the limit on a
user's rows. So each piece can be tallied by itself, on any machine, and the tallies add up. A seeded hash of each unit
says which batch of bets it is in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from banditcert.certification.claims import Claim, Finder
from banditcert.certification.comparison import Comparison
from banditcert.certification.evidence import Evidence, Settled
from banditcert.certification.ledger import Ledger
from banditcert.certification.reward_model import RewardModel
from banditcert.certification.schedule import Schedule
from banditcert.certification.watch import Watch
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.sampling import first_times
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.large.rest import Rest
from banditcert.logs.log import Log
from banditcert.logs.pieces.base import Tallied
from banditcert.logs.pieces.keyed import levels

Watcher: TypeAlias = Callable[[Log, Ints], Watch]


class Remainder(NamedTuple):
    """The rows that certify among those outside a large log's sample.

    Attributes:
        finders: each tells which rows of a piece may.
        since: no unit may have started before this time.
    """

    rest: Rest
    finders: tuple[Finder, ...]
    since: float
    seed: int

    @classmethod
    def of(cls, sample: Log, rows: Ints, finders: Sequence[Finder], seed: int) -> Self | None:
        """The rest's rows that are like the sample's sorted `rows`. If time matters, these start as late."""
        records = sample.records
        if records.rest is None:
            return None
        since = -np.inf if records.times is None or len(rows) == len(sample) else records.times[rows].min()
        return cls(records.rest, (records.rest.is_unseen, *finders), float(since), seed)

    def total(self, comparison: Comparison, tally: Callable[[Comparison, Log, Ints], Tallied]) -> Tallied | None:
        """The sum of a tally of the comparison in each piece, given that piece's log and its rows that certify."""
        assert isinstance(comparison.source, EncodedLog)
        encoding, table = comparison.source.encoding, comparison.source.log.context_columns.table
        targets = [target for target in (comparison.policy, comparison.baseline) if target is not None]
        remakers, finders, since = [target.remaker() for target in targets], self.finders, self.since
        support, hidden_bias = comparison.support, comparison.hidden_bias

        def of_piece(log: Log) -> Tallied | None:
            is_kept = np.all([find(log) for find in finders], 0)
            if since > -np.inf:
                is_kept &= _starts(log, is_kept) >= since
            if not is_kept.any():
                return None
            source = EncodedLog(log, encoding)
            policy, baseline, *_ = *(remake(source) for remake in remakers), None
            assert policy is not None
            return tally(Comparison(source, support, policy, baseline, hidden_bias), log, np.flatnonzero(is_kept))

        columns = [*encoding.columns(table), *comparison.source.log.pair_columns.columns(table)]
        columns += [name for target in targets for name in target.columns(table)]
        return self.rest.total(of_piece, columns, all(target.is_portable for target in targets))


@dataclass(frozen=True)
class Stakes:
    """All that the sample has fixed.

    Attributes:
        claims: without their rows, which each piece finds for itself.
        settled: for each claim, its settings under each of the `models`.
        schedule: that of the sample, without its rows.
        tuned_until: units that start before this time are not bet on, since later ones have chosen the settings.
        batch_by_level: the batch for each of many equal steps of a unit's hash.
        look_times: or else, the times at which batches end.
    """

    claims: list[Claim]
    settled: list[list[Settled]]
    models: list[RewardModel]
    schedule: Schedule
    tuned_until: float
    batch_by_level: Ints
    look_times: Floats | None
    seed: int
    watcher: Watcher | None

    def tally(self, comparison: Comparison, log: Log, rows: Ints) -> tuple[Any, ...]:
        """Of one piece: each claim's counts under each model, the estimates, and what the watch has seen."""
        records = log.records
        times = records.clock if self.schedule.anytime else records.times
        schedule, members = self.schedule.for_piece(records, rows, times, self.tuned_until)
        watches = [self.watcher(log, rows)] if self.watcher else []
        ledger, find = Ledger(comparison, rows, schedule, watches), cache(lambda finder: finder(log))
        ledger.models = self.models
        for claim, settled in zip(self.claims, self.settled, strict=True):
            own = replace(claim, rows=np.all(list(map(find, claim.finders)), 0) if claim.finders else None)
            ledger.evidence[own] = [Evidence(own, schedule, each.depth, cap=each.cap) for each in settled]
        comparison.gather(rows, [ledger])

        if self.look_times is not None and schedule.starts is not None:
            batch_of: Ints = np.searchsorted(self.look_times, schedule.starts)
        else:
            steps = levels(records.unit_keys[members], "order", self.seed) * len(self.batch_by_level)
            batch_of = self.batch_by_level[steps.astype(np.intp)]
        counts = tuple(
            tuple(evidence.counts(each.knots, batch_of) for evidence, each in zip(tried, settled, strict=True))
            for tried, settled in zip(ledger.evidence.values(), self.settled, strict=True)
        )
        return counts, ledger.estimates, watches[0].seen() if watches else None


def _starts(log: Log, is_kept: Mask) -> Floats:
    """For each row, the time of its unit's first among those that are kept."""
    clock, groups = log.records.clock, log.records.groups
    assert clock is not None
    return clock if groups is None else first_times(groups, np.where(is_kept, clock, np.inf))[groups]
