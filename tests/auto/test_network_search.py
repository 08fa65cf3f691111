import numpy as np
import pytest

from banditcert.core.decisions import Candidates, Decisions
from banditcert.learning.auto import network_candidate
from banditcert.learning.auto.one_right import one_action_may_be_right
from banditcert.learning.auto.validation import Validation

ROWS, ACTIONS = 20_000, 8


def sectors(share_with_no_or_two_right, rng):
    """The right action is a sector of the plane. At one edge none is right, and at the other edge two are."""
    contexts = rng.uniform(-1, 1, (ROWS, 3)).astype(np.float32)
    right = ((np.arctan2(contexts[:, 0], contexts[:, 1]) / np.pi + 1) / 2 * ACTIONS).astype(int) % ACTIONS
    rewards = np.eye(ACTIONS)[right]
    edge = 1 - share_with_no_or_two_right
    rewards += np.roll(rewards, ACTIONS // 2, axis=1) * (contexts[:, 2:] > edge)
    rewards[contexts[:, 2] < -edge] = 0
    rows, actions = np.arange(ROWS), rng.integers(ACTIONS, size=ROWS)
    return Decisions(
        rows=rows,
        features=contexts,
        candidates=Candidates(ACTIONS),
        actions=actions,
        propensities=np.full(ROWS, 1 / ACTIONS),
        rewards=rewards[rows, actions],
    )


def network_for(share_with_no_or_two_right):
    rng = np.random.default_rng(0)
    validation = Validation(sectors(share_with_no_or_two_right, rng), rng)
    no_rival = np.full((len(validation.rows), ACTIONS), 1 / ACTIONS)
    return network_candidate.NetworkSearch(validation, work=8e9).thorough(no_rival).refit()


@pytest.mark.parametrize(("share", "link"), [(0, "softmax"), (0.5, "sigmoid")])
def test_the_link_suits_how_many_actions_are_right(share, link):
    assert network_for(share).link == link


def test_the_large_sigmoid_is_trained_when_the_pilot_wrongly_favours_the_softmax(monkeypatch):
    monkeypatch.setattr(network_candidate, "_NEARLY", 0)
    network = network_for(0.3)
    assert network.link == "sigmoid"
    assert len(network.layers) == 4  # the small network, which is the last resort, has three


def greedy_among_many(chance_of_a_right_action, rng, rows=10_000, actions=50):
    """Rewards and propensities of a logger whose favourite is right half the time, and that explores a fifth of it."""
    right = np.where(rng.random(rows) < 0.5, 0, rng.integers(1, actions, size=rows))
    taken = np.where(rng.random(rows) < 0.8, 0, rng.integers(actions, size=rows))
    rewards = (taken == right) * (rng.random(rows) < chance_of_a_right_action)
    return rewards, 0.2 / actions + 0.8 * (taken == 0)


@pytest.mark.parametrize(("chance", "expected"), [(1, True), (0.3, False)])
def test_rewards_of_rarely_taken_actions_count_towards_one_being_right(chance, expected):
    logs = (greedy_among_many(chance, np.random.default_rng(seed)) for seed in range(20))
    assert {one_action_may_be_right(*log) for log in logs} == {expected}
