import math

import numpy as np
import pytest

from banditcert.bounds import certified_cost
from banditcert.core.feedback import Feedback
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train
from tests.helpers import manual


def test_the_sample_size_example_runs():
    assert manual.run_python("docs/methods.md")["rows"] > 10_000


def test_the_manuals_bound_trains_and_certifies():
    rows = 4000
    bound = manual.run_python("docs/own-methods.md")["McAllester"](rows=rows, tau=0.5)
    actions, features, prior = np.arange(rows) % 2, np.ones((rows, 1)), np.zeros((2, 1))
    feedback = Feedback(actions, -1.0 * actions, np.full(rows, 0.5))
    (policy,) = train(features, [Fit(feedback, prior)], bound, optimiser=Optimiser(5, 200, 0.1))
    reward = policy.probabilities(features[:1])[0, 1]
    kl = (policy.mean**2).sum() / 2 + policy.sigma**2 - 1 - math.log(policy.sigma**2)
    slack = 2 * math.sqrt((kl + math.log(80 * math.sqrt(rows))) / (2 * rows))
    assert reward > 0.95
    assert certified_cost(bound, policy, prior, features, feedback) == pytest.approx(slack - reward)
