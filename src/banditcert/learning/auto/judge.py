"""Comparing greedy policies, given as their choice in each validation row."""

import math

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.learning.auto.sample import Sample


class Judge:
    """Scores a policy by its doubly robust value, given a reward model's (K, rows) `predictions`."""

    def __init__(self, sample: Sample, predictions: Floats) -> None:
        self._sample, self._predictions = sample, predictions

    def score(self, choices: Ints) -> float:
        return self._sample.mean(self._outcomes(choices))

    def choose(self, candidates: list[Ints], favourite: Ints, caution: float = 1) -> int:
        """The largest lead on the favourite, less `caution` standard errors of it, so that noise seldom wins.

        The reward model flatters its own policy where the logger seldom goes, so IPS may veto a candidate.
        """
        robust, plain = self._outcomes(favourite), self._weights(favourite)
        merits = []
        for choices in candidates:
            lead, ips_lead = self._outcomes(choices) - robust, (self._weights(choices) - plain) * self._sample.rewards
            vetoed = self._sample.mean(ips_lead) < -self._sample.standard_error(ips_lead)
            merits.append(
                -math.inf if vetoed else self._sample.mean(lead) - caution * self._sample.standard_error(lead)
            )
        return int(np.argmax(merits))

    def coverage(self, choices: Ints) -> float:
        """The share of these choices that the logger makes often enough to vouch for, with the benefit of the doubt.

        Weights average 1 unless the policy plays what the logger hardly does.
        """
        weights = self._weights(choices)
        return min(1.0, self._sample.mean(weights) + 2 * self._sample.standard_error(weights))

    def _weights(self, choices: Ints) -> Floats:
        return (choices == self._sample.actions) * self._sample.capped_weights()

    def _outcomes(self, choices: Ints) -> Floats:
        """One number a row, whose mean is the score."""
        sample, weights = self._sample, self._weights(choices)
        predicted = self._predictions[choices, np.arange(len(sample))]
        # The model may promise a reward where the logger hardly goes, but no certificate will count it.
        return self.coverage(choices) * predicted + weights * (sample.rewards - predicted)
