"""Comparing greedy policies on the validation rows."""

import math

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.learning.auto.sample import Sample


class Judge:
    """Scores a policy by its doubly robust value, given a reward model's (K, rows) `predictions`."""

    def __init__(self, sample: Sample, predictions: Floats) -> None:
        self._sample, self._predictions = sample, predictions

    def outcomes(self, choices: Ints) -> Floats:
        """One number a row, whose mean is the score of the policy that makes these choices."""
        sample = self._sample
        # Capping at √n keeps the variance in check, at a bias that vanishes (Ionides, 2008).
        cap = max(math.sqrt(len(sample)), 2 * sample.action_count)
        weights = (choices == sample.actions) / np.maximum(sample.propensities, 1 / cap)
        predicted = self._predictions[choices, np.arange(len(sample))]
        # Weights average 1 unless the policy plays what the logger hardly does. The model may promise a reward
        # there, but no certificate will count it.
        supported = min(1.0, sample.mean(weights) + 2 * self.standard_error(weights))
        return supported * predicted + weights * (sample.rewards - predicted)

    def choose(self, candidates: list[Floats], favourite: Floats) -> int:
        """The largest lead on the favourite, less that lead's standard error, so that noise alone seldom wins."""
        leads = [outcomes - favourite for outcomes in candidates]
        return int(np.argmax([self._sample.mean(lead) - self.standard_error(lead) for lead in leads]))

    def standard_error(self, outcomes: Floats) -> float:
        counts = self._sample.counts
        return float(np.linalg.norm(counts * (outcomes - self._sample.mean(outcomes))) / counts.sum())
