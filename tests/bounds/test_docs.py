import math
import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import banditcert as bc
from banditcert.bounds import certified_cost
from banditcert.core.feedback import Feedback
from banditcert.learning.methods import LEARNERS
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train


def run_examples(page):
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL
    ):
        exec(example, names)
    return names


def test_the_sample_size_example_runs():
    assert run_examples("methods.md")["rows"] > 10_000


def test_the_example_of_items_runs():
    assert run_examples("items.md")["policy"].certificate.verdict == "better"


def test_the_contributors_learner_learns_is_certified_and_is_saved(monkeypatch, tmp_path):
    module = ModuleType("least_squares")
    vars(module).update(run_examples("contributing.md"))
    monkeypatch.setitem(sys.modules, "least_squares", module)
    monkeypatch.setitem(LEARNERS, "least-squares", "least_squares:LeastSquares")
    rng = np.random.default_rng(0)
    x, actions = rng.standard_normal(2000), rng.integers(2, size=2000)
    result = bc.learn(bc.Log(x, actions, actions == (x > 0), np.full(2000, 0.5)), "least-squares")
    result.policy.save(tmp_path)
    assert (result.certificate.method, result.certificate.verdict) == ("least-squares", "better")
    assert bc.load_policy(tmp_path).probabilities([[-1], [1]]).argmax(1).tolist() == [0, 1]


def test_the_contributors_bound_trains_and_certifies():
    rows = 4000
    bound = run_examples("contributing.md")["McAllester"](rows=rows, tau=0.5)
    actions, features, prior = np.arange(rows) % 2, np.ones((rows, 1)), np.zeros((2, 1))
    feedback = Feedback(actions, -1.0 * actions, np.full(rows, 0.5))
    (policy,) = train(features, [Fit(feedback, prior)], bound, optimiser=Optimiser(5, 200, 0.1))
    reward = policy.probabilities(features[:1])[0, 1]
    kl = (policy.mean**2).sum() / 2 + policy.sigma**2 - 1 - math.log(policy.sigma**2)
    slack = 2 * math.sqrt((kl + math.log(80 * math.sqrt(rows))) / (2 * rows))
    assert reward > 0.95
    assert certified_cost(bound, policy, prior, features, feedback) == pytest.approx(slack - reward)
