"""Baselines that are given as a column, and logs in which some rows rule an action out."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc

ROWS = 3000


def ruled_out_table():
    """The action 0 is best on average, but only half of the rows may take it. x says which other one is good."""
    rng = np.random.default_rng(0)
    x, is_open = rng.random(ROWS), rng.random(ROWS) < 0.5
    chances = np.where(is_open[:, None], 1 / 3, [0, 0.5, 0.5])
    actions = (chances.cumsum(1) < rng.random((ROWS, 1))).sum(1)
    rewards = rng.random(ROWS) < np.where(actions == 0, 0.7, np.where(actions == 1 + (x > 0.5), 0.9, 0.1))
    return pd.DataFrame(chances).add_prefix("p_").assign(x=x, action=actions, reward=rewards)


@pytest.mark.slow
def test_a_baseline_that_is_often_ruled_out_is_named_with_advice_that_works():
    log = bc.read_log(ruled_out_table())
    found = bc.learn(log, "rules", control=0).certificate
    assert (found.verdict, found.more_rows_needed) == ("inconclusive", None)
    assert "of the baseline's play is not on offer" in found.reason
    found = bc.learn(log, "rules", control=0, baseline="best-action").certificate
    assert (found.verdict, found.warnings) == ("better", [])
    assert found.baseline_value == pytest.approx((0.7 + 0.5) / 2, abs=0.06)


@pytest.mark.slow
def test_a_saved_policy_keeps_its_features_and_assumptions_against_any_baseline():
    early, late = (bc.read_log(ruled_out_table().iloc[half::2]) for half in range(2))
    policy = bc.learn(early, "rules").policy
    alone, against = (bc.evaluate(late, policy, baseline=each) for each in (None, lambda rows: [1] * len(rows)))
    assert (against.features, against.assumptions) == (["x"], alone.assumptions)
    assert "is ruled out for the policy too" in str(against)


def test_zeros_rule_out_items_that_a_request_brings():
    items = pd.DataFrame({"item": [0, 1, 2], "size": [1.0, 2, 3]})
    policy = bc.learn(bc.read_log(ruled_out_table(), items=items), effort="fast").policy
    played = policy.probabilities({"x": 0.1, "p_0": 0.5, "p_1": 0, "p_2": 0.5}, items=items.iloc[[1, 2, 0]])[0]
    assert (played[0], played.sum()) == (0, pytest.approx(1))


def test_the_column_of_a_baseline_is_no_feature():
    rng = np.random.default_rng(0)
    x, actions = rng.random(ROWS), rng.integers(2, size=ROWS)
    table = {"x": x, "action": actions, "reward": actions == (x > 0.5), "propensity": np.full(ROWS, 0.5)}
    log = bc.read_log(table | {"rival": np.where(actions, 0.9, 0.1)})
    found = bc.learn(log, "rules", baseline="rival").certificate
    assert (found.features, found.verdict) == (["x"], "better")


@pytest.mark.slow
def test_a_bound_takes_an_arm_with_a_known_share_that_no_training_row_took():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=1000)
    actions[5] = 2
    log = bc.Log(rng.random(1000), actions, rng.random(1000), np.where(actions == 2, 0.002, 0.499))
    result = bc.learn(log, "bernstein", epochs=1)
    assert (result.policy.actions, result.certificate.certified_by) == ((0, 1, 2), "pac-bayes")
