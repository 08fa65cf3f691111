import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, softmax

import banditcert as bc
from banditcert.learning.selection import folds, simplest_within_noise
from banditcert.policies.choice import draw


def chosen(result):
    (trial,) = (trial for trial in result.certificate.trials if trial["chosen"])
    return trial["learner"]


def value(result, contexts, means):
    return (result.policy.probabilities(contexts) * means).sum(1).mean()


def clicks(contexts, means, rng, logger=None):
    logger = np.full(means.shape, 1 / means.shape[1]) if logger is None else logger
    actions = draw(logger, rng)
    return bc.Log(contexts, actions, rng.random(len(means)) < means[np.arange(len(means)), actions], logger)


@pytest.mark.slow
def test_trees_win_on_steps_categories_and_missing_numbers(table):
    log, contexts, means = table
    result = bc.learn(log)
    assert "trees" in chosen(result)
    assert result.certificate.lower < value(result, contexts, means) > means.max(1).mean() - 0.02


@pytest.mark.slow
def test_without_lightgbm_there_are_no_trees_and_a_note_says_so(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    for module in ("boosting", "trees"):
        monkeypatch.delitem(sys.modules, f"banditcert.learning.auto.{module}", raising=False)
    certificate = bc.learn(table[0]).certificate
    assert not any("trees" in trial["learner"] for trial in certificate.trials)
    assert any("LightGBM could not be loaded" in note for note in certificate.notes)
    assert certificate.verdict == "better"


@pytest.mark.slow
def test_a_fast_fit_finds_a_bent_boundary_and_repeats():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 2))
    means = np.eye(2)[(x[:, 0] * x[:, 1] > 0).astype(int)]
    log = clicks(x, means, rng)
    result = bc.learn(log, effort="fast")
    assert (chosen(result), value(result, x, means) > 0.95) == ("softmax-network", True)
    assert bc.learn(log, effort="fast").certificate == result.certificate


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_single_action_does_not_win_a_small_log_with_many_actions(seed):
    rng = np.random.default_rng(seed)
    centres, labels = rng.normal(size=(100, 30)), rng.integers(100, size=3000)
    x, means = centres[labels] + 2.5 * rng.normal(size=(3000, 30)), np.eye(100)[labels]
    result = bc.learn(clicks(x, means, rng, softmax(0.3 * x @ centres.T, 1)), effort="fast")
    assert value(result, x, means) > 0.2  # any single action earns 0.01, and the logger 0.29


def informed_logger(means_of, is_sparse=False):
    """A small log whose logger favours each context's own action, of ten. Also the contexts and the true means."""
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(10, 30)), rng.integers(10, size=1000)
    x = centres[labels] + 2.5 * rng.normal(size=(1000, 30))
    means, logger = means_of(np.eye(10)[labels]), softmax(0.1 * x @ centres.T, 1)
    x = csr_array(np.hstack([x, np.eye(1000)])) if is_sparse else x
    return clicks(x, means, rng, logger), x, means, (logger * means).sum(1).mean()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_with_few_rewards_a_good_logger_is_imitated(is_sparse, tmp_path):
    log, x, means, logger_value = informed_logger(lambda is_own: 0.15 * is_own, is_sparse)
    result = bc.learn(log, effort="fast")
    assert chosen(result) == "imitation"
    assert value(result, x, means) > logger_value > 3 * means.mean(0).max()
    result.policy.save(tmp_path)
    assert bc.load_policy(tmp_path).probabilities(x) == pytest.approx(result.policy.probabilities(x))


def test_a_single_action_that_beats_a_good_logger_is_kept():
    log, x, _, _ = informed_logger(lambda is_own: np.where(np.arange(10) == 3, 0.9, 0.15 * is_own))
    result = bc.learn(log, effort="fast")
    assert "imitation" in [trial["learner"] for trial in result.certificate.trials]
    assert (result.policy.probabilities(x).argmax(1) == 3).all()


@pytest.mark.slow
def test_a_fast_fit_trains_long_enough_for_wide_contexts_and_many_actions():
    rng = np.random.default_rng(0)
    means = np.eye(25)[rng.integers(25, size=30_000)]
    # Each action is right in two opposite clusters, which no linear model can tell from the others.
    clusters = means @ rng.normal(size=(25, 16)) * rng.choice([-1, 1], (30_000, 1))
    x = (rng.normal(clusters, 0.3) @ rng.normal(size=(16, 600))).astype(np.float32)
    assert value(bc.learn(clicks(x, means, rng), effort="fast"), x, means) > 0.98


@pytest.mark.slow
def test_a_fast_fit_loads_neither_lightgbm_nor_torch():
    code = (
        "import sys, banditcert as bc; bc.learn(bc.Log([0, 1, 2] * 20, [0, 1] * 30, [0, 1] * 30, [0.5] * 60), "
        "effort='fast'); sys.exit(bool({'lightgbm', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("effort", ["slow", 1, ["fast"]])
def test_a_bad_effort_is_named(table, effort):
    with pytest.raises(bc.InputError, match="effort must be 'fast' or 'default'"):
        bc.learn(table[0], effort=effort)


@pytest.mark.slow
def test_contexts_that_move_every_actions_reward_alike_leave_the_best_action():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 4))
    result = bc.learn(clicks(x, expit(np.abs(x[:, :1]) * 2 - 2 + [0, 0.5, 0.1]), rng))
    assert chosen(result) == "best-action"
    assert (result.policy.probabilities(x).argmax(1) == 1).all()


