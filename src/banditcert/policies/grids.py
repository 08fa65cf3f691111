"""Where the propensities of the noisy policies are sampled."""

from typing import NamedTuple


class Grid(NamedTuple):
    """Evenly spaced levels that the winning noisy score can take, measured from the largest score."""

    low: float
    step: float
    nodes: int


TRAINING_GRID = Grid(-6.5, 12.5 / 31, 32)
# An action g below the best has its mass near -g/2, so this reaches propensities of 1e-100.
EXACT_GRID = Grid(-21, 0.1875, 160)
# The same reach, finer: 1,000 tied actions then sum to 1 within 1e-8 without being normalised.
REFERENCE_GRID = Grid(-21, 0.15, 200)
# Noise draws for each row and action of a mixed-logit policy in training, as in the paper's equation 48.
DRAWS = 32
