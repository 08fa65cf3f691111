"""The tests that the checks share.

If actions were drawn with the stated propensities p, and the contexts x were known beforehand, then for any f ≥ 0 that
was fixed in advance, f(x, a)/p at the logged action has a mean of at most Σ_a f(x, a). Betting against that gives a
test with a known rate of false alarms.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.schedule import enough_rows
from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix, column_spreads

# Each check raises a false alarm on at most one clean log in this many.
ODDS = 2000
_ROUNDING = 1e-4
_PLAIN_SCORE = 5  # standard errors, which no selection among columns gives by chance

_Number = TypeVar("_Number", bound=np.number[Any])


def evidence_above_one(ratios: Floats, users: Ints | None = None, counts: Floats | None = None) -> float:
    """The logarithm of the wealth after betting that the mean of these numbers, none negative, is above 1.

    A user's rows are one bet, since one action may have been drawn for them all. `counts` are sampling weights.
    """
    return Mixture().mixed(wealth_above_one(ratios, users, counts))


def wealth_above_one(
    ratios: Floats, users: Ints | None = None, counts: Floats | None = None, heaviest: float | None = None
) -> Floats:
    """The same for each constant stake. Those from the pieces of a log add up, given the `heaviest` of all its rows."""
    if counts is not None and len(counts):
        ratios = 1 + (ratios - 1) * (counts / (heaviest or counts.max()))
    outcomes = Outcomes(ratios)
    if users is not None and len(users):
        sizes = np.bincount(users)
        totals, sizes = np.bincount(users, ratios)[sizes > 0], sizes[sizes > 0]
        most = enough_rows(sizes, len(sizes))
        kept: Floats = np.minimum(most / sizes, 1)
        outcomes = Outcomes(totals * kept, 0, sizes * kept, most)
    return Mixture().log_wealth_by_stake(outcomes, outcomes.whole(), 1 + _ROUNDING)


def is_alarming(evidence: Sequence[float], odds: float = ODDS) -> bool:
    """Whether the average wealth of these bets has reached `odds`."""
    return len(evidence) > 0 and bool(np.logaddexp.reduce(evidence) >= math.log(odds * len(evidence)))


def at(values: NDArray[_Number] | None, rows: Ints) -> NDArray[_Number] | None:
    """The entries of some rows, in an array that a log may lack."""
    return None if values is None else values[rows]


def standard_score(terms: Floats, users: Ints | None = None) -> float:
    """How many standard errors the sum of these terms is above 0."""
    totals = terms if users is None else np.bincount(users, terms)
    return float(totals.sum() / math.sqrt(max(totals @ totals, terms @ terms, 1e-300)))


def correlations(features: Matrix, targets: Floats) -> Floats:
    """For each column of the features, its largest correlation with a target, in standard errors and without a sign."""
    if not len(targets):
        return np.zeros(features.shape[1])
    targets = (targets - targets.mean(0)) / (targets.std(0) + 1e-9)
    return np.abs(targets.T @ features).max(0) / np.maximum(column_spreads(features), 1e-3) / math.sqrt(len(targets))


def reward_predictors(features: Matrix, rewards: Floats, most: int = 3) -> Ints:
    """The columns that go most with the reward, among those that plainly do."""
    scores = correlations(features, rewards[:, None].astype(features.dtype))
    best = np.argsort(-scores, kind="stable")[:most]
    return best[scores[best] > _PLAIN_SCORE]