@pytest.mark.slow
def test_the_policy_keeps_to_what_the_logger_covers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 3))
    means = expit(np.column_stack([2 * np.sin(3 * x[:, 1]), -2 * np.sin(3 * x[:, 1]), np.full(len(x), 2.5)]))
    logger = np.where(x[:, :1] > 0, [0.49995, 0.49995, 0.0001], 1 / 3)
    result = bc.learn(clicks(x, means, rng, logger))
    plays_it = result.policy.probabilities(x).argmax(1) == 2
    assert chosen(result).endswith("covered")
    assert plays_it[x[:, 0] > 0.3].mean() < 0.05 < 0.8 < plays_it[x[:, 0] < 0].mean()
    assert result.certificate.lower > 0.75


def test_a_uniform_logger_covers_every_policy(table, monkeypatch):
    monkeypatch.setattr("banditcert.learning.auto.choice.Judge.coverage", lambda *_: 0.9)
    result = bc.learn(table[0], effort="fast")
    assert chosen(result) != "best-action"
    assert not any("covered" in trial["learner"] for trial in result.certificate.trials)


def test_an_action_that_is_seldom_offered_is_played_when_it_is():
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=(6000, 1)), rng.integers(2, 40, size=6000)
    shown = np.column_stack([np.zeros(6000, int), np.ones(6000, int), rare])
    means = np.column_stack([np.where(x > 0, [0.7, 0.1], [0.1, 0.7]), np.full(6000, 0.95)])
    places = rng.integers(3, size=6000)
    rewards = rng.random(6000) < means[np.arange(6000), places]
    log = bc.Log(x, shown[np.arange(6000), places], rewards, np.full(6000, 1 / 3), candidates=shown)
    result = bc.learn(log, effort="fast")
    assert not any("covered" in trial["learner"] or trial["score"] for trial in result.certificate.trials)
    assert result.policy.probabilities(x, candidates=shown)[:, 2].mean() > 0.6


ROWS = np.arange(200)
AWKWARD = {
    "ten rows": (ROWS[:10] / 7, ROWS[:10] % 2, ROWS[:10] % 3 == 0),
    "no context": (None, ROWS % 2, ROWS % 3 == 0),
    "a constant context": (np.ones((200, 2)), ROWS % 2, ROWS % 3 == 0),
    "only categories": (pd.DataFrame({"city": list("abcde") * 40}), ROWS % 2, ROWS % 3 == 0),
    "no reward": (np.sin(ROWS), ROWS % 2, ROWS < 0),
    "always a reward": (np.sin(ROWS), ROWS % 2, ROWS >= 0),
    "one reward": (np.sin(ROWS), ROWS % 2, ROWS == 5),
    "few rows an action": (np.sin(ROWS), ROWS % 40, ROWS % 3 == 0),
    "more columns than rows": (np.sin(np.outer(ROWS, np.arange(300))), ROWS % 2, ROWS % 3 == 0),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_log_gives_a_policy_that_can_be_saved(name, effort, tmp_path):
    contexts, actions, rewards = AWKWARD[name]
    result = bc.learn(bc.Log(contexts, actions, rewards, np.full(len(actions), 1 / len(set(actions)))), effort=effort)
    result.policy.save(tmp_path)
    assert bc.load_policy(tmp_path).probabilities({} if contexts is None else contexts).sum(1) == pytest.approx(1)
    assert np.isfinite([trial["score"] for trial in result.certificate.trials]).all()


def test_folds_validate_each_row_once_and_keep_users_whole():
    users = np.random.default_rng(0).integers(30, size=500)
    splits = list(folds(500, users, np.random.default_rng(0)))
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(500))
    assert all(len(fit) + len(held) == 500 and not set(users[fit]) & set(users[held]) for fit, held in splits)


@pytest.mark.parametrize(
    ("leads", "winner"), [([0, 1.0, 1.2], 0), ([0, 1.2, 1.4], 1), ([0, 0.5, 1.4], 2), ([0, -3, -1], 0)]
)
def test_the_simplest_candidate_within_noise_wins(leads, winner):
    """Any two candidates' losses differ with a standard error of 1."""
    noise = np.hstack([np.eye(3), -np.eye(3)]) * 3
    assert simplest_within_noise(noise - np.array(leads)[:, None]) == winner


@pytest.mark.slow
@pytest.mark.parametrize("effort", ["fast", "default"])
def test_pure_noise_leaves_one_action(effort):
    rng = np.random.default_rng(0)
    assert (
        chosen(bc.learn(clicks(rng.normal(size=(2000, 5)), np.full((2000, 4), 0.1), rng), effort=effort))
        == "best-action"
    )
