"""Judging a measured rate of error."""

from typing import Any

import numpy as np
from scipy.stats import binom

# A rate that is exactly at its limit is judged to be above it in one study of this many.
_ODDS = 1000


def verdicts(rates: Any, trials: Any, limit: float) -> Any:
    """For each rate, "passes" unless it is above the limit by more than its binomial margin."""
    return np.where(np.round(rates * trials) <= binom.isf(1 / _ODDS, trials, limit), "passes", "fails")
