"""How α and β trade bias for variance: Propositions B.1 and B.2 and section B.3 of Aouali et al. (2023).

Here `target` and `logging` are whole distributions, (contexts, K), over equally likely contexts. E is over those
contexts and a ~ target. Rewards lie in [0, 1], and `rows` is the size of the log. An action that the logger never
plays adds all of its mass to the bias, and nothing to the variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats

_EXPONENTS = np.linspace(0, 1, 101)


class ErrorLimits(NamedTuple):
    bias: float
    variance: float

    @property
    def squared_error(self) -> float:
        return self.bias**2 + self.variance


def alpha_limits(target: Floats, logging: Floats, alpha: float, rows: int) -> ErrorLimits:
    """IPS-α has |bias| ≤ E[1 - π0^(1-α)] and variance ≤ E[π/π0^(2α-1)]/n."""
    return _limits(target, logging, rows, lambda pi, pi0: pi / pi0**alpha)


def beta_limits(target: Floats, logging: Floats, beta: float, rows: int) -> ErrorLimits:
    """IPS-β has |bias| ≤ E|w^(β-1) - 1| and variance ≤ E[w^(2β-1)]/n."""
    return _limits(target, logging, rows, lambda pi, pi0: (pi / pi0) ** beta)


def choose_alpha(target: Floats, logging: Floats, rows: int) -> float:
    """The α in [0, 1], to two decimals, with the smallest limit on bias² + variance."""
    return float(min(_EXPONENTS, key=lambda alpha: alpha_limits(target, logging, alpha, rows).squared_error))


def choose_beta(target: Floats, logging: Floats, rows: int) -> float:
    """The β in [0, 1], to two decimals, with the smallest limit on bias² + variance."""
    return float(min(_EXPONENTS, key=lambda beta: beta_limits(target, logging, beta, rows).squared_error))


def _limits(target: Floats, logging: Floats, rows: int, weigh: Callable[[Floats, Floats], Floats]) -> ErrorLimits:
    """Both propositions in one form: for any weight v, |bias| ≤ Σ|π0·v - π| and variance ≤ Σ π0·v²/n."""
    target, logging = np.broadcast_arrays(np.atleast_2d(target), np.atleast_2d(logging))
    shared = (target > 0) & (logging > 0)
    pi, pi0 = target[shared], logging[shared]
    weights = weigh(pi, pi0)
    bias = np.abs(pi0 * weights - pi).sum() + target[~shared].sum()
    return ErrorLimits(float(bias / len(target)), float(pi0 @ weights**2 / len(target) / rows))
