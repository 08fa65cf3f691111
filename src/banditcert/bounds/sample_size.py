"""Corollary C.5: how close exponential smoothing gets to the best Gaussian policy, under a uniform logger."""

import math
from bisect import bisect_left

from banditcert.core.checks import require

MOST_ROWS = 2**62


def suboptimality(rows: int, actions: int, squared_distance: float, alpha: float = 1, delta: float = 0.05) -> float:
    """Bound how much less reward exponential smoothing earns than the best Gaussian policy with σ = 1 (Corollary C.5).

    It assumes a uniform logger, and that training finds the minimum of the bound.

    Args:
        rows: the size of the log.
        actions: the number of actions.
        squared_distance: ‖μ* - m‖², from the prior's mean m to the best policy's mean μ*.
        alpha: the smoothing exponent α, in [0, 1].
        delta: the chance that the result is wrong.

    Returns:
        The largest possible gap, for rewards in [0, 1]. A result above 1 says nothing.

    Raises:
        InputError: an argument is out of range.

    Example:
        >>> round(suboptimality(rows=1_000_000, actions=10, squared_distance=50), 3)
        0.177
    """
    require(rows >= 1, "rows", rows, "at least 1")
    require(actions >= 1, "actions", actions, "at least 1")
    require(squared_distance >= 0, "squared_distance", squared_distance, "at least 0")
    require(0 <= alpha <= 1, "alpha", alpha, "from 0 to 1")
    require(0 < delta < 1, "delta", delta, "between 0 and 1")
    contexts = math.sqrt(squared_distance + 2 * math.log(4 * math.sqrt(rows) / delta))
    weights = squared_distance + 2 * math.log(4 / delta) + actions ** (2 * alpha - 1) + actions ** (2 * alpha)
    return (contexts + weights) / math.sqrt(rows) + 2 * (1 - actions ** (alpha - 1))


def rows_needed(gap: float, actions: int, squared_distance: float, alpha: float = 1, delta: float = 0.05) -> int:
    """Find the smallest log at which `suboptimality` is at most a given gap.

    Args:
        gap: the loss of reward that is acceptable, for rewards in [0, 1].
        actions, squared_distance, alpha, delta: as for `suboptimality`.

    Returns:
        The number of rows.

    Raises:
        InputError: an argument is out of range, or α < 1 leaves a bias above the gap however large the log is.

    Example:
        >>> rows = rows_needed(gap=0.1, actions=10, squared_distance=50)
        >>> suboptimality(rows, 10, 50) <= 0.1 < suboptimality(rows - 1, 10, 50)
        True
    """
    floor = suboptimality(MOST_ROWS, actions, squared_distance, alpha, delta)
    require(gap > floor, "gap", gap, f"above {floor:.4g}, which no number of rows removes at this alpha")
    return bisect_left(
        range(MOST_ROWS), True, lo=1, key=lambda n: suboptimality(n, actions, squared_distance, alpha, delta) <= gap
    )
