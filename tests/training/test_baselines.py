"""Each baseline against its definition, or against another library's fit."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from banditcert.core.feedback import Feedback
from banditcert.learning.methods import objective_class
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train
from banditcert.policies.linear import LinearPolicy, unit_rows

ROWS, RNG = 200, np.random.default_rng(0)
FEATURES, EVERY_ROW = unit_rows(RNG.standard_normal((ROWS, 3), np.float32)), np.arange(ROWS)
LOGGER = np.array([0.6, 0.3, 0.1])
ACTIONS = RNG.choice(3, ROWS, p=LOGGER)
COSTS = -RNG.random(ROWS) * (1 + FEATURES[EVERY_ROW, ACTIONS]) / 2
FEEDBACK = Feedback(ACTIONS, COSTS, LOGGER[ACTIONS])
PLAYED = LinearPolicy("softmax", RNG.normal(size=(3, 3))).probabilities(FEATURES)
WEIGHTS = PLAYED[EVERY_ROW, ACTIONS] / LOGGER[ACTIONS]


def loss(method, **options):
    objective = objective_class(method)(rows=ROWS, **options)
    logged, on_all = objective.weights(objective.prepared(FEATURES, EVERY_ROW, FEEDBACK, 3))
    sums = [PLAYED[EVERY_ROW, ACTIONS] @ each for each in logged] + [np.vdot(PLAYED, each) for each in on_all]
    return objective.loss(np.array(sums)[:, None] / ROWS, np.ones(1), None)[0]


def test_ips_and_its_self_normalised_form():
    assert loss("ips") == pytest.approx(np.mean(WEIGHTS * COSTS))
    assert loss("self-normalised") == pytest.approx(np.average(COSTS, weights=WEIGHTS))


def test_doubly_robust_predicts_each_row_from_the_other_half():
    predicted = np.empty((ROWS, 3))
    for half, action in np.ndindex(2, 3):
        is_scored = half == EVERY_ROW % 2
        seen = ~is_scored & (action == ACTIONS)
        model = Ridge(0.3, fit_intercept=False).fit(FEATURES[seen], COSTS[seen])
        predicted[is_scored, action] = model.predict(FEATURES[is_scored]).clip(-1, 0)
    expected = (PLAYED * predicted).sum(1) + WEIGHTS * (COSTS - predicted[EVERY_ROW, ACTIONS])
    assert loss("doubly-robust", ridge=0.3) == pytest.approx(expected.mean(), abs=1e-6)


def test_doubly_robust_expects_nothing_of_an_action_that_was_never_taken():
    prepared = objective_class("doubly-robust")(rows=ROWS).prepared(FEATURES, EVERY_ROW, FEEDBACK, 4)
    assert prepared.predicted_costs.any(0).tolist() == [True, True, True, False]


def test_weighted_likelihood_is_a_weighted_logistic_regression():
    objective, fit = (
        objective_class("weighted-likelihood")(rows=ROWS, tau=0.2, temperature=1),
        Fit(FEEDBACK, np.zeros((3, 3))),
    )
    (policy,) = train(FEATURES, [fit], objective, family="softmax", optimiser=Optimiser(200, ROWS, 0.05), device="cpu")
    model = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8)
    model.fit(FEATURES, ACTIONS, sample_weight=-COSTS / LOGGER[ACTIONS].clip(0.2))
    assert policy.probabilities(FEATURES) == pytest.approx(model.predict_proba(FEATURES), abs=1e-3)
