import numpy as np
import pytest
from scipy.special import expit, softmax

import banditcert as bc
from banditcert.core.decisions import Candidates, Decisions
from banditcert.learning.auto.network_training import Network
from banditcert.learning.auto.networks import NetworkSearch, NetworkSize, one_action_may_be_right
from banditcert.learning.auto.samples import draw
from banditcert.learning.auto.validation import Validation


def logged(features, actions, rewards, propensities, action_count):
    return Decisions(
        rows=np.arange(len(actions)),
        features=features.astype(np.float32),
        candidates=Candidates(action_count),
        actions=actions,
        propensities=np.broadcast_to(propensities, len(actions)),
        rewards=1.0 * rewards,
    )


@pytest.mark.slow
def test_auto_learns_many_classes_from_few_rewards():
    """About 400 training rows are rewarded. Each class is four clusters, so a linear policy earns under 0.8."""
    rng = np.random.default_rng(0)
    labels = rng.integers(26, size=19_000)
    centres = 0.7 * rng.normal(size=(26, 1, 10)) + 0.9 * rng.normal(size=(26, 4, 10))
    contexts = rng.normal(centres[labels, rng.integers(4, size=len(labels))], 0.4) @ rng.normal(size=(10, 16))
    actions = rng.integers(26, size=15_000)
    result = bc.learn(bc.Log(contexts[:15_000], actions, actions == labels[:15_000], np.full(15_000, 1 / 26)))
    reward = result.policy.probabilities(contexts[15_000:])[np.arange(4000), labels[15_000:]].mean()
    assert result.certificate.lower < reward > 0.92


def sectors(share_with_no_or_two_right, rng, rows=10_000, count=16):
    """The right action is a sector of the plane. At one edge none is right, and at the other edge two are."""
    contexts = rng.uniform(-1, 1, (rows, 3))
    right = ((np.arctan2(contexts[:, 0], contexts[:, 1]) / np.pi + 1) / 2 * count).astype(int) % count
    rewards, edge = np.eye(count)[right], 1 - share_with_no_or_two_right
    rewards += np.roll(rewards, count // 2, axis=1) * (contexts[:, 2:] > edge)
    rewards[contexts[:, 2] < -edge] = 0
    actions = rng.integers(count, size=rows)
    return logged(contexts, actions, rewards[np.arange(rows), actions], 1 / count, count)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "link"), [(0, "softmax"), (0.5, "sigmoid")])
def test_validation_finds_the_link_that_suits_how_many_actions_are_right(share, link):
    rng = np.random.default_rng(0)
    validation = Validation(sectors(share, rng), rng)
    candidates = NetworkSearch(validation, NetworkSize((48, 48), 30, 1e10, is_quick=False)).candidates()
    assert min(candidates, key=validation.error).refit().link == link


@pytest.mark.parametrize(("name", "link"), [("sigmoid", expit), ("softmax", lambda logits: softmax(logits, 1))])
def test_a_network_finds_the_chances_although_rewarded_rows_are_favoured(name, link):
    rng, chances = np.random.default_rng(0), np.array([0.6, 0.2, 0.1, *[0.1 / 7] * 7])
    actions = rng.integers(10, size=60_000)
    decisions = logged(np.zeros((60_000, 1)), actions, rng.random(60_000) < chances[actions], 0.1, 10)
    sample = draw(decisions, np.arange(60_000), 40_000, rng)
    network = Network((8,), name, 0, sample, rng)
    network.train(sample, 200_000)
    assert link(network.logits(np.zeros((1, 1), np.float32)))[0] == pytest.approx(chances, abs=0.025)


def greedy_among_many(chance_of_a_right_action, rng, rows=10_000, count=50):
    """The logger's favourite is right half the time, and it explores a fifth of the time."""
    right = np.where(rng.random(rows) < 0.5, 0, rng.integers(1, count, size=rows))
    taken = np.where(rng.random(rows) < 0.8, 0, rng.integers(count, size=rows))
    rewards = (taken == right) * (rng.random(rows) < chance_of_a_right_action)
    return logged(np.ones((rows, 1)), taken, rewards, 0.2 / count + 0.8 * (taken == 0), count)


@pytest.mark.parametrize(("chance", "expected"), [(1, True), (0.3, False)])
def test_rewards_of_rarely_taken_actions_count_towards_one_being_right(chance, expected):
    logs = (greedy_among_many(chance, np.random.default_rng(seed)) for seed in range(20))
    assert {one_action_may_be_right(log) for log in logs} == {expected}
