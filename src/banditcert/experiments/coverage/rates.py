"""Judging a measured rate of error, and the textbook limit that the controls use."""

from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import binom

from banditcert.core.arrays import Floats

# A rate that is exactly at its limit is judged to be above it in one study of this many.
_ODDS = 1000


def verdicts(rates: Any, trials: Any, limit: float) -> Any:
    """For each rate, "passes" unless it is above the limit by more than its binomial margin."""
    return np.where(np.round(rates * trials) <= binom.isf(1 / _ODDS, trials, limit), "passes", "fails")


def normal_limit(outcomes: Floats, delta: float) -> float:
    """A lower limit on the mean that is true only for very many independent outcomes."""
    return float(outcomes.mean() + ndtri(delta) * outcomes.std() / np.sqrt(len(outcomes)))
