"""The estimator's properties, by enumerating every action that a round could draw."""

import copy

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.online import designs


def estimates_by_draw(learner, losses):
    """[i, a]: the estimate of action a's loss that `update` adds after drawing action i."""
    features = np.array([learner._actions.features(action) for action in range(len(losses))])
    rows = []
    for action, loss in enumerate(losses):
        twin = copy.deepcopy(learner)
        twin.update(action, loss)
        rows.append(features @ (twin._totals - learner._totals))
    return np.array(rows)


def linear_game(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(25, 4)) * rng.random((25, 1))
    losses = rng.normal(size=(2, 4)) @ features.T
    return features, losses / np.abs(losses).max()


@pytest.mark.parametrize("exploration", ["john", "spanner", "uniform"])
@pytest.mark.parametrize("seed", range(2))
def test_linear_estimates_are_unbiased_with_bounded_variance(exploration, seed):
    features, (earlier, losses) = linear_game(seed)
    learner = online.LinearExpWeights(features, exploration=exploration, horizon=300, seed=seed)
    online.play(learner, [earlier] * 200)
    p, estimates = learner.probabilities(), estimates_by_draw(learner, losses)
    assert p.max() > 3 * p.min()
    np.testing.assert_allclose(p @ estimates, losses, atol=1e-10)
    assert p @ estimates**2 @ p <= 4 * np.abs(losses).max() ** 2
    assert np.abs(learner._rates().learning * estimates).max() <= 1


def test_the_variance_bound_is_met_exactly_by_losses_of_full_size():
    features, (earlier, losses) = linear_game(0)
    learner = online.LinearExpWeights(features, horizon=300)
    online.play(learner, [earlier] * 100)
    p = learner.probabilities()
    assert p @ estimates_by_draw(learner, np.sign(losses)) ** 2 @ p == pytest.approx(4)


@pytest.mark.parametrize(
    ("build", "radius"),
    [
        (online.LinearExpWeights, 1),
        (lambda features: online.LinearExpWeights(features, horizon=500, loss_range=(-1, 3)), 2),
        (lambda features: online.Exp3(len(features), loss_range=(-1, 1)), 1),
    ],
    ids=["practical", "lopsided-range", "exp3"],
)
def test_shifted_estimates_are_unbiased_for_every_difference_between_actions(build, radius):
    features, (earlier, losses) = linear_game(3)
    learner = build(features)
    online.play(learner, [earlier] * 50)
    mean = radius * learner.probabilities() @ estimates_by_draw(learner, losses)
    np.testing.assert_allclose(mean - mean[0], losses - losses[0], atol=1e-9)


@pytest.mark.parametrize(("kernel", "rank"), [(kernels.Gaussian(0.1), 7), (kernels.Sobolev(), 4)])
def test_kernel_bias_is_within_the_proxy_error(kernel, rank):
    points, moves = np.linspace(0, 0.8, 30), np.array([0.013, 0.41, 0.9])
    learner = online.KernelExpWeights(points, kernel, rank=rank, horizon=400, adversary_points=moves)
    online.play(learner, -kernel([0.3] * 200, points))
    p, error, gamma = learner.probabilities(), learner.proxy_error, learner._rates().exploration
    for losses in kernel(moves, points):
        bias = np.abs(p @ estimates_by_draw(learner, losses) - losses)
        assert 1e-3 * error < p @ bias <= error
        assert bias.max() <= error * (1 + np.sqrt(learner.leverage / gamma))


@pytest.mark.parametrize("seed", range(5))
def test_designs_keep_their_promises(seed):
    rng = np.random.default_rng(seed)
    rank = seed + 1
    features = rng.standard_t(2, size=(60, rank))
    features = np.vstack([features, features[:20], np.zeros((1, rank))])

    def leverage(design):
        assert design.min() >= 0
        assert design.sum() == pytest.approx(1)
        return max(f @ np.linalg.solve((features.T * design) @ features, f) for f in features)

    assert rank * (1 - 1e-9) <= leverage(designs.john(features)) <= 1.05 * rank
    assert online.LinearExpWeights(features, exploration="uniform", horizon=10**6).leverage == pytest.approx(
        leverage(designs.uniform(features))
    )
    members = np.flatnonzero(designs.spanner(features))
    assert np.abs(np.linalg.solve(features[members].T, features.T)).max() <= 1.01


def test_dependent_columns_are_dropped_and_small_units_are_kept():
    features = np.random.default_rng(0).normal(size=(20, 2))
    awkward = np.column_stack([1e9 * features[:, 0], 1e-9 * features[:, 1], features.sum(axis=1), np.zeros(20)])
    assert online.LinearExpWeights(awkward, horizon=1000).rank == 2
