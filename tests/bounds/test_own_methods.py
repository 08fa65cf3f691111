import sys
from pathlib import Path

import numpy as np
import pytest

import banditcert as bc
from banditcert.experiments.config import load_config
from banditcert.experiments.plan import LeaderboardPlan, Plan
from banditcert.experiments.trial_run import try_out
from banditcert.learning.methods import METHODS, objective_class
from banditcert.learning.own_methods import check_objective
from tests.helpers import manual

EXAMPLES = "\n".join(manual.examples("docs/own-methods.md"))
MISTAKES = """
import math
from dataclasses import dataclass, field
from banditcert.models.scorer import Scorer

not_a_class = 1

class NoFormula(Clipped, Bound):
    pass

class UsesMath(McAllester):
    def formula(self, means, kl, lam):
        return means[0] + math.sqrt(kl)

class NoGradient(McAllester):
    def formula(self, means, kl, lam):
        return abs(means[0]) + kl

class WrongSign(McAllester):
    def formula(self, means, kl, lam):
        return means[0] - self.context_slack(kl)

class NoList(McAllester):
    def logged_weights(self, costs, propensities):
        return costs / propensities

class BareScorer(LeastSquares):
    def fit(self, training, seed):
        return super().fit(training, seed).scorer

class TooFewActions(LeastSquares):
    def fit(self, training, seed):
        return Fitted(LinearScorer(super().fit(training, seed).scorer.weights[:1]))

class OwnScorer(LinearScorer):
    pass

class WithOwnScorer(LeastSquares):
    def fit(self, training, seed):
        return Fitted(OwnScorer(super().fit(training, seed).scorer.weights))

class Grasping(LeastSquares):
    "Asks for the certified rows in every way, and for a laxer δ."
    shown = []

    def share_for_own_bound(self, log):
        return 1

    share_for_bound = share_for_own_bound

    def unmet_need(self, log):
        self.shown.append(log)

    def fit(self, training, seed):
        self.shown.append(training.log)
        self.delta = 0.9
        return super().fit(training, seed)

class Priced(LeastSquares):
    handles_spending = True

    def fit(self, training, seed):
        return Fitted(LinearScorer(super().fit(training, seed).scorer.weights, unit="reward"))

class Unpriced(LeastSquares):
    handles_spending = True

class Signs(Scorer):
    widest = 2

    def scores(self, features):
        return features[:, :1] * np.array([-1.0, 1.0])

class WithSigns(Learner):
    def fit(self, training, seed):
        return Fitted(Signs())

@dataclass(frozen=True, kw_only=True)
class WithFields(McAllester):
    eta: object = field(default_factory=object)
"""


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_module.py").write_text(EXAMPLES + MISTAKES)
    Path("unfinished.py").write_text("class Bound(")
    yield
    sys.modules.pop("my_module", None)


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    x, actions = rng.standard_normal(4000), rng.integers(2, size=4000)
    return bc.Log(x, actions, actions == (x > 0), np.full(4000, 0.5))


@pytest.mark.parametrize(("name", "certified_by"), [("McAllester", "pac-bayes"), ("LeastSquares", "betting")])
def test_the_manuals_methods_learn_and_are_served_without_their_code(log, name, certified_by):
    try_out(f"my_module:{name}", 0.05)
    bc.learn(log, f"my_module:{name}").policy.save("policy")
    Path("my_module.py").unlink()
    del sys.modules["my_module"]
    policy = bc.load_policy("policy")
    assert (policy.certificate.certified_by, policy.certificate.verdict) == (certified_by, "better")
    assert any("your own bound" in note for note in policy.certificate.notes) == (name == "McAllester")
    assert policy.probabilities([[-1], [1]]).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("my_module.py:McAllester", "no .py"),
        ("absent:McAllester", "No module named 'absent'"),
        ("unfinished:Bound", "SyntaxError"),
        ("my_module:McAlister", "no attribute 'McAlister'"),
        ("my_module:not_a_class", "must be a subclass"),
        ("my_module:NoFormula", "must define formula"),
        ("my_module:UsesMath", r"TypeError.*my_module.py, line \d+"),
        ("my_module:NoGradient", "no gradient"),
        ("my_module:WrongSign", "no upper limit"),
        ("my_module:NoList", "must return a list"),
        ("my_module:BareScorer", "must return Fitted"),
        ("my_module:TooFewActions", "of the shape"),
    ],
)
def test_a_bad_name_or_a_broken_contract_is_refused(log, method, cause):
    for use in (lambda: try_out(method, 0.05), lambda: bc.learn(log, method)):
        with pytest.raises(bc.InputError, match=cause):
            use()


@pytest.mark.parametrize("method", METHODS)
def test_our_own_objectives_keep_the_contract(method):
    assert check_objective(method, objective_class(method)) is None


def test_a_scorer_of_ones_own_is_certified_but_not_saved(log):
    policy = bc.learn(log, "my_module:WithOwnScorer").policy
    with pytest.raises(bc.InputError, match="code is never saved"):
        policy.save("policy")
    assert (policy.certificate.verdict, Path("policy").exists()) == ("better", False)


def test_a_scorer_needs_only_its_scores(log):
    assert bc.learn(log, "my_module:WithSigns").certificate.lower > 0.9


@pytest.mark.slow
def test_a_learner_is_shown_its_training_rows_and_no_others():
    verdicts = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, actions, noise = rng.standard_normal((600, 100)), rng.integers(2, size=600), rng.integers(2, size=600)
        certificate = bc.learn(bc.Log(x, actions, noise, np.full(600, 0.5)), "my_module:Grasping").certificate
        assert (certificate.rows, certificate.delta) == (180, 0.05)
        verdicts.append(certificate.verdict)
    assert verdicts.count("better") <= 2  # more has a chance of 1 in 800; on its own rows it would win all five
    for shown in sys.modules["my_module"].Grasping.shown:
        contexts = shown.context_columns
        assert len(shown.rewards) == sum(map(len, contexts.table.batches(contexts.names))) == 420
        assert sum(map(len, shown.records.table.batches([]))) == 420


def test_a_learner_that_predicts_rewards_gets_costs_and_caps_from_learn(log):
    certificate = bc.learn(log, "my_module:Priced", control=0, treat_at_most=0.2).certificate
    assert certificate.treated_share == pytest.approx(0.19, abs=0.03)
    assert certificate.estimate == pytest.approx(0.5 + certificate.treated_share, abs=0.04)
    with pytest.raises(bc.InputError, match="auto and rules can"):
        bc.learn(log, "my_module:LeastSquares", control=0, treat_at_most=0.2)
    with pytest.raises(bc.InputError, match='unit="reward"'):
        bc.learn(log, "my_module:Unpriced", control=0, treat_at_most=0.2)


def test_an_own_method_joins_every_comparison():
    own = ["my_module:WithFields", "my_module:LeastSquares"]
    config = load_config({"methods": ["catoni", *own], "logs": {"shop": {"path": "my_module.py"}}})
    tables = Plan(config).tables
    for table in ("figure2", "principles", "corrections", "certificates"):
        assert {run.labels["method"] for run in tables[table]} >= set(own)
    assert not any(":" in run.name for runs in tables.values() for run in runs)
    assert [run["method"] for run in LeaderboardPlan(config).runs][-2:] == own
    assert [method.name for method in config.logs["shop"].methods[-2:]] == own
