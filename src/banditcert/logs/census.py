"""Counts and extremes over all of a log's rows. Those of its pieces add up to the whole log's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.sums import Span, Sums

if TYPE_CHECKING:
    from banditcert.logs.records import Records


@dataclass
class Census(Sums):
    """Rows count by their sampling weights, but in `rows` and `taken`.

    Attributes:
        rows: their number.
        source_rows: the number that they were added up from, or else the same.
        size: their total weight.
        users: the number of users, which is 0 unless some repeat.
        requests: the number of ranked lists, and `requests_size` their total weight.
        taken: for each action, its number of rows.
        by_action: (5, actions) the total over each action's rows of 1, the reward, the propensity, and its inverse
            and the square of that.
        cut_off: where rewards are capped, the number of those above the cap, their excess, and the size of them all.
        least: for each piece, its least propensity and the position of that row in the source.
    """

    rows: int
    source_rows: int
    size: float
    users: int
    requests: int
    requests_size: float
    rewarded: int
    taken: Ints
    by_action: Floats
    cut_off: Floats | None
    least: list[tuple[float, int]]
    rewards: Span
    propensities: Span
    weights: Span
    times: Span
    list_lengths: Span

    @classmethod
    def of(cls, records: "Records") -> Self:
        actions, propensities, rewards = records.actions.astype(np.intp), records.propensities, records.rewards
        weights, count, inverses = records.weights, len(records.action_ids), 1 / propensities

        def by_action(values: Floats) -> Floats:
            return np.bincount(actions, values if weights is None else weights * values, count).astype(float)

        taken, row = np.bincount(actions, minlength=count), int(propensities.argmin())
        sizes = taken if weights is None else np.bincount(actions, weights, count)
        # An end of a continuous action's range has no finite density.
        totals = [sizes, *map(by_action, (rewards, np.minimum(propensities, 1), inverses, inverses**2))]
        firsts = np.empty(0, int) if records.requests is None else np.unique(records.requests, return_index=True)[1]
        return cls(
            rows=len(actions),
            source_rows=records.source_size or len(actions),
            size=float(sizes.sum()),
            users=0 if records.groups is None else int(np.count_nonzero(np.bincount(records.groups))),
            requests=len(firsts),
            requests_size=len(firsts) if weights is None else float(weights[firsts].sum()),
            rewarded=int(np.count_nonzero(rewards != records.reward_range[records.spec.lower_is_better])),
            taken=taken,
            by_action=np.array(totals, float),
            cut_off=_cut_off(records),
            least=[(float(propensities[row]), int(records.in_source(row)))],
            rewards=Span.of(rewards),
            propensities=Span.of(propensities),
            weights=Span(1, 1) if weights is None else Span.of(weights),
            list_lengths=Span() if records.requests is None else Span.of(np.bincount(records.requests)),
            times=Span() if records.clock is None else Span.of(records.clock),
        )


def _cut_off(records: "Records") -> Floats | None:
    if (excess := records.excess) is None:
        return None
    weights = 1 if records.weights is None else records.weights
    return np.array([np.sum(each * weights) for each in (excess > 0, excess, np.abs(records.rewards + excess))], float)
