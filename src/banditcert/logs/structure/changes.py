"""Whether the logger changed while it made the log."""

import math
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.sampling import representative, thinned
from banditcert.logs.records import Records

_FALSE_ALARM_RATE = 1 / 2000
_MOST_ROWS, _MOST_KINDS, _FEWEST_IN_A_CELL = 1_000_000, 8, 10
_PERIODS = (2, 5, 20)  # few show a slow change best, and many a short one


def has_changed(records: Records, clock: Floats) -> bool:
    """Whether the actions or their propensities go with the time, by more than chance explains."""
    rng = np.random.default_rng(0)
    rows = thinned(separate_draws(records, rng), _MOST_ROWS, rng)
    kinds = _kinds_of_actions(records.actions[rows], len(records.action_ids))[records.actions[rows]]
    tried = [kinds]
    if records.support.shares is None:
        chances = records.propensities[rows] * (1 if records.lists is None else records.lists.sizes[rows])
        levels = bins(chances.round(6), _MOST_KINDS)
        tried += [levels, np.minimum(kinds, 1) * 2 * _MOST_KINDS + levels]
    periods = [bins(clock[rows], count) for count in _PERIODS]
    least = min(chance_if_independent(each, period) for each in tried for period in periods)
    return least * len(tried) * len(periods) < _FALSE_ALARM_RATE


def changed_split_fault(records: Records) -> str:
    stated = "the declared shares" if records.support.source == "shares" else "their constant propensities"
    return (
        f"The actions' shares of the rows change with {records.spec.time!r}, which {stated} do not allow. The split "
        "seems to have been changed during the test. Give each row the propensity of its own time, or keep one steady "
        "period with --since and --until."
    )


class Cells(NamedTuple):
    """A large test's arms and periods, as its sample suggests them. All its rows can show a far smaller change."""

    kinds: Ints
    edges: Floats

    @classmethod
    def of(cls, sample: Records) -> "Cells | None":
        has_order = order_may_tell_time(sample) and sample.groups is None
        if sample.support.shares is None or (sample.clock is None and not has_order):
            return None
        edges = np.quantile(_times(sample), np.arange(1, _PERIODS[-1]) / _PERIODS[-1], method="lower")
        return cls(_kinds_of_actions(sample.actions, len(sample.action_ids)), edges)

    def counts(self, piece: Records) -> Ints:
        """(kinds, periods). Those of a log's pieces add up."""
        rows = separate_draws(piece, np.random.default_rng(0))
        periods = np.searchsorted(self.edges, _times(piece)[rows])
        return _cross_counts(self.kinds[piece.actions[rows]], periods, (_MOST_KINDS, _PERIODS[-1]))


def order_may_tell_time(records: Records) -> bool:
    return records.clock is None and records.has_fixed_order and "time" not in records.spec.stated


def _times(records: Records) -> Floats:
    return records.row_numbers.astype(float) if records.clock is None else records.clock


def split_has_changed(counts: Ints) -> bool:
    least = min(_chance_of_counts(counts.reshape(len(counts), periods, -1).sum(2)) for periods in _PERIODS)
    return least * len(_PERIODS) < _FALSE_ALARM_RATE


def separate_draws(records: Records, rng: np.random.Generator) -> Ints:
    rows: Ints = np.arange(len(records.actions))
    if records.groups is not None and records.support.shares is not None:
        rows = np.unique(records.groups, return_index=True)[1]  # one draw may have covered all of a user's rows
    return representative(rows, records.weights, rng, records.heaviest)


def _kinds_of_actions(actions: Ints, count: int) -> Ints:
    """For each action, its place by frequency. The rarer ones share the last."""
    return np.minimum(np.argsort(np.argsort(-np.bincount(actions, minlength=count), kind="stable")), _MOST_KINDS - 1)


def actions_by_kind(records: Records, kinds: Ints) -> list[Ints]:
    """For each kind of row, its counts of the actions. There are none unless they should have the same shares."""
    if records.support.shares is None or (records.groups is not None and records.per == "decision"):
        return []
    rows = representative(np.arange(len(kinds)), records.weights, np.random.default_rng(0), records.heaviest)
    shape = int(kinds.max()) + 1, len(records.action_ids)
    return list(_cross_counts(kinds[rows], records.actions[rows], shape))


def shares_differ(by_kind: list[Ints]) -> bool:
    """Whether they do in these counts of the actions, beyond chance."""
    return bool(by_kind) and _chance_of_counts(np.column_stack(by_kind)) < _FALSE_ALARM_RATE / 10


def bins(values: Floats, count: int) -> Ints:
    """About `count` bins of equal size, in which equal values stay together. A common value gets a bin of its own."""
    edges = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
    if len(edges) == count - 1 and not np.isin(edges, [values.min(), values.max()]).any():
        return np.searchsorted(edges, values)
    return np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")


def chance_if_independent(kinds: Ints, periods: Ints) -> float:
    return _chance_of_counts(_cross_counts(kinds, periods, (int(kinds.max()) + 1, int(periods.max()) + 1)))


def _cross_counts(firsts: Ints, seconds: Ints, shape: tuple[int, int]) -> Ints:
    """A table of how many rows have each pair of values."""
    return np.bincount(np.ravel_multi_index((firsts, seconds), shape), minlength=math.prod(shape)).reshape(shape)


def _chance_of_counts(counts: Ints) -> float:
    """The p-value of the chi-squared test, without the kinds and periods that are too rare for it."""
    from scipy.special import chdtrc

    width = counts.shape[1]
    counts = counts[:, counts.sum(0) >= max(counts.sum() / (4 * width), 1)]
    counts = counts[counts.sum(1) * float(counts.sum(0).min()) >= _FEWEST_IN_A_CELL * counts.sum()]
    counts = counts[:, counts.sum(0) > 0]
    if min(counts.shape) < 2:
        return 1.0
    expected = np.outer(counts.sum(1), counts.sum(0) / counts.sum())
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()))
