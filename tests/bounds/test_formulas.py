"""Each bound against plain loops over a tiny log, written from the papers' statements."""

from math import e, exp, log, sqrt

import numpy as np
import pytest
from scipy import optimize, special

from banditcert import bounds
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback
from banditcert.learning.methods import BOUNDS, objective_class
from banditcert.policies import LinearPolicy

# Four distinct rounds, each logged 500 times so that no bound is vacuous. The last logger never plays action 1.
ANGLES, LOGGER = [0.2, 1.1, 2.9, 0.7], [(0.6, 0.4), (0.1, 0.9), (0.25, 0.75), (1.0, 0.0)]
ACTIONS, COSTS, REPEATS = [0, 0, 1, 0], [-1.0, -0.1, -0.8, 0.0], 500
MEAN, PRIOR, SIGMA = np.array([[1.5, 0.5], [-1.0, 0.2]]), np.array([[0.5, 0.0], [0.0, 0.0]]), 0.8
FEATURES = np.array([(np.cos(angle), np.sin(angle)) for angle in ANGLES])

N, DELTA = 4 * REPEATS, 0.05
TAU, ALPHA = N**-0.25, 1 - N**-0.25
KL = (1 + 0.25 + 1 + 0.04) / 2 + 2 * (SIGMA**2 - 1 - log(SIGMA**2))
G = sqrt((KL + log(4 * sqrt(N) / DELTA)) / (2 * N))
# With two actions the Gaussian policy has a closed form.
PI = [(p, 1 - p) for p in special.ndtr(FEATURES @ (MEAN[0] - MEAN[1]) / (SIGMA * sqrt(2)))]


def logged(weight):
    return sum(PI[i][a] * weight(COSTS[i], LOGGER[i][a]) for i, a in enumerate(ACTIONS)) / 4


def expected(weight):
    return sum(PI[i][a] * weight(LOGGER[i][a]) for i in range(4) for a in range(2) if LOGGER[i][a] > 0) / 4


def smoothed_risk_and_bias(alpha):
    return logged(lambda c, p: c / p**alpha) + 1 - expected(lambda p: p ** (1 - alpha))


def moment(alpha):
    return expected(lambda p: p ** (1 - 2 * alpha)) + logged(lambda c, p: c**2 / p ** (2 * alpha))


CLIPPED = logged(lambda c, p: c / max(p, TAU))


def certified(bound, family="gaussian"):
    rounds = np.tile(np.arange(4), REPEATS)
    distribution, actions = np.array(LOGGER), np.array(ACTIONS)
    feedback = Feedback(actions, np.array(COSTS), distribution[np.arange(4), actions], distribution)[rounds]
    return bounds.certified_cost(bound, LinearPolicy(family, MEAN, SIGMA), PRIOR, FEATURES, feedback, rounds)


def assert_certifies(bound, limit, tolerance=1e-8):
    assert -1 < limit < -0.05
    assert certified(bound) == pytest.approx(limit, abs=tolerance)


@pytest.mark.parametrize(("alpha", "alphas"), [(None, [ALPHA]), (1, [1]), ("adaptive", np.arange(1, 21) / 20)])
def test_exp_smoothing_pays_for_its_grids(alpha, alphas):
    bound = bounds.ExpSmoothing(rows=N, alpha=alpha, lambda_rule="released", kl="lemma-d1")
    k = (KL + log(4 * 100 * len(alphas) / DELTA)) / N
    limits = [smoothed_risk_and_bias(a) + G + k / lam + lam * moment(a) / 2 for a in alphas for lam in bound.lambdas()]
    assert_certifies(bound, min(limits))


def test_proposition_c2():
    def limit(lam):
        slack = sqrt((KL + log(8 * sqrt(N) / (DELTA * lam))) / (2 * N))
        k = 2 * (KL + log(8 / (DELTA * lam))) / N
        return smoothed_risk_and_bias(ALPHA) + slack + k / lam + lam * moment(ALPHA) / 2

    best = optimize.minimize_scalar(limit, bounds=(1e-4, 1)).fun
    assert_certifies(bounds.ExpSmoothing(rows=N, certificate="any-lambda"), best, 1e-5)


@pytest.mark.parametrize(("alpha", "moment_at"), [(0.45, 0.9), (0.9, 1)])
def test_proposition_c3(alpha, moment_at):
    bound = bounds.ExpSmoothing(rows=N, alpha=alpha, certificate="any-alpha")
    slack = sqrt((KL + log(8 * sqrt(N) / (DELTA * alpha))) / (2 * N))
    k = (KL + log(8 * 100 / (DELTA * alpha))) / N
    limit = (
        smoothed_risk_and_bias(alpha) + slack + min(k / lam + lam * moment(moment_at) / 2 for lam in bound.lambdas())
    )
    assert_certifies(bound, limit)


def test_london():
    u = (KL + log(N / DELTA)) / (TAU * (N - 1))
    assert_certifies(
        bounds.London(rows=N, london_complexity="released"), CLIPPED + sqrt(2 * (CLIPPED + 1 / TAU) * u) + 2 * u
    )


def test_catoni_is_the_inverse_of_the_bernoulli_kl():
    observed, budget = -TAU * CLIPPED, (KL + log(2 * sqrt(N) / DELTA)) / N
    lowest = optimize.brentq(
        lambda p: special.rel_entr([observed, 1 - observed], [p, 1 - p]).sum() - budget, 1e-9, observed
    )
    assert -lowest / TAU <= certified(bounds.Catoni(rows=N)) < -lowest / TAU + 1e-4


