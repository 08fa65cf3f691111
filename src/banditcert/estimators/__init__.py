"""Estimates of a policy's value from another policy's log, as pure NumPy functions.

The target policy π is the one to be judged, and the logging policy π0 made the log. In a row, r is the reward, p is
the logger's probability of the logged action, and the importance weight w is the target's probability over p.
Every estimator is linear in the rewards, so it serves for costs too.

These functions do not check their arguments and give no guarantee. `banditcert.evaluate` does both.
"""

from banditcert.estimators.importance import (
    doubly_robust,
    effective_sample_size,
    ips,
    ips_alpha,
    ips_beta,
    ips_max,
    ips_min,
    metelli,
    self_normalised,
    su,
)
from banditcert.estimators.tradeoff import ErrorLimits, alpha_limits, beta_limits, choose_alpha, choose_beta

__all__ = [
    "ErrorLimits",
    "alpha_limits",
    "beta_limits",
    "choose_alpha",
    "choose_beta",
    "doubly_robust",
    "effective_sample_size",
    "ips",
    "ips_alpha",
    "ips_beta",
    "ips_max",
    "ips_min",
    "metelli",
    "self_normalised",
    "su",
]
