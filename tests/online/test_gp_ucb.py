"""GP-UCB, alone and as the kernel bandit's adviser."""

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.core.errors import InputError
from banditcert.online import adversaries

POINTS = np.linspace(0, 1, 30)
KERNEL = kernels.Gaussian(0.1)


def test_it_plays_the_least_lower_limit_of_the_exact_gaussian_process():
    kernel, rng = kernels.Matern(0.3, 1.5), np.random.default_rng(0)
    learner, played, losses = online.GPUCB(POINTS, kernel, width=3, tolerance=1e-9, loss_range=(2, 8)), [], []
    prior = 9 * (1 + 4 * kernel(POINTS, POINTS))
    for point in rng.integers(30, size=25):
        played.append(point)
        losses.append(rng.uniform(2, 8))
        learner.update(point, losses[-1])
        weights = np.linalg.solve(prior[np.ix_(played, played)] + 9 * np.eye(len(played)), prior[played])
        limits = (np.array(losses) - 5) @ weights - 3 * np.sqrt(prior.diagonal() - (weights * prior[played]).sum(0))
        assert learner.act() == (limits.argmin(), 1.0)
    for action, loss in ((30, 5), (0, 9), (0, np.nan)):
        with pytest.raises(InputError):
            learner.update(action, loss)


def test_the_adviser_is_judged_by_unbiased_estimates():
    learner, losses = online.KernelExpWeights(POINTS[::4], KERNEL, rank=8), np.linspace(-1, 1, 8) ** 3
    online.play(learner, [-losses] * 10)
    choice, chances, mean = learner._adviser.choice(), learner.probabilities(), 0
    for action, chance in enumerate(chances):
        mean += chance * learner._prompt_estimate(action, losses[action]).for_adviser[1]
    weights = learner._actions.weigh(-learner._rates().learning * learner._totals).occupancy()
    rivals = np.array([weights, learner._actions.exploration.occupancy()])
    np.testing.assert_allclose(mean, losses[choice] - rivals @ losses, atol=1e-9)


def test_a_batch_of_draws_is_spread_out_and_dropping_it_changes_nothing():
    learner = online.KernelExpWeights(POINTS, KERNEL)
    before, favourites = learner.probabilities(), set()
    for _ in range(40):
        favourites.add(learner.probabilities().argmax())
        learner.draw()
    assert len(favourites) > 8
    for ticket in learner.open_tickets:
        learner.drop(ticket)
    assert learner.probabilities().tolist() == before.tolist()


@pytest.mark.slow
def test_the_default_follows_gp_ucb_only_where_that_does_well():
    def regrets(losses, loss_range):
        bandits = [
            online.KernelExpWeights(POINTS, KERNEL, adviser=each, loss_range=loss_range) for each in (True, False)
        ]
        return [
            online.play(each, losses).regret for each in (*bandits, online.GPUCB(POINTS, KERNEL, loss_range=loss_range))
        ]

    moves = adversaries.iid([0.2, 0.2, 0.8], 1500)
    default, weights_alone, ucb = regrets(list(adversaries.kernel_losses(POINTS, KERNEL, moves, weight=-1)), (-1, 0))
    assert max(default, ucb) < 0.75 * weights_alone
    default, weights_alone, ucb = regrets(list(adversaries.pursuit(POINTS, KERNEL, 1500, memory=1)), (0, 1))
    assert max(default, weights_alone) < ucb / 2
