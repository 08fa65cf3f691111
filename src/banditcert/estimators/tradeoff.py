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
    """Upper limits on an estimator's error, as `alpha_limits` and `beta_limits` return them.

    Attributes:
        bias: the limit on the absolute value of its bias.
        variance: the limit on its variance.
    """

    bias: float
    variance: float

    @property
    def squared_error(self) -> float:
        """The limit on its mean squared error: bias² + variance."""
        return self.bias**2 + self.variance


def alpha_limits(target: Floats, logging: Floats, alpha: float, rows: int) -> ErrorLimits:
    """Bound the error of `ips_alpha`: |bias| ≤ E[1 - π0^(1-α)] and variance ≤ E[π/π0^(2α-1)]/n (Proposition B.1).

    E is over the contexts, which are equally likely, and the target's actions. Rewards must lie in [0, 1].

    Args:
        target: (contexts, K) the judged policy's probability π of every action, or (K,) if it is the same everywhere.
        logging: the same for the logger, π0.
        alpha: α in [0, 1].
        rows: n, the size of the log.

    Returns:
        The two limits.

    Example:
        >>> alpha_limits(np.array([1.0, 0.0]), np.array([0.25, 0.75]), alpha=0.5, rows=100)
        ErrorLimits(bias=0.5, variance=0.01)
    """
    return _limits(target, logging, rows, lambda pi, pi0: pi / pi0**alpha)


def beta_limits(target: Floats, logging: Floats, beta: float, rows: int) -> ErrorLimits:
    """Bound the error of `ips_beta`: |bias| ≤ E|w^(β-1) - 1| and variance ≤ E[w^(2β-1)]/n (Proposition B.2).

    Args:
        target, logging: the two policies' whole distributions, as for `alpha_limits`.
        beta: β in [0, 1].
        rows: n, the size of the log.

    Returns:
        The two limits.
    """
    return _limits(target, logging, rows, lambda pi, pi0: (pi / pi0) ** beta)


def choose_alpha(target: Floats, logging: Floats, rows: int) -> float:
    """Choose the exponent of `ips_alpha` that has the smallest limit on bias² + variance.

    Args:
        target, logging: the two policies' whole distributions, as for `alpha_limits`.
        rows: the size of the log.

    Returns:
        α in [0, 1], to two decimals.

    Example:
        The larger the log, the less smoothing it needs:

        >>> target, logging = np.array([1.0, 0.0]), np.array([0.01, 0.99])
        >>> choose_alpha(target, logging, rows=100) < choose_alpha(target, logging, rows=100_000)
        True
    """
    return float(min(_EXPONENTS, key=lambda alpha: alpha_limits(target, logging, alpha, rows).squared_error))


def choose_beta(target: Floats, logging: Floats, rows: int) -> float:
    """Choose the exponent of `ips_beta` that has the smallest limit on bias² + variance.

    Args:
        target, logging: the two policies' whole distributions, as for `alpha_limits`.
        rows: the size of the log.

    Returns:
        β in [0, 1], to two decimals.
    """
    return float(min(_EXPONENTS, key=lambda beta: beta_limits(target, logging, beta, rows).squared_error))


def _limits(target: Floats, logging: Floats, rows: int, weigh: Callable[[Floats, Floats], Floats]) -> ErrorLimits:
    """Both propositions in one form: for any weight v, |bias| ≤ Σ|π0·v - π| and variance ≤ Σ π0·v²/n."""
    target, logging = np.broadcast_arrays(np.atleast_2d(target), np.atleast_2d(logging))
    shared = (target > 0) & (logging > 0)
    pi, pi0 = target[shared], logging[shared]
    weights = weigh(pi, pi0)
    bias = np.abs(pi0 * weights - pi).sum() + target[~shared].sum()
    return ErrorLimits(float(bias / len(target)), float(pi0 @ weights**2 / len(target) / rows))
