from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.certification.diagnostics import describe
from banditcert.experiments.coverage import mistakes

CAUSES = {
    "a join repeated each row five times": "duplicate rows",
    "the same, with few distinct contexts": "duplicate rows",
    "a file with request ids was exported twice": "duplicate rows",
    "3% of the rows are repeated": "duplicate rows",
    "revenue is a feature, with 1% buyers": "'revenue' predicts",
    "the chance of treatment is on untreated rows too": "chance of treatment",
    "only the rewarded rows were kept (one action is better)": "only the rewarded rows",
}


def assert_withheld(certificate, cause):
    assert (certificate.certified_by, certificate.verdict) == ("nothing", "inconclusive")
    assert [certificate.lower, certificate.upper] == certificate.reward_range
    assert cause in certificate.reason
    assert "confidence" not in str(certificate)


@pytest.mark.slow
@pytest.mark.parametrize("mistake", mistakes.MISTAKES)
def test_a_mistake_is_named_by_learn_evaluate_and_inspect(mistake):
    log = bc.read_log(mistakes.MISTAKES[mistake](np.random.default_rng(0)))
    for certificate in (
        bc.learn(log, effort="fast").certificate,
        bc.learn(log, "catoni", epochs=1).certificate,
        bc.evaluate(log, bc.Always(1)),
    ):
        assert_withheld(certificate, CAUSES[mistake])
    assert "confidence" not in bc.report_page(certificate)
    assert CAUSES[mistake] in describe(log)["fault"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", mistakes.CLEAN)
def test_clean_logs_pass(kind):
    assert not any(
        describe(bc.read_log(mistakes.CLEAN[kind](np.random.default_rng(seed))))["fault"] for seed in range(15)
    )


def test_a_chance_of_treatment_whose_errors_cancel_on_average_is_named():
    rng = np.random.default_rng(0)
    is_keen = rng.integers(2, size=5000)
    chance = np.where(is_keen, 0.9, 0.35)
    log = bc.Log(is_keen, rng.random(5000) < chance, rng.random(5000) < 0.3, chance)
    assert "'propensity' seems to hold the chance of treatment" in describe(log)["fault"]


def test_a_leak_is_found_among_many_features():
    rng = np.random.default_rng(0)
    log = mistakes.MISTAKES["revenue is a feature, with 1% buyers"](rng)
    noise = pd.DataFrame(rng.standard_normal((len(log), 150))).add_prefix("noise")
    assert "'revenue'" in describe(bc.read_log(pd.concat([noise, log], axis=1)))["fault"]


def test_one_action_for_each_household_needs_the_group_column():
    rng = np.random.default_rng(0)
    homes = mistakes.CLEAN["clean, with continuous contexts"](rng).assign(home=range(2000))
    people = homes.loc[homes.index.repeat(rng.integers(1, 6, 2000))]
    people["reward"] = rng.random(len(people)) < 0.3
    assert "--group" in describe(bc.read_log(people, ignore=["home"]))["fault"]
    assert bc.evaluate(bc.read_log(people, group="home"), bc.Always(0)).certified_by == "betting"


def test_the_id_of_what_the_action_chose_makes_no_twins():
    log = mistakes.CLEAN["clean, with 300 distinct contexts, sorted by action"](np.random.default_rng(0))
    assert describe(bc.read_log(log.assign(creative_id=log.action + 10), ignore=["creative_id"]))["fault"] is None


def test_a_policy_that_saw_the_logged_actions_is_given_away_by_its_weights():
    log = mistakes.CLEAN["clean, with continuous contexts"](np.random.default_rng(0))
    assert_withheld(bc.evaluate(bc.read_log(log), np.eye(3)[log.action]), "weights average 3")


def test_propensities_that_are_all_too_small_are_named():
    log = mistakes.CLEAN["clean, with no contexts"](np.random.default_rng(0)).assign(propensity=0.2)
    assert_withheld(bc.evaluate(bc.read_log(log, reward_range=(-3, 7)), bc.Always(0)), "as often as its propensities")


TRIALS = Path(__file__).parents[3] / "shared/data/trials"
COLUMNS = {
    "hillstrom": {"action": "segment", "reward": "visit", "ignore": ["conversion", "spend"]},
    "social-pressure": {
        "action": "treatment",
        "reward": "primary_06",
        "ignore": ["cluster", "neighbors"],
        "group": "household",
    },
    "charity": {
        "action": "arm",
        "reward": "out_gavedum",
        "ignore": ["out_amountgive", "match_ratio", "propensity_ratio"],
    },
}


@pytest.mark.slow
@pytest.mark.skipif(not TRIALS.exists(), reason="needs three randomised trials")
@pytest.mark.parametrize("trial", COLUMNS)
def test_real_trials_pass(trial):
    assert describe(bc.read_log(TRIALS / f"{trial}.parquet", **COLUMNS[trial]))["fault"] is None
