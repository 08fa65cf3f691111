"""Corollary C.5: how close exponential smoothing gets to the best Gaussian policy, under a uniform logger."""

import math
from bisect import bisect_left

from banditcert.core.checks import require

MOST_ROWS = 2**62


def suboptimality(rows: int, actions: int, squared_distance: float, alpha: float = 1, delta: float = 0.05) -> float:
    """How much less than the best policy with σ = 1, whose mean is at ‖μ* - m‖², the bound's minimiser can earn."""
    require(rows >= 1, "rows", rows, "at least 1")
    require(actions >= 1, "actions", actions, "at least 1")
    require(squared_distance >= 0, "squared_distance", squared_distance, "at least 0")
    require(0 <= alpha <= 1, "alpha", alpha, "from 0 to 1")
    require(0 < delta < 1, "delta", delta, "between 0 and 1")
    contexts = math.sqrt(squared_distance + 2 * math.log(4 * math.sqrt(rows) / delta))
    weights = squared_distance + 2 * math.log(4 / delta) + actions ** (2 * alpha - 1) + actions ** (2 * alpha)
    return (contexts + weights) / math.sqrt(rows) + 2 * (1 - actions ** (alpha - 1))


def rows_needed(gap: float, actions: int, squared_distance: float, alpha: float = 1, delta: float = 0.05) -> int:
    """The fewest rows at which `suboptimality` is at most `gap`."""
    floor = suboptimality(MOST_ROWS, actions, squared_distance, alpha, delta)
    require(gap > floor, "gap", gap, f"above {floor:.4g}, which no number of rows removes at this alpha")
    return bisect_left(
        range(MOST_ROWS), True, lo=1, key=lambda n: suboptimality(n, actions, squared_distance, alpha, delta) <= gap
    )
