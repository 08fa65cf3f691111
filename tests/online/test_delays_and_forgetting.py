"""Many open tickets, feedback in batches, and half-lives. test_interface.py has what holds for every learner."""

from functools import partial

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.core.errors import InputError
from banditcert.online import tickets

POINTS = np.linspace(0, 1, 12)
KERNEL = kernels.Gaussian(0.3)
BUMPS = KERNEL([0.2, 0.9], POINTS)
LEARNERS = {
    "hedge": partial(online.Hedge, 12),
    "exp3": partial(online.Exp3, 12),
    "kernel": partial(online.KernelExpWeights, POINTS, KERNEL),
}


@pytest.mark.slow
def test_a_draw_past_the_limit_loses_nothing():
    learner = online.Exp3(3)
    for _ in range(tickets.MAX_OPEN_TICKETS):
        learner.draw()
    state = learner._rng.bit_generator.state
    with pytest.raises(InputError, match=r"100,000 tickets are open.*`drop`"):
        learner.draw()
    assert (learner._rng.bit_generator.state, len(learner.open_tickets)) == (state, 100_000)
    learner.drop(learner.open_tickets[0])
    assert learner.draw().id == 100_000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exp3", "kernel"])
@pytest.mark.parametrize("batch", [100, 1000])
def test_batches_cost_little_more_than_the_first_one(name, batch):
    learner, rng, losses, regret = LEARNERS[name](loss_range=(0, 1)), np.random.default_rng(0), 1 - BUMPS[0], 0
    for _ in range(6000 // batch):
        regret += batch * (learner.probabilities() @ losses - losses.min())
        for ticket in [learner.draw() for _ in range(batch)][::-1]:
            learner.settle(ticket.id, float(rng.random() < losses[ticket.action]))
    prompt_bound = np.sqrt(2 * 6000 * 12 * np.log(12))
    assert regret < prompt_bound + batch * (losses.mean() - losses.min())


def test_a_loss_counts_half_after_a_half_life_however_late_it_comes():
    learner = online.Hedge(2, half_life=3)
    first = learner.draw()
    for _ in range(3):
        learner.update(0, [0.0, 1.0])
    learner.settle(first.id, [1.0, 0.0])
    weights = 0.5 ** (np.array([3, 2, 1, 0]) / 3)
    eta = np.sqrt(8 * np.log(2) / (weights @ weights + 1))
    odds = np.exp(-eta * np.array([weights[0], weights[1:].sum()]))
    np.testing.assert_allclose(learner.probabilities(), odds / odds.sum())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hedge", "exp3", "kernel"])
def test_a_half_life_follows_a_lasting_change(name):
    losses = [1 - BUMPS[0]] * 3000 + [1 - BUMPS[1]] * 1000
    regrets = [online.play(LEARNERS[name](half_life=each, loss_range=(0, 1)), losses).regret for each in (None, 150)]
    assert regrets[1] < min(regrets[0], 0) - 100


def test_exploration_stops_shrinking_under_a_half_life():
    learner, least = online.KernelExpWeights(POINTS, KERNEL, half_life=20, exploration="uniform"), []
    for _ in range(2):
        online.play(learner, [BUMPS[0]] * 1000)
        least.append(learner.probabilities().min())
    assert least[1] == pytest.approx(least[0], rel=0.05)
