"""Finding which features of a context and of an item matter together."""

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import column_spreads
from banditcert.learning.auto.samples import counts_of, mean_reward


def crossed_features(sample: Decisions, most: int) -> Ints:
    """(some, 2): the pairs of a context's feature and a side's whose product goes most with the reward."""
    assert sample.candidates.features is not None
    contexts, sides = sample.features, sample.candidates.features[:, 0]
    surprises = (counts_of(sample) * (sample.rewards - mean_reward(sample)))[:, None] * (sides - sides.mean(0))
    spreads = np.outer(column_spreads(contexts), column_spreads(sides))
    # Centring the surprises does what centring the contexts would, and those may be sparse.
    strengths = np.abs(contexts.T @ (surprises - surprises.mean(0))) / np.where(spreads > 1e-6, spreads, np.inf)
    best = np.argsort(-strengths, axis=None, kind="stable")[: min(most, int(np.count_nonzero(strengths)))]
    return np.column_stack(np.unravel_index(best, strengths.shape))
