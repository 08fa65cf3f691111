"""Held-out limits on a mean, by betting (after Waudby-Smith, Wu, Ramdas, Karampatziakis and Mineiro, 2022).

For outcomes z ≥ 0, a gambler who stakes the share λ against "the mean is m" ends with the wealth
Π (1 + λ(z/m - 1)). At the true mean its expectation is 1, so it reaches 1/δ with probability at most δ.
The outcomes need no upper bound.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from banditcert.core.arrays import Floats

STAKES = np.geomspace(1e-4, 0.95, 16)
_KNOTS = np.append(0, np.exp2(np.arange(-40, 40, 1 / 256)))


class Outcomes:
    """Any number of outcomes z ≥ 0, held in constant memory.

    Each is shared between the two knots around it so as to keep its mean. Log-wealth is concave and increasing
    in z, so this can only lower the limit, which it does by less than a millionth of the mean.
    """

    def __init__(self) -> None:
        self._counts = np.zeros(len(_KNOTS))

    def add(self, outcomes: Floats) -> "Outcomes":
        if not np.all(outcomes >= 0):
            raise ValueError("Betting needs outcomes that are at least 0.")
        capped = np.minimum(outcomes, _KNOTS[-1])
        above = np.searchsorted(_KNOTS, capped).clip(min=1)
        share_below = (_KNOTS[above] - capped) / (_KNOTS[above] - _KNOTS[above - 1])
        self._counts += np.bincount(above - 1, share_below, len(_KNOTS))
        self._counts += np.bincount(above, 1 - share_below, len(_KNOTS))
        return self

    def lower_limit(self, delta: float) -> float:
        """The mean m at which the wealth, averaged over STAKES, equals 1/δ."""
        occupied = self._counts > 0
        knots, counts = _KNOTS[occupied], self._counts[occupied]

        def surplus(log_mean: float) -> float:
            log_wealth = np.log1p(STAKES[:, None] * (knots / np.exp(log_mean) - 1)) @ counts
            return float(logsumexp(log_wealth) + np.log(delta / len(STAKES)))

        smallest = np.log(_KNOTS[1])
        if surplus(smallest) <= 0:
            return 0.0
        return float(np.exp(brentq(surplus, smallest, np.log(knots[-1]), xtol=1e-12)))


def lower_limit(outcomes: Floats, delta: float) -> float:
    """A number that exceeds the mean of the outcomes' distribution with probability at most δ."""
    return Outcomes().add(outcomes).lower_limit(delta)
