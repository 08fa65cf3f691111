"""The test that the checks share.

If actions were drawn with the stated propensities p, and the contexts x were known beforehand, then for any f ≥ 0 that
was fixed in advance, f(x, a)/p at the logged action has a mean of at most Σ_a f(x, a). Betting against that gives a
test with a known rate of false alarms.
"""

import math
from collections.abc import Sequence

import numpy as np

from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.schedule import enough_rows
from banditcert.core.arrays import Floats, Ints

# Each check raises a false alarm on at most one clean log in this many.
ODDS = 2000
_ROUNDING = 1e-4


def evidence_above_one(ratios: Floats, users: Ints | None = None) -> float:
    """The logarithm of the wealth after betting that the mean of these numbers, none negative, is above 1.

    A user's rows are one bet, since one action may have been drawn for them all.
    """
    if users is None or not len(users):
        return Mixture().log_wealth(Outcomes(ratios), 1 + _ROUNDING)
    sizes = np.bincount(users)
    totals, sizes = np.bincount(users, ratios)[sizes > 0], sizes[sizes > 0]
    most = enough_rows(sizes, len(sizes))
    kept: Floats = np.minimum(most / sizes, 1)
    return Mixture().log_wealth(Outcomes(totals * kept, 0, sizes * kept, most), 1 + _ROUNDING)


def is_alarming(evidence: Sequence[float], odds: float = ODDS) -> bool:
    """Whether the average wealth of these bets has reached `odds`."""
    return len(evidence) > 0 and bool(np.logaddexp.reduce(evidence) >= math.log(odds * len(evidence)))
