"""The simplest candidate: always play the action that does best on average."""

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.sample import Sample
from banditcert.learning.auto.validation import Validation
from banditcert.models.linear import LinearScorer

_MOST_ROWS = 2_000_000
# Each action starts with this many imaginary rows, which earn the overall mean.
_PRIOR_ROWS = 2


def single_action(validation: Validation) -> ModelCandidate:
    width = validation.decisions.features.shape[1]
    samples, sizes = validation.fitting(_MOST_ROWS), [len(held) for held in validation.held]
    predictions = np.repeat([action_means(sample) for sample in samples], sizes, 0)
    choices = np.repeat([cautious_values(sample).argmax() for sample in samples], sizes)

    def refit() -> LinearScorer:
        return _constant(cautious_values(validation.everything(_MOST_ROWS)), width)

    return ModelCandidate("best-action", "none", None, choices, refit, predictions)


def action_means(sample: Sample) -> Floats:
    """Each action's mean reward in the rows where the logger took it."""
    rows = np.bincount(sample.actions, sample.counts, sample.action_count)
    totals = np.bincount(sample.actions, sample.counts * sample.rewards, sample.action_count)
    return (totals + _PRIOR_ROWS * sample.mean(sample.rewards)) / (rows + _PRIOR_ROWS)


def cautious_values(sample: Sample) -> Floats:
    """What always playing each action would earn, by self-normalised IPS, less a standard error.

    The standard error keeps an action that the logger seldom took from winning by luck.
    """

    def by_action(values: Floats) -> Floats:
        return np.bincount(sample.actions, sample.counts * values, sample.action_count).astype(np.float64)

    weights, overall = sample.capped_weights(), sample.mean(sample.rewards)
    total = np.maximum(by_action(weights), 1e-9)
    effective_rows = total**2 / np.maximum(by_action(weights**2), 1e-9)
    means = by_action(weights * sample.rewards) / total
    shrunk = (effective_rows * means + _PRIOR_ROWS * overall) / (effective_rows + _PRIOR_ROWS)
    return shrunk - np.sqrt(sample.mean((sample.rewards - overall) ** 2) / (effective_rows + _PRIOR_ROWS))


def _constant(values: Floats, width: int) -> LinearScorer:
    """Gives every context these scores. The last feature of an encoding is always 1."""
    weights = np.zeros((len(values), width))
    weights[:, -1] = values
    return LinearScorer(weights)
