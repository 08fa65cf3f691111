from .linear import LinearPolicy as LinearPolicy
from .reference import gaussian_propensities as gaussian_propensities