def test_bernstein():
    variance = expected(lambda p: p / max(p, TAU) ** 2)
    limits = [
        (KL + log(200 / DELTA)) / (N * lam) + lam * (e ** (lam / TAU) - 1 - lam / TAU) / (lam / TAU) ** 2 * variance
        for lam in np.linspace(sqrt(2 * TAU * log(1 / DELTA) / (5 * N)), 2 * TAU, 100)
    ]
    assert_certifies(bounds.Bernstein(rows=N), CLIPPED + G + min(limits))


@pytest.mark.parametrize("xi", [-0.05, -0.2])
def test_bernstein_with_a_control_variate(xi):
    clipped_mass = sum(PI[i][a] * max(1 - LOGGER[i][a] / TAU, 0) for i in range(4) for a in range(2)) / 4
    risk = xi + logged(lambda c, p: (c - xi) / max(p, TAU)) - xi * clipped_mass
    square, b = max(xi**2, (1 + xi) ** 2), (1 + xi) / TAU - xi
    variance = square * expected(lambda p: p / max(p, TAU) ** 2)
    limits = [
        (KL + log(200 / DELTA)) / (N * lam) + lam * (e ** (lam * b) - 1 - lam * b) / (lam * b) ** 2 * variance
        for lam in np.linspace(sqrt(2 * TAU * log(1 / DELTA) / (5 * N * square)), 2 / b, 100)
    ]
    assert_certifies(bounds.Bernstein(rows=N, xi=xi), risk + G + min(limits))


def test_log_smoothing():
    grid = bounds.LogSmoothing(rows=N).lambdas()

    def limit(lam):
        smoothed = -logged(lambda c, p: log(1 - lam * c / p)) / lam
        return (1 - exp(-lam * (smoothed + (KL + log(len(grid) / DELTA)) / (N * lam)))) / lam

    assert_certifies(bounds.LogSmoothing(rows=N), min(map(limit, grid)))


def test_implicit_exploration():
    grid = bounds.ImplicitExploration(rows=N).lambdas()

    def limit(lam):
        return logged(lambda c, p: c / (p + lam / 2)) + (KL + log(len(grid) / DELTA)) / (N * lam)

    assert_certifies(bounds.ImplicitExploration(rows=N), min(map(limit, grid)))


@pytest.mark.parametrize(("rule", "lam"), [("printed", sqrt(2 * 0.01 / 3)), ("released", 2 * sqrt(0.01 * 3))])
def test_exp_smoothing_trains_with_the_protocols_lambda(rule, lam):
    kl, means = 0.01 * N - log(4 / DELTA), np.array([[-0.5], [1.0], [0.9], [2.0]])
    loss = bounds.ExpSmoothing(rows=N, lambda_rule=rule).loss(means, np.array([kl]), None)
    slack = sqrt((kl + log(4 * sqrt(N) / DELTA)) / (2 * N))
    assert loss == pytest.approx([-0.5 + slack + 0.1 + 0.01 / lam + lam * 3 / 2])


def test_adaptive_alpha_follows_equation_14_and_ignores_the_risk():
    risk, support, half_moment = -np.arange(20.0), np.full(20, 0.5), np.ones(20)
    support[7] = 0.9
    means, kl = np.stack([risk, half_moment, support, half_moment])[..., None], np.array([3.0])
    adaptive = bounds.ExpSmoothing(rows=N, alpha="adaptive").loss(means.reshape(80, 1), kl, None)
    assert adaptive == pytest.approx(bounds.ExpSmoothing(rows=N, alpha=0.4).loss(means[:, 7], kl, None))


def test_london_trains_with_the_released_complexity():
    u = (3 + log(2 * sqrt(N) / DELTA)) / (TAU * N)
    loss = bounds.London(rows=N, london_complexity="released").loss(np.array([[-0.5]]), np.array([3.0]), None)
    assert loss == pytest.approx([-0.5 + sqrt(2 * (1 / TAU - 0.5) * u) + 2 * u])


@pytest.mark.parametrize("method", BOUNDS)
def test_a_weight_that_overflows_never_becomes_an_infinite_gain(method):
    feedback = Feedback(np.array([0]), np.array([-1.0]), np.array([1e-310]), np.array([[1e-310, 1]]))
    logged_weights, _ = objective_class(method)(rows=N).weights(feedback)
    assert np.min(logged_weights) > -np.inf


def test_a_softmax_policy_or_the_wrong_row_count_gets_no_certificate():
    with pytest.raises(InputError, match="softmax"):
        certified(bounds.Catoni(rows=N), "softmax")
    with pytest.raises(InputError, match="rows"):
        certified(bounds.Catoni(rows=10 * N))


def test_corollary_c5():
    worked = sqrt((9 + 2 * log(8000)) / 1e4) + 2 * (1 - 0.5) + (9 + 2 * log(80) + 1 + 4) / 100
    assert bounds.suboptimality(10_000, 4, 9, alpha=0.5) == pytest.approx(worked)
    rows = bounds.rows_needed(0.1, 10, 50)
    assert bounds.suboptimality(rows, 10, 50) <= 0.1 < bounds.suboptimality(rows - 1, 10, 50)
    with pytest.raises(InputError, match="no number of rows"):
        bounds.rows_needed(0.1, 10, 50, alpha=0.9)
