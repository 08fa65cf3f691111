"""Logs with odd features, rewards or propensities get a true answer, or an error that names the cause."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import CONTEXTS, changed, limits


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing", "london-principle"])
def test_with_no_features_the_best_action_is_learned(shell, shop, method):
    log = shop().drop(columns=["x", "city"])
    log["reward"] = np.random.default_rng(1).random(len(log)) < np.where(log.action == 2, 0.8, 0.3)
    assert shell.learn(log, "--method", method, with_report=True)["verdict"] == "better"
    assert (shell.predict(CONTEXTS).p_2 > 0.9).all()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"method": "catoni"}, {"method": "catoni", "prior": np.zeros((3, 2))}])
def test_a_row_of_zeros_has_probabilities(shop, settings):
    log = shop()
    contexts = np.column_stack([log.x, log.x**2]) * (log.index % 7 > 0)[:, None]
    policy = bc.learn(bc.Log(contexts, log.action, log.reward, log.propensity), **settings).policy
    assert policy.probabilities(np.zeros((1, 2))).sum() == pytest.approx(1)


def test_text_and_empty_cells_are_encoded_from_training_rows_only(shell, shop):
    log = shop().assign(day=range(2000))
    log.loc[::9, "x"], log.loc[::11, "city"], log.loc[1900:, "city"] = None, None, "Late"
    assert shell.learn(log, "--time", "day")["verdict"] == "better"
    assert bc.load_policy("policy").encoding.features[1].categories == ("", "Malmö", "Oslo")
    predicted = shell.predict(pd.DataFrame({"x": [2, None], "city": ["Unheard of", None]}))
    assert predicted.action[0] == "1"
    assert predicted.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1, 1])


@pytest.mark.slow
def test_indexes_timestamps_and_ids_are_left_out_aloud(shell, shop, clean):
    rng, moments = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2000, freq="h")
    extra = {
        "when": moments,
        "day": moments.strftime("%d %b %Y"),
        "created_at": 1_700_000_000 + rng.integers(1000, size=2000),
        "request": [f"r{number:x}" for number in rng.permutation(2000)],
        "ticket": rng.permutation(2000) + 5000,
    }
    printed = shell.run(
        "learn", shell.write(shop().assign(**extra).to_csv().encode()), "--out", "policy", "--effort", "fast"
    )
    for name in ("Unnamed: 0", *extra):
        assert f"{name!r} is not used as a feature" in printed
    assert limits(bc.load_policy("policy").certificate) == limits(clean.certificate)


def test_a_feature_whose_values_happen_to_differ_is_kept(shop):
    income = np.random.default_rng(0).choice(10**9, 2000, replace=False)
    policy = bc.learn(bc.read_log(shop().assign(income=income)), effort="fast").policy
    assert [feature.name for feature in policy.encoding.features] == ["x", "city", "income"]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("propensity", 0, "cannot be the probability"),
        ("propensity", -0.2, "not a probability"),
        ("propensity", None, "an empty cell"),
        ("propensity", 1.2, "not a probability"),
        ("propensity", 30, "percent"),
        ("propensity", "30%", "percent"),
        ("reward", 2, "--reward-range"),
        ("reward", None, "an empty cell"),
        ("action", None, "is no action"),
        ("x", "f", "is not a number"),
        ("x", "oops", "is not a number"),
    ],
)
def test_a_bad_cell_is_named(shell, shop, column, value, cause):
    message = shell.refusal(changed(shop(), column, 41, value))
    assert f"column {column!r}, row 42" in message
    assert cause in message


def test_a_missing_propensity_is_never_assumed(shell, shop):
    assert "Is it 'pscore'? Name it with --propensity" in shell.refusal(shop().rename(columns={"propensity": "pscore"}))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing"])
@pytest.mark.parametrize("seed", range(3))
def test_one_freak_row_wins_nothing(shell, shop, method, seed):
    log = shop().assign(reward=np.random.default_rng(seed).integers(2, size=2000))
    log.loc[5, ["reward", "propensity"]] = 1, 1e-9
    log["target"] = 1 / 3
    for certificate in (
        shell.learn(log, "--method", method, "--seed", seed, "--ignore", "target", with_report=seed == 0),
        shell.evaluate(log, "--target-propensity", "target"),
    ):
        assert (certificate["verdict"], certificate["lower"] <= certificate["logging_value"]) == ("inconclusive", True)
        assert "effective sample size" in certificate["warnings"][0]


def test_a_deterministic_log_says_so(shell, shop):
    certificate = shell.learn(shop().assign(propensity=1, action=lambda log: (log.x > 0).astype(int)))
    assert certificate["verdict"] == "inconclusive"
    assert "deterministic log cannot show what other actions earn" in certificate["reason"]


@pytest.mark.slow
def test_an_action_that_the_log_never_took_leaves_the_limits_wide(shell, shop):
    shell.learn(shop())
    narrow = shop(4000, seed=1).query("action != 1").assign(propensity=lambda log: log.propensity / 0.7)
    narrow = narrow.assign(target=1.0 * ((narrow.x < 0) & (narrow.action == 0)))
    certificate = shell.evaluate(narrow.drop(columns="target"), "--policy", "policy")
    assert "support" in certificate["warnings"][0]
    # Half of the play earns 0.8, and the other half could earn anything.
    assert 0.3 < certificate["lower"] < 0.42
    assert certificate["upper"] > 0.88
    # One column cannot tell that from a policy that avoids the unrewarded rows.
    certificate = shell.evaluate(narrow, "--target-propensity", "target")
    assert (certificate["certified_by"], "support" in certificate["reason"]) == ("nothing", True)


@pytest.mark.slow
def test_rewards_as_true_and_false(shell, shop, clean):
    for words in (["false", "true"], ["False", "True"], ["FALSE", "TRUE"], ["f", "t"], ["No", "Yes"]):
        log = shop().assign(reward=np.array(words)[shop().reward])
        assert limits(shell.learn(log)) == limits(clean.certificate)


def test_limits_are_in_the_declared_units(shell, shop, clean):
    certificate = shell.learn(shop().assign(reward=shop().reward * 125 - 5), "--reward-range", -5, 120)
    assert certificate["lower"] == pytest.approx(125 * clean.certificate.lower - 5)
    assert certificate["improvement_lower"] == pytest.approx(125 * clean.certificate.improvement_lower)


def test_a_cost_has_the_right_sign(shell, shop, clean):
    def costs(log):
        return log.assign(reward=1 - log.reward).rename(columns={"reward": "loss"})

    certificate = shell.learn(costs(shop()), "--cost", "loss")
    assert (certificate["verdict"], certificate["upper"]) == ("better", pytest.approx(1 - clean.certificate.lower))
    assert certificate["improvement_lower"] == clean.certificate.improvement_lower
    assert shell.evaluate(costs(shop(seed=1)), "--policy", "policy", "--reward", "loss")["verdict"] == "better"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing", "metelli"])
def test_degenerate_logs_give_no_nan(shell, shop, method):
    for log in (shop(400).assign(reward=1), shop(400).assign(reward=0), shop(12)):
        assert shell.learn(log, "--method", method, with_report=True)["verdict"] == "inconclusive"
    assert "one action" in shell.refusal(shop().assign(action=0), "--method", method)
    assert "3 rows" in shell.refusal(shop(3), "--method", method)
    assert "no rows" in shell.refusal(shop(0), "--method", method)
    for log in (shop(1), shop(3), shop().assign(reward=0)):
        assert shell.evaluate(log.assign(t=0), "--target-propensity", "t")["verdict"] == "inconclusive"


def test_a_bound_that_needs_the_whole_distribution_names_those_that_do_not(shell, shop):
    varying = shop().assign(propensity=lambda log: log.propensity + 0.01 * np.sign(log.x))
    assert "auto, rules, london, catoni, log-smoothing" in shell.refusal(varying, "--method", "exp-smoothing")
    assert shell.learn(shop(), "--method", "exp-smoothing")["certified_by"] == "pac-bayes"


def test_a_distribution_must_be_one(shell, shop):
    assert "sum to 1.1" in shell.refusal(shop().assign(p_0=0.5, p_1=0.3, p_2=0.3))
    assert "disagrees" in shell.refusal(shop().assign(p_0=0.3, p_1=0.5, p_2=0.2))


@pytest.mark.slow
def test_sizes_past_the_limits_are_refused(shell, shop):
    log = shop(6000)
    assert "limit of 1,000 actions" in shell.refusal(log.assign(action=log.index))
    with pytest.raises(bc.InputError, match="limit is 10,000"):
        bc.learn(bc.Log(np.broadcast_to(0.0, (6000, 10**6)), log.action, log.reward, log.propensity), effort="fast")


OPEN_BANDIT = Path(__file__).parents[3] / "shared/data/obd/men-bts.csv.gz"


@pytest.mark.slow
@pytest.mark.skipif(not OPEN_BANDIT.exists(), reason="needs a sample of the Open Bandit Dataset")
def test_the_open_bandit_sample_is_inconclusive(shell):
    flags = ["--action", "item_id", "--reward", "click", "--propensity", "propensity_score", "--json"]
    assert json.loads(shell.run("inspect", OPEN_BANDIT, *flags))["rewarded_rows"] == 69
    assert "ranked lists" in json.loads(shell.run("evaluate", OPEN_BANDIT, "--always", 0, *flags))["reason"]
    flags += ["--position", "none"]
    learned = json.loads(shell.run("learn", OPEN_BANDIT, "--out", "policy", "--effort", "fast", *flags))
    assert (learned["verdict"], "were rewarded" in learned["reason"]) == ("inconclusive", True)
    assert json.loads(shell.run("evaluate", OPEN_BANDIT, "--policy", "policy", *flags))["verdict"] == "inconclusive"
    assert "10,000 rows" in shell.run("predict", "policy", OPEN_BANDIT, "--out", "out.csv")
