"""Bernstein's bound holds for every ξ: exactly, by the inequality that it rests on, and by counting its misses."""

from itertools import product

import numpy as np
import pytest

from banditcert.bounds import Bernstein
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback

XIS = [0, -0.25, -0.5, -0.75, -1]


def without_context_slack(bound, means, kl):
    """The limit for each λ on the cost in the logged contexts. G, which is wide, would hide a fault in the rest."""
    return bound.formula(means, kl, bound.lambdas()[:, None]) - bound.context_slack(kl)


def means_of_always(bound, action, feedback):
    """(terms, rows): what each row adds to the means of a policy that always plays this action."""
    logged, on_all = bound.weights(feedback)
    return np.array([each * (feedback.actions == action) for each in logged] + [each[:, action] for each in on_all])


@pytest.mark.parametrize("xi", XIS)
def test_a_rows_exponential_moment_is_at_most_one(xi):
    bound, moments = Bernstein(rows=1000, tau=0.2, xi=xi), []
    lam = bound.lambdas()[:, None]
    for propensity, success in product([0, 0.01, 0.1, 0.2, 0.5, 1], [0, 0.05, 0.5, 0.95, 1]):
        # Every outcome of a row: the action and a reward, the action and none, or the other action.
        chances = np.array([propensity * success, propensity * (1 - success), 1 - propensity])
        logger, actions = np.tile([propensity, 1 - propensity], (3, 1)), np.array([0, 0, 1])
        feedback = Feedback(actions, np.array([-1.0, 0, 0]), logger[0, actions], logger)
        limits = without_context_slack(bound, means_of_always(bound, 0, feedback), np.zeros(3))
        limits -= np.log(2 * len(lam) / bound.delta) / (bound.rows * lam)  # the log pays this, not the row
        moments.append(np.exp(lam * (-success - limits)) @ chances)
    assert 0.999 < np.max(moments) <= 1 + 1e-9


@pytest.mark.parametrize("xi", XIS)
def test_the_best_looking_of_many_equal_actions_is_covered(xi):
    actions, rows, logs, cost = 20, 400, 100, -0.5
    bound, rng = Bernstein(rows=rows, tau=0.05, xi=xi, delta=0.2), np.random.default_rng(0)
    logger = np.repeat([0.08, 0.02], actions // 2)  # half of the actions are clipped
    distribution, kl = np.tile(logger, (rows, 1)), np.full(actions, np.log(actions))
    missed = estimate_missed = 0
    for _ in range(logs):
        taken = rng.choice(actions, rows, p=logger)
        feedback = Feedback(taken, -1.0 * (rng.random(rows) < -cost), logger[taken], distribution)
        (logged,), on_all = bound.weights(feedback)
        means = np.array([np.bincount(taken, logged, actions) / rows, *(each[0] for each in on_all)])
        missed += without_context_slack(bound, means, kl).min() < cost
        estimate_missed += (means.sum(0) - means[1]).min() < cost
    assert missed <= bound.delta * logs
    assert estimate_missed > 0.9 * logs


@pytest.mark.parametrize("xi", [0.1, -1.1, float("nan")])
def test_xi_is_a_cost(xi):
    with pytest.raises(InputError, match="xi"):
        Bernstein(rows=100, xi=xi)
