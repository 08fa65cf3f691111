"""Given a control, the fixed arms are certified too, and each arm and rule has its own limits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import banditcert as bc

learn = partial(bc.learn, control="none", effort="fast")


def letters(rows, short, long=0.0, seed=0):
    """What each letter adds to a rate of 0.2. It may be a function of the age."""
    rng = np.random.default_rng(seed)
    age, action = rng.integers(20, 60, rows), rng.choice(["none", "short", "long"], rows)
    short, long = (each(age) if callable(each) else each for each in (short, long))
    reward = rng.random(rows) < 0.2 + short * (action == "short") + long * (action == "long")
    return bc.read_log(pd.DataFrame({"age": age, "action": action, "reward": reward}), shares="equal")


@pytest.mark.slow
def test_an_arm_that_only_the_whole_log_certifies_is_returned(tmp_path):
    result = learn(letters(6000, 0.05), held_out=0.05)
    found = result.certificate
    assert (found.verdict, found.rows, found.delta) == ("better", 6000, 0.05)
    result.policy.save(tmp_path)
    policy = bc.load_policy(tmp_path)
    assert policy.probabilities([[25], [55]])[:, policy.actions.index("short")] == pytest.approx(1 - 0.02 / 3)
    # Two arms share half of δ.
    alone = bc.evaluate(letters(6000, 0.05), bc.Always("short"), baseline=bc.Always("none"), delta=0.05 / 4)
    assert found.improvement_lower == pytest.approx(alone.improvement_lower, abs=0.003)


@pytest.mark.slow
def test_an_arm_is_rules_too_and_must_keep_within_a_cap():
    log = letters(6000, 0.1)
    assert "'short'" in bc.learn(log, "rules", baseline=bc.Always("none")).policy.sql()
    assert learn(log, treat_at_most=0.5).certificate.treated_share < 0.55


@pytest.mark.slow
def test_a_personal_policy_that_gains_more_is_kept_and_each_rule_has_limits():
    young, old = (lambda age: 0.3 * (age < 40)), (lambda age: 0.2 * (age >= 40))
    result = bc.learn(letters(9000, young, old), "rules", control="none", floor=0, depth=1, delta=0.01)
    later = bc.evaluate(letters(3000, young, old, seed=1), result.policy, control="none", delta=0.01)
    assert (result.certificate.rows, later.rules != result.certificate.rules) == (2700, True)
    for found in (result.certificate, later):
        truths = [(found.rules, {"short": 0.3, "long": 0.2}), (found.actions, {"short": 0.15, "long": 0.1, "none": 0})]
        for entries, gains in truths:
            assert {each["action"] for each in entries} == gains.keys()
            for each in entries:
                gain = gains[each["action"]]
                assert gain - 0.13 < each["gain_lower"] <= gain <= each["gain_upper"] < gain + 0.13
                assert each["lower"] < 0.2 + gain < each["upper"] < each["lower"] + 0.17


def test_the_rows_that_chose_the_best_action_do_not_judge_arms_against_it():
    found = bc.evaluate(letters(1500, 0.3), bc.Always("long"), baseline="best-action", control="none")
    gains = {each["action"]: each["gain"] for each in found.actions}
    assert (found.baseline_action, gains["none"], gains["short"] > 0.2) == ("short", 0, True)
