"""Each estimator's exact mean and variance, by enumerating every log of a tiny random problem."""

from itertools import product

import numpy as np
import pytest

from banditcert import estimators

CONTEXTS, ACTIONS, ROWS = 2, 3, 2
SEEDS = range(8)


class Problem:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.target, self.logging = rng.dirichlet(np.full(ACTIONS, 0.7), (2, CONTEXTS))
        self.means, self.model = rng.random((2, CONTEXTS, ACTIONS))
        self.value = (self.target * self.means).sum() / CONTEXTS

    def moments(self, estimate):
        chances, estimates = [], []
        for log in product(product(range(CONTEXTS), range(ACTIONS), (0, 1)), repeat=ROWS):
            x, a, r = np.array(log).T
            chances.append(np.prod(self.logging[x, a] * np.where(r, self.means[x, a], 1 - self.means[x, a]) / CONTEXTS))
            estimates.append(estimate(x, a, r.astype(float), self.target[x, a], self.logging[x, a]))
        mean = np.dot(chances, estimates)
        return mean, np.dot(chances, (np.array(estimates) - mean) ** 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_ips_and_doubly_robust_are_unbiased(seed):
    problem = Problem(seed)
    expected = (problem.target * problem.model).sum(1)

    def robust(x, a, *data):
        return estimators.doubly_robust(*data, problem.model[x, a], expected[x])

    assert problem.moments(lambda x, a, *data: estimators.ips(*data))[0] == pytest.approx(problem.value)
    assert problem.moments(robust)[0] == pytest.approx(problem.value)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("power", [0, 0.3, 0.8, 1])
def test_propositions_b1_and_b2(seed, power):
    problem = Problem(seed)
    pi, pi0 = problem.target, problem.logging
    printed = {
        (estimators.ips_alpha, estimators.alpha_limits): (1 - pi0 ** (1 - power), pi / pi0 ** (2 * power - 1)),
        (estimators.ips_beta, estimators.beta_limits): (
            abs((pi / pi0) ** (power - 1) - 1),
            (pi / pi0) ** (2 * power - 1),
        ),
    }
    for (estimator, limits_of), (bias, moment) in printed.items():
        limits = limits_of(pi, pi0, power, ROWS)
        assert limits == pytest.approx(((pi * bias).sum() / CONTEXTS, (pi * moment).sum() / CONTEXTS / ROWS))
        mean, variance = problem.moments(lambda x, a, *data, estimator=estimator: estimator(*data, power))
        assert abs(mean - problem.value) <= limits.bias + 1e-12
        assert variance <= limits.variance


@pytest.mark.parametrize("seed", SEEDS)
def test_each_correction_has_ips_as_its_limit_and_differs_elsewhere(seed):
    data = np.random.default_rng(seed).random((3, 50))
    settings = {
        estimators.ips_alpha: (1, 0.5),
        estimators.ips_beta: (1, 0.5),
        estimators.ips_max: (0, 0.5),
        estimators.ips_min: (np.inf, 2),
        estimators.su: (np.inf, 2),
        estimators.metelli: (0, 0.5),
    }
    for estimator, (limit, elsewhere) in settings.items():
        assert estimator(*data, limit) == pytest.approx(estimators.ips(*data))
        assert estimator(*data, elsewhere) != pytest.approx(estimators.ips(*data))


def test_worked_values():
    data = np.array([[1.0], [0.8], [0.2]])  # w = 4
    assert estimators.su(*data, 8) == pytest.approx(4 / 3)
    assert estimators.metelli(*data, 0.5) == pytest.approx(1.6)
    assert (estimators.ips_min(*data, 3), estimators.ips_max(*data, 0.5)) == pytest.approx((3, 1.6))
    assert estimators.self_normalised(np.array([1, 0]), np.array([0.6, 0.2]), np.array([0.2, 0.2])) == pytest.approx(
        0.75
    )


@pytest.mark.parametrize("choose", [estimators.choose_alpha, estimators.choose_beta])
def test_more_rows_call_for_less_smoothing(choose):
    target, logging = np.array([0.9, 0.05, 0.05]), np.array([0.01, 0.5, 0.49])
    assert choose(target, logging, 10) < choose(target, logging, 1000) < choose(target, logging, 10**8) == 1
