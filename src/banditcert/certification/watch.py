"""What is noted of the certified rows besides the bets. No limit depends on it."""

from dataclasses import dataclass

import numpy as np

from banditcert.certification.checks.weight_check import WeightBets, WeightCheck
from banditcert.certification.excess import Excess
from banditcert.certification.targets import Played
from banditcert.certification.weights import Weights
from banditcert.core.arrays import Ints
from banditcert.core.sums import Sums
from banditcert.logs.log import Log


@dataclass
class Seen(Sums):
    """What a `Watch` has seen. It adds up over a log's pieces. `users` is None unless some repeat."""

    weights: Weights
    excess: Excess
    weight_bets: WeightBets
    users: int | None


class Watch:
    """A tally of the sorted `rows` of a log or of a piece. About `all_rows` are certified in all the pieces."""

    def __init__(self, log: Log, rows: Ints, all_rows: int) -> None:
        self._records, self._rows = log.records, rows
        self._weights, self._excess, self._check = Weights(all_rows, len(log.action_ids)), Excess(), WeightCheck(log)

    def add(self, batch: Played) -> None:
        self._weights.add(batch)
        self._check.add(batch)
        if self._records.excess is not None:
            self._excess.add(batch, self._records.excess[batch.decisions.rows])

    def seen(self) -> Seen:
        records = self._records
        self._weights.name_rows(records)
        users = None if records.groups is None else int(np.count_nonzero(np.bincount(records.groups[self._rows])))
        return Seen(self._weights, self._excess, self._check.bets(), users)
