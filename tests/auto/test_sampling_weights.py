"""Learning from a log that keeps only some of its decisions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import banditcert as bc
from banditcert.learning.auto import samples
from banditcert.learning.auto.networks import one_action_may_be_right
from banditcert.learning.training_data import TrainingData

CONTEXTS = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 3)), columns=list("xyz"))


def thinned_log(means, weigh):
    """A uniform logger's rows, each kept with the chance 1/weigh(rewards)."""
    rng = np.random.default_rng(1)
    actions = rng.integers(3, size=len(means))
    rewards = rng.random(len(means)) < means[np.arange(len(means)), actions]
    frame = CONTEXTS.assign(action=actions, reward=rewards * 1, propensity=1 / 3, sample_weight=weigh(rewards))
    return bc.read_log(frame[rng.random(len(frame)) * frame.sample_weight < 1])


def decisions_of(log):
    return TrainingData.of(log, np.random.default_rng(0)).decisions(with_counts=True)


def test_auto_learns_from_every_reward_of_a_log_that_was_thinned_by_outcome():
    means = expit(0.7 * CONTEXTS.to_numpy() - 4.5)
    result = bc.learn(thinned_log(means, lambda rewards: np.where(rewards, 1, 30)), effort="fast")
    value = (result.policy.probabilities(CONTEXTS) * means).sum(1).mean()
    assert (value - means.mean()) / (means.max(1).mean() - means.mean()) > 0.9
    (score,) = (trial["score"] for trial in result.certificate.trials if trial["chosen"])
    assert score == pytest.approx(value, rel=0.25)


@pytest.mark.parametrize("method", ["auto", "rules"])
def test_the_few_rows_that_stand_for_most_users_decide_the_action(method):
    is_common = np.random.default_rng(2).random(len(CONTEXTS)) < 0.88
    means = np.where(is_common[:, None], [0.1, 0.7, 0.1], [0.7, 0.1, 0.1])
    log = thinned_log(means, lambda _: np.where(is_common, 200, 1))
    policy = bc.learn(log, method, **({"effort": "fast"} if method == "auto" else {})).policy
    assert policy.probabilities(CONTEXTS[:1000])[:, 1].mean() > 0.9


def test_a_sample_of_a_thinned_log_stands_for_the_whole_in_any_unit_of_weight():
    decisions = decisions_of(thinned_log(np.full((len(CONTEXTS), 3), 0.02), lambda rewards: np.where(rewards, 1, 10)))
    sample, rescaled = (
        samples.draw(each, np.arange(len(each)), 1000, np.random.default_rng(0))
        for each in (decisions, replace(decisions, counts=1e4 * decisions.counts))
    )
    assert (len(sample), samples.mean_reward(sample)) == (1000, pytest.approx(0.02, rel=0.1))
    assert rescaled.counts == pytest.approx(sample.counts, rel=1e-5)


def test_thinning_does_not_hide_that_one_action_is_right():
    means = np.eye(3)[CONTEXTS.to_numpy().argmax(1)]
    assert one_action_may_be_right(decisions_of(thinned_log(means, lambda rewards: np.where(rewards, 5, 50))))
