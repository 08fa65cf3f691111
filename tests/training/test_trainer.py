import subprocess
import sys

import numpy as np
import pytest

from banditcert.bounds import Catoni, ExpSmoothing, LogSmoothing, certified_cost
from banditcert.core.errors import DivergenceError, InputError
from banditcert.estimators import importance
from banditcert.learning.methods import BOUNDS, METHODS, objective_class
from banditcert.learning.pac_bayes import trainer
from banditcert.learning.pac_bayes.batches import Batches
from banditcert.learning.pac_bayes.cpu import CpuEngine
from banditcert.learning.pac_bayes.stack import Fit, Stack
from banditcert.learning.pac_bayes.trainer import Optimiser, descend, train
from banditcert.policies.choice import TRAINABLE_FAMILIES
from banditcert.policies.linear import LinearPolicy
from tests.helpers.training import SHORT, assert_same, problem


@pytest.mark.parametrize("family", TRAINABLE_FAMILIES)
@pytest.mark.parametrize("bound", [ExpSmoothing(rows=300), LogSmoothing(rows=300)])
def test_a_fit_is_the_same_alone_and_in_a_stack(bound, family, monkeypatch):
    features, _, fits = problem()
    stacked = train(features, fits, bound, family=family, optimiser=SHORT)
    monkeypatch.setattr(trainer, "STACK_BYTES", 1)
    assert_same(train(features, fits, bound, family=family, optimiser=SHORT), stacked, 1e-5)


def test_rounds_can_point_into_shared_features():
    features, _, fits = problem()
    rows = np.random.default_rng(1).permutation(300)
    shuffled = np.empty_like(features)
    shuffled[rows] = features
    found = train(shuffled, fits, Catoni(rows=300), optimiser=SHORT, feature_rows=rows)
    assert_same(found, train(features, fits, Catoni(rows=300), optimiser=SHORT), 0)


@pytest.mark.parametrize("method", METHODS)
def test_training_improves_on_the_logger_and_its_certificate_is_true(method):
    features, labels, fits = problem(6000)
    fit, objective = fits[1], objective_class(method)(rows=6000)
    (policy,) = train(features, [fit], objective, family=objective.default_family, optimiser=Optimiser(5, 200, 0.05))
    reward = policy.probabilities(features)[np.arange(6000), labels].mean()
    assert reward > -fit.feedback.costs.mean() + 0.2
    if method in BOUNDS:
        before = certified_cost(
            objective, LinearPolicy("gaussian", fit.prior_mean), fit.prior_mean, features, fit.feedback
        )
        assert -before < -certified_cost(objective, policy, fit.prior_mean, features, fit.feedback) < reward


@pytest.mark.parametrize(("method", "strength"), [("su", 3.0), ("metelli", 0.2)])
def test_a_corrections_tangent_is_its_estimators_slope(method, strength):
    objective, estimator = objective_class(method)(rows=2, strength=strength), getattr(importance, method)
    cost, propensity, chosen = np.array([-0.7]), np.array([0.1]), np.array([0.4])
    low, high = (estimator(cost, chosen + step, propensity, strength) for step in (-1e-6, 1e-6))
    weights = np.stack(objective.logged_weights(cost, propensity), -1)
    assert objective.tangent(weights, chosen)[0, 0] == pytest.approx((high - low) / 2e-6)


def test_the_principles_weigh_their_terms():
    ours = objective_class("smoothing-principle")(rows=9, distance_weight=0.1, variance_weight=0.01, bias_weight=0.001)
    assert ours.loss(np.array([[-0.5], [1], [0.8], [2]]), np.array([4.0]), None) == pytest.approx([0.3302])
    london = objective_class("london-principle")(rows=9, distance_weight=0.1)
    assert london.loss(np.array([[-0.5]]), np.array([4.0]), None) == pytest.approx([0.3])


@pytest.mark.parametrize("rate", [16, 1e4])
@pytest.mark.parametrize("method", ["exp-smoothing", "catoni", "london-principle", "ips"])
def test_an_absurd_learning_rate_diverges_even_if_the_numbers_would_stay_finite(method, rate):
    features, _, fits = problem()
    with pytest.raises(DivergenceError, match="learning rate"):
        train(features, fits, objective_class(method)(rows=300), optimiser=Optimiser(learning_rate=rate))


def test_the_ablations_highest_learning_rate_is_trained():
    features, _, fits = problem()
    rate = 100 * Optimiser.suited_to(rows=300, epochs=1, batch_size=300, learning_rate=None).learning_rate
    (policy,) = train(features, fits[:1], Catoni(rows=300), optimiser=Optimiser(1, 300, rate))
    assert abs(policy.mean) == pytest.approx(rate, rel=1e-3)  # Adam's first step


@pytest.mark.parametrize("family", ["gaussian", "mixed-logit"])
def test_a_fit_that_overflows_says_so(family):
    features, _, fits = problem()
    features[0, 0] = np.inf
    with pytest.raises(DivergenceError, match="in epoch 1"):
        train(features, fits, ExpSmoothing(rows=300), family=family, optimiser=SHORT)


def test_actions_outside_the_prior_are_refused():
    features, _, fits = problem()
    with pytest.raises(InputError, match="Actions"):
        train(features, [Fit(fits[0].feedback, np.zeros((2, 6)))], Catoni(rows=300))


@pytest.mark.slow
def test_jobs_that_start_together_compile_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = "from banditcert.policies.compiled_mass import winning_mass as k; print(len(k.stats.cache_misses))"
    jobs = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(int(job.communicate()[0]) for job in jobs) == [0, 0, 1]


def test_a_sigma_that_collapses_is_held_at_its_floor_and_is_no_divergence():
    features, _, fits = problem()
    objective = ExpSmoothing(rows=300)
    batches = Batches(np.arange(300), size=64, epochs=2, noisy_actions=0, seed=0)
    engine = CpuEngine(features, Stack(fits, objective), objective, "gaussian", batches, 1e-3)
    engine.log_sigmas.values[:] = -41
    policies = descend(engine, batches, "gaussian")
    assert np.log([policy.sigma for policy in policies]) == pytest.approx(-30, abs=0.1)
