"""Estimates of a policy's value from another policy's log, as pure NumPy functions.

`target` and `logging` are the two policies' probabilities of the logged actions, and w is their ratio.
Every estimator is linear in `rewards`, so it serves for costs too.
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
