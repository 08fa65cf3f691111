"""A cap or a budget holds on the list that is served, and the propensities are the chances that were really used."""

import json
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import banditcert as bc
from banditcert.cli import main
from banditcert.serving.balancing import balanced_draw, most_imbalance

COSTS = {"letter": 0.5, "call": 1.5}
CAPS = {
    "share": {"treat_at_most": 0.3},
    "budget": {"action_costs": COSTS, "budget": 0.2},
    "both": {"action_costs": COSTS, "budget": 0.2, "treat_at_most": 0.3},
    "rules": {"treat_at_most": 0.3, "method": "rules"},
}


def rewarded(log, rng):
    return log.assign(reward=2 + log.action.map({"none": 0, "letter": 4, "call": 6}) * log.x + rng.random(len(log)))


@cache
def capped(kind):
    rng = np.random.default_rng(0)
    log = rewarded(pd.DataFrame({"x": rng.random(2000), "action": rng.choice(["none", *COSTS], 2000)}), rng)
    settings = CAPS[kind] | ({} if kind == "rules" else {"model": LinearRegression()})
    return bc.learn(bc.read_log(log, shares="equal", reward_range=(0, 10)), control="none", **settings).policy


def keen(rows):
    return pd.DataFrame({"x": np.linspace(0.6, 1, rows)})


def fullness(kind, actions):
    """The share of the tightest cap that these actions use."""
    used = {"treat_at_most": np.mean(actions != "none"), "budget": np.mean([COSTS.get(each, 0) for each in actions])}
    return max(amount / CAPS[kind][name] for name, amount in used.items() if name in CAPS[kind])


def predict(policy, contexts, folder, *flags, status=0):
    policy.save(folder / "policy")
    contexts.to_csv(folder / "list.csv", index=False)
    words = ["predict", folder / "policy", folder / "list.csv", "--out", folder / "out.csv", "--seed", 0, *flags]
    assert main(list(map(str, words))) == status
    return None if status else pd.read_csv(folder / "out.csv")


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "things"), [(2, 1), (3, 1), (5, 2)])
def test_a_balanced_draw_keeps_each_rows_chances_and_nearly_the_totals(columns, things):
    rng = np.random.default_rng(0)
    chances, uses = rng.dirichlet(np.ones(columns), 12), rng.random((columns, things))
    chances[0] = np.eye(columns)[-1]
    drawn = np.array([balanced_draw(chances, uses, rng) for _ in range(300)])
    errors = (drawn[..., None] == np.arange(columns)).mean(0) - chances
    assert (np.abs(errors) <= 4 * np.sqrt(chances * (1 - chances) / 300) + (chances > 0) / 300).all()
    many = np.tile(chances, (2000, 1))  # independent draws would miss by about 30
    assert (np.abs(uses[balanced_draw(many, uses, rng)].sum(0) - many.sum(0) @ uses) <= most_imbalance(uses)).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", CAPS)
def test_a_keen_list_fills_the_cap_and_never_breaks_it(kind):
    for seed in range(10):
        assert 0.93 < fullness(kind, capped(kind).act(keen(1001 + seed), seed)[0]) <= 1


def test_those_who_gain_most_are_the_ones_treated():
    actions, _ = capped("share").act(keen(1000), 0)
    assert np.mean(actions[-280:] == "call") > 0.97
    assert np.mean(actions[:700] == "none") > 0.97


@pytest.mark.parametrize("kind", ["rules", "both"])
def test_the_propensities_are_the_chances_of_what_is_drawn(kind):
    """The inverse of a true propensity, where some action is drawn, has a mean of 1."""
    contexts = keen(20_000)
    actions, propensities = capped(kind).act(contexts, 0)
    for action in ("none", *COSTS):
        weights = (actions == action) / propensities
        assert abs(weights.mean() - 1) < 4 * weights.std() / np.sqrt(len(contexts))
    assert propensities.min() >= 0.01 / 3 - 1e-12


@pytest.mark.parametrize("contexts", [pd.DataFrame({"x": np.linspace(0, 0.8, 500)}), keen(99), {"x": 0.99}])
def test_a_list_that_fits_and_a_few_requests_are_played_as_certified(contexts):
    policy = capped("share")
    actions, propensities = policy.act(contexts, 0)
    own = policy.probabilities(contexts)
    assert propensities.tolist() == own[np.arange(len(own)), list(map(policy.actions.index, actions))].tolist()


@pytest.mark.parametrize("kind", CAPS)
@pytest.mark.parametrize("rows", [1, 7, 400])
def test_predict_keeps_the_cap_on_a_file_of_any_size_in_many_batches(kind, rows, tmp_path, capsys):
    with patch("banditcert.logs.limits._BATCH_ROWS", 64):
        written = predict(capped(kind), keen(rows), tmp_path, "--json")
    assert fullness(kind, written.action) <= 1
    assert json.loads(capsys.readouterr().out)["held_back"] > 0
    assert np.allclose(written.filter(like="p_").sum(axis=1), 1)
    assert all(row[f"p_{row.action}"] > 0 for _, row in written.iterrows())


def test_a_rationed_list_is_a_log_that_certifies(tmp_path):
    contexts = pd.DataFrame({"x": np.random.default_rng(1).uniform(0.6, 1, 6000)})
    log = rewarded(predict(capped("rules"), contexts, tmp_path, "--as-log"), np.random.default_rng(2))
    found = bc.evaluate(bc.read_log(log, reward_range=(0, 10)), bc.Always("call"))
    assert found.verdict == "better"
    assert found.lower < 2.5 + 6 * 0.8 < found.upper


def test_rows_that_must_be_treated_count_and_too_many_are_refused(tmp_path, capsys):
    def offering(forced):
        return keen(400).assign(allowed=["letter|call"] * forced + ["none|letter|call"] * (400 - forced))

    written = predict(capped("share"), offering(100), tmp_path, "--candidates", "allowed")
    assert (written.action[:100] != "none").all()
    assert (written.action != "none").sum() == 120
    predict(capped("share"), offering(121), tmp_path, "--candidates", "allowed", status=2)
    assert "treat_at_most cannot be kept" in capsys.readouterr().err
