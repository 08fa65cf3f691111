"""How many rows it takes to certify a gain."""

import math

from scipy.special import ndtri

POWER = 0.8
# A limit lies this many times as far from the estimate as the normal interval's: with aimed stakes, and constant ones.
_SLACK, _CONSTANT_SLACK = 1.05, 1.6
_RANGE_COST = 4  # a limit on the stakes adds about this many times the largest loss over the units
_MOST_UNITS = 1e15


def units_needed(gain: float, spread: float, largest_loss: float, delta: float, has_constant_stakes: bool) -> float:
    """The independent units at which a true `gain` a unit is certified with the chance POWER.

    `spread` is the standard deviation of a unit's outcome, and `largest_loss` the most that a stake of 1 can lose.
    """
    slack = _CONSTANT_SLACK if has_constant_stakes else _SLACK

    def gain_that_shows(units: float) -> float:
        error = spread / math.sqrt(units)
        return ndtri(POWER) * error + math.hypot(slack * ndtri(delta) * error, _RANGE_COST * largest_loss / units)

    low, high = 1.0, _MOST_UNITS
    while high > 1.001 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if gain_that_shows(middle) > gain else (low, middle)
    return high


def rounded_up(rows: float) -> int:
    """To two significant digits."""
    step = 10 ** max(math.floor(math.log10(rows)) - 1, 0)
    return math.ceil(rows / step) * step
