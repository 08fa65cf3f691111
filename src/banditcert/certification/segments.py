"""Limits within parts of a log, such as the rows that each of a policy's rules covers."""

from collections.abc import Sequence

import numpy as np

from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.claims import BETTER, VALUE, VALUE_AT_MOST, WORSE, Claim
from banditcert.certification.drift import Drift
from banditcert.core.arrays import Ints, Mask
from banditcert.models.rules import leaves
from banditcert.models.sparse import as_rules


class Bracket:
    """The two limits on the policy's value, or on its gain, in some of a log's rows."""

    def __init__(self, rows: Mask | None, of_gain: bool, drift: Drift | None) -> None:
        def with_periods(claim: Claim) -> list[Claim]:
            return [each.within(rows) for each in (claim, *(drift.claims.get(claim, ()) if drift else ()))]

        self._lower, self._upper = map(with_periods, (BETTER, WORSE) if of_gain else (VALUE, VALUE_AT_MOST))

    @property
    def claims(self) -> list[Claim]:
        return self._lower + self._upper

    def figures(self, bets: Bets, delta: float) -> tuple[float, float, float]:
        """An estimate, and the lower and the upper limit."""
        lowest = min(bets.limit(claim, delta) for claim in self._lower)
        lower, upper = sorted((lowest, max(bets.limit(claim, delta) for claim in self._upper)))
        outcomes = bets.outcomes(self._lower[0])[1]
        estimate = self._lower[0].limit(outcomes.mean) if len(outcomes) else (lower + upper) / 2
        return min(max(estimate, lower), upper), lower, upper


def claims_of(brackets: Sequence[Bracket]) -> list[Claim]:
    return [claim for bracket in brackets for claim in bracket.claims]


def rows_of_rules(comparison: Comparison, rows: Ints, log_rows: int) -> list[Mask]:
    """If the policy is a few rules, the rows that each covers among the sorted `rows`."""
    player = comparison.policy.player
    if player is None or (found := as_rules(player.scorer)) is None:
        return []
    rules, narrowed = found
    numbers, count = np.full(log_rows, -1, np.int8), 0
    for batch in comparison.source.batches(rows, player.scorer.widest):
        for count, (_, reaches) in enumerate(leaves(rules.tree, rules.columns.table(narrowed(batch.features))), 1):
            numbers[batch.rows[reaches]] = count
    return [numbers == number + 1 for number in range(count)]
