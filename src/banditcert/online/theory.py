"""The rates and the regret bound of exponential weights with features, for losses in [-1, 1].

With n rounds, m features, leverage g and features that miss each loss by at most ε, any η g ≤ γ ≤ 1 gives

    regret ≤ 2γn + ln N/η + (e - 2)ηmn + εn(2 + √(g/γ)).
"""

import math
from typing import NamedTuple

from banditcert.core.checks import number_above, whole_number
from banditcert.online.loss_range import LossRange


class Rates(NamedTuple):
    learning: float  # η
    exploration: float  # γ


def regret_bound(
    horizon: int,
    n_actions: int,
    rank: int,
    *,
    error: float = 0.0,
    leverage: float | None = None,
    loss_range: tuple[float, float] = (-1.0, 1.0),
) -> float:
    """Compute the regret that a bandit with features can guarantee, without building one. It is for planning.

    The guarantee is on the expected regret with theory parameters, against losses that ignore the learner's draws.
    It is for prompt feedback: each loss must arrive before the next draw.

    Args:
        horizon: the number of rounds.
        n_actions: the number of actions.
        rank: the number of features.
        error: the most by which the features miss a loss, in the units of the losses.
        leverage: that of the exploration. The default is `rank`, the least possible. John's comes within 5% of it.
        loss_range: the lowest and highest loss that can occur.

    Returns:
        The bound, in the units of the losses. If the horizon is too short for theory parameters, it is the trivial
        bound: the horizon times the width of the range.

    Raises:
        InputError: an argument is out of range.

    Example:
        >>> round(regret_bound(horizon=100_000, n_actions=1000, rank=10))
        8667
    """
    horizon, rank = whole_number(horizon, "horizon"), whole_number(rank, "rank")
    log_size = math.log(max(2, whole_number(n_actions, "n_actions")))
    leverage = rank if leverage is None else number_above(leverage, "leverage", rank * (1 - 1e-9))
    radius = LossRange.of(loss_range).radius
    error = 0.0 if error == 0 else number_above(error, "error")
    return radius * unit_bound(horizon, log_size, rank, leverage, error / radius)


def unit_bound(horizon: int, log_size: float, rank: int, leverage: float, error: float) -> float:
    eta, gamma = theory_rates(horizon, log_size, rank, leverage)
    if gamma > 1:
        return 2.0 * horizon
    bias = error * (2 + math.sqrt(leverage / gamma))
    return log_size / eta + horizon * (2 * gamma + (math.e - 2) * eta * rank + bias)


def theory_rates(horizon: int, log_size: float, rank: int, leverage: float) -> Rates:
    """The rates that minimise the bound where ε = 0."""
    eta = math.sqrt(log_size / (horizon * (2 * leverage + (math.e - 2) * rank)))
    return Rates(eta, eta * leverage)
