"""A small problem for the trainer."""

import numpy as np
import pytest

from banditcert.core.feedback import Feedback
from banditcert.experiments.simulation import simulate_log
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser
from banditcert.policies.linear import LinearPolicy, unit_rows

ACTIONS = 4
SHORT = Optimiser(epochs=2, batch_size=64, learning_rate=0.02)  # on 300 rows, an epoch's fifth batch is short


def problem(rows=300):
    rng = np.random.default_rng(0)
    features, truth = unit_rows(rng.standard_normal((rows, 6), np.float32)), rng.normal(size=(ACTIONS, 6))
    labels = (features @ truth.T).argmax(1)
    priors = [eta * truth for eta in (0, 0.5, 2)]
    loggers = [LinearPolicy("softmax", prior).probabilities(features) for prior in priors]
    logs = [simulate_log(np.arange(len(labels)), logger, labels, rng) for logger in loggers]
    return features, labels, [Fit(Feedback.of(log), prior) for log, prior in zip(logs, priors, strict=True)]


def assert_same(found, expected, tolerance=2e-4):
    for one, other in zip(found, expected, strict=True):
        assert one.mean == pytest.approx(other.mean, abs=tolerance)
        assert one.sigma == pytest.approx(other.sigma, abs=tolerance)
