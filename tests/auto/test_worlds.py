import numpy as np
import pytest
from scipy.special import expit, softmax

import banditcert as bc
from banditcert.policies.choice import draw


def in_world(means, rows, continuous=False, features=4):
    """auto's result, and the share of the possible gain over the logger that it takes."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((rows + 5000, features))
    expected, logger = means(contexts), softmax(0.5 * contexts[:, :1] * [1, 0, -1], 1)
    actions = draw(logger, rng)
    mean = expected[np.arange(len(actions)), actions]
    rewards = mean + rng.uniform(-0.1, 0.1, len(mean)) if continuous else rng.random(len(mean)) < mean
    result = bc.learn(bc.Log(contexts[:rows], actions[:rows], rewards[:rows], logger[:rows]))
    policies = result.policy.probabilities(contexts[rows:]), logger[rows:]
    ours, theirs = ((policy * expected[rows:]).sum(1).mean() for policy in policies)
    return result.certificate, (ours - theirs) / (expected[rows:].max(1).mean() - theirs)


@pytest.mark.slow
def test_auto_finds_what_no_plain_model_can():
    certificate, share = in_world(lambda x: expit(3 * np.outer(x[:, 0] * x[:, 1], [1, 0, -1])), 6000, features=3)
    (chosen,) = (trial for trial in certificate.trials if trial["chosen"])
    assert "network" in chosen["learner"] or "trees" in chosen["learner"]
    assert (certificate.verdict, share > 0.85) == ("better", True)


@pytest.mark.slow
def test_auto_with_rare_rewards():
    certificate, share = in_world(lambda x: expit(0.8 * x[:, 1:] - 4.2), 30_000)
    assert (certificate.logging_value, certificate.verdict) == (pytest.approx(0.02, abs=0.004), "better")
    assert share > 0.85


@pytest.mark.slow
def test_auto_with_continuous_rewards():
    _, share = in_world(lambda x: 0.5 + 0.2 * np.tanh(x[:, :1]) + 0.15 * np.tanh(x[:, 1:]), 4000, True)
    assert share > 0.95


@pytest.mark.slow
def test_auto_where_contexts_do_not_matter():
    assert in_world(lambda x: np.tile([0.4, 0.55, 0.45], (len(x), 1)), 6000)[1] > 0.9
