"""The linear problems against scikit-learn, on dense features, sparse ones and items."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

import banditcert as bc
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.storage import State
from banditcert.learning.auto import problems
from banditcert.learning.auto.learner import fit_linear_weights
from banditcert.learning.auto.linear import solve
from banditcert.learning.training_data import TrainingData
from banditcert.models import sparse as sparse_models
from banditcert.models.scorer import restore_scorer, scorer_state

RNG = np.random.default_rng(0)
CONTEXTS = np.column_stack([RNG.normal(1, 1, (300, 12)) * (RNG.random((300, 12)) < 0.3), np.ones(300)]).astype("f")
# A dense fit puts its prior on the weights of these.
CENTRED = np.column_stack([CONTEXTS[:, :-1] - CONTEXTS[:, :-1].mean(0), np.ones(300)])
ACTIONS, REWARDS = RNG.integers(3, size=300), (RNG.random(300) < 0.4).astype("f")
DENSE = Decisions(
    rows=np.arange(300),
    features=CONTEXTS,
    candidates=Candidates(3),
    actions=ACTIONS,
    propensities=np.full(300, 1 / 3),
    rewards=REWARDS,
    counts=np.ones(300, "f"),
)
SPARSE = replace(DENSE, features=csr_array(CONTEXTS))
EITHER = pytest.mark.parametrize(("sample", "seen"), [(DENSE, CENTRED), (SPARSE, CONTEXTS)], ids=["dense", "sparse"])


def fitted(problem):
    return problem.scorer(solve(problem, np.ones(len(problem.start)), np.zeros_like(problem.start), 200))


def logistic(design, targets):
    return LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=1000).fit(design, targets)


@EITHER
def test_the_reward_model_is_scikit_learns_on_the_full_design(sample, seen):
    design = np.hstack([seen, *(seen * (action == ACTIONS)[:, None] for action in range(3))])
    found = fitted(problems.RewardModel(sample)).scores(sample.features)[np.arange(300), ACTIONS]
    assert found == pytest.approx(logistic(design, REWARDS).decision_function(design), abs=0.1)


def test_on_items_it_has_every_product_and_the_effects_of_those_that_were_logged_often():
    sides = np.column_stack([np.random.default_rng(1).normal(size=(300, 2)), np.ones(300)]).astype("f")
    keys = np.where(ACTIONS < 2, ACTIONS, 2 + np.arange(300)).astype(np.uint64)
    taken = Candidates(3, ACTIONS[:, None], sides[:, None], keys[:, None])
    products = (CENTRED[:, :, None] * sides[:, None]).reshape(300, -1)
    design = np.hstack([products, *(CENTRED * (keys == key)[:, None] for key in range(2))])
    scorer = fitted(problems.RewardModel(replace(DENSE, candidates=taken), item_intercept=2))
    expected = logistic(design, REWARDS).predict_proba(design)[:, 1]
    assert scorer.candidate_scores(CONTEXTS, taken)[:, 0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("sample", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_the_likelihood_is_scikit_learns_on_the_rewarded_rows(sample):
    centre = np.append(CONTEXTS[REWARDS > 0, :-1].mean(0), 0) * (sample is DENSE)
    expected = logistic(CONTEXTS[REWARDS > 0] - centre, ACTIONS[REWARDS > 0]).decision_function(CONTEXTS - centre)
    assert fitted(problems.Likelihood(sample)).scores(sample.features) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("sample", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_a_blend_is_the_sum_of_its_parts(sample):
    parts = fitted(problems.RewardModel(sample)), fitted(problems.Likelihood(sample))
    expected = 0.4 * sum(part.scores(sample.features) for part in parts) - 2
    assert problems.blended(*parts, 0.4, -2).scores(sample.features) == pytest.approx(expected, abs=1e-5)


def test_past_the_limit_of_weights_the_loss_is_still_the_scorers(monkeypatch):
    monkeypatch.setattr(problems, "MOST_WEIGHTS", 15)
    monkeypatch.setattr(sparse_models, "_MOST_TABLE_CELLS", 0)
    problem = problems.RewardModel(SPARSE)
    weights = np.random.default_rng(1).normal(size=len(problem.start)).astype(np.float32)
    scorer = problem.scorer(weights)
    logits = scorer.scores(SPARSE.features)[np.arange(300), ACTIONS]
    assert scorer.own.nnz == 15
    assert problem.loss(weights)[0] == pytest.approx((np.logaddexp(0, logits) - REWARDS * logits).sum(), 1e-4)


@pytest.mark.parametrize(("name", "bad"), [("features", 13), ("actions", -1), ("weights", np.nan)])
def test_a_damaged_sparse_scorer_is_refused(name, bad):
    settings, arrays = scorer_state(fitted(problems.RewardModel(SPARSE)))
    with pytest.raises(bc.InputError, match="damaged"):
        restore_scorer(State(settings, arrays | {name: np.full_like(arrays[name], bad)}))


def test_a_table_that_is_too_wide_for_its_actions_keeps_the_features_that_tell(monkeypatch, tmp_path):
    monkeypatch.setattr(problems, "_MOST_DENSE_WEIGHTS", 10)
    rng = np.random.default_rng(0)
    contexts, actions = rng.normal(size=(2000, 40)), rng.integers(2, size=2000)
    log = bc.Log(contexts, actions, actions == (contexts[:, 27] > 0), np.full(2000, 0.5))
    prior = fit_linear_weights(TrainingData.of(log, rng), seed=0)
    assert (np.count_nonzero(prior), np.abs(prior).argmax(1).tolist()) == (10, [27, 27])
    bc.learn(log, effort="fast").policy.save(tmp_path / "policy")
    played = bc.load_policy(tmp_path / "policy").probabilities(contexts).argmax(1)
    assert np.mean(played == (contexts[:, 27] > 0)) > 0.95
