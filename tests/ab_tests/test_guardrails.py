"""A policy is better only if its guardrails are certified too, and `learn` keeps within them."""

import json

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main

NONE, MAIL, PUSH = map(bc.Always, ("none", "mail", "push"))
LEAVING = "left <= 0.02"


def mailing(rows=9000, seed=0):
    """Mail sells 0.1 more and push 0.2. Push also makes 0.3 more of the south leave, which is a third of everyone."""
    rng = np.random.default_rng(seed)
    action, region = rng.choice(["none", "mail", "push"], rows), rng.choice(["north", "east", "south"], rows)
    reward = rng.random(rows) < 0.1 + 0.1 * (action == "mail") + 0.2 * (action == "push")
    left = rng.random(rows) < 0.01 + 0.3 * ((action == "push") & (region == "south"))
    return pd.DataFrame({"region": region, "action": action, "propensity": 1 / 3, "reward": reward, "left": left})


@pytest.fixture(scope="module")
def log():
    return bc.read_log(mailing())


@pytest.fixture(scope="module")
def guarded():
    return bc.learn(bc.read_log(mailing(20_000, seed=1)), "rules", control="none", guardrails=[LEAVING])


@pytest.mark.slow
def test_a_broken_guardrail_is_named_and_stops_a_win(log):
    found = bc.evaluate(log, PUSH, baseline=NONE, guardrails=[LEAVING])
    (result,) = found.guardrails
    assert (found.verdict, found.improvement_lower > 0.15) == ("inconclusive", True)
    assert (result["name"], result["segment"], result["holds"], result["is_broken"]) == ("left", None, False, True)
    assert 0.08 < result["lower"] < 0.1 < result["upper"] < 0.12
    assert f"{LEAVING} is broken" in found.reason
    assert bc.evaluate(log, MAIL, baseline=NONE, guardrails=LEAVING).verdict == "better"


def test_one_that_is_merely_uncertain_stops_it_too(log):
    found = bc.evaluate(log, MAIL, baseline=NONE, guardrails=["left <= 0.0001"])
    assert (found.verdict, "not certified" in found.reason) == ("inconclusive", True)


@pytest.mark.slow
def test_each_segment_is_a_claim(log):
    found = bc.evaluate(log, PUSH, baseline=NONE, guardrails=["LEFT <= 0.15 by Region", "reward >= -0.01 by region"])
    assert [(each["name"], each["segment"], each["holds"]) for each in found.guardrails] == [
        *(("left", region, region != "south") for region in ("east", "north", "south")),
        *(("reward", region, True) for region in ("east", "north", "south")),
    ]
    assert found.guardrails[2]["estimate"] == pytest.approx(0.3, abs=0.04)
    assert "where region is south" in found.reason


def test_limits_are_in_the_outcomes_own_units_whichever_way_the_reward_goes():
    frame = mailing()
    frame = frame.assign(reward=~frame.reward, left=50 * frame.left - 10)
    log = bc.read_log(frame, lower_is_better=True)
    found = bc.evaluate(log, PUSH, baseline=NONE, guardrails=["left <= 8 in -10 to 40", "reward <= -0.1"])
    assert found.verdict == "better"
    assert [each["estimate"] for each in found.guardrails] == pytest.approx([5, -0.2], rel=0.15)


def test_users_who_keep_their_action_have_their_outcomes_added_up():
    frame = mailing(3000).rename_axis("user_id").reset_index()
    later = frame.assign(reward=mailing(3000, seed=1).reward)
    found = bc.evaluate(bc.read_log(pd.concat([frame, later])), PUSH, baseline=NONE, guardrails=["left <= 0.15"])
    assert found.per == "user"
    assert found.guardrails[0]["estimate"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"effort": "fast", "action_costs": {"push": 0.02}}])
def test_learning_keeps_within_a_guardrail_and_gains_where_it_can(settings):
    log = bc.read_log(mailing(20_000))
    result = bc.learn(log, control="none", guardrails=[LEAVING], floor=0, **settings)
    assert (result.certificate.verdict, result.certificate.features) == ("better", ["region"])
    assert result.policy.act({"region": ["north", "east", "south"]})[0].tolist() == ["push", "push", "mail"]


@pytest.mark.slow
def test_a_saved_policy_is_judged_by_its_own_guardrails(guarded, log, tmp_path):
    guarded.policy.save(tmp_path)
    policy = bc.load_policy(tmp_path)
    assert policy.act({"region": ["north", "south"]}, seed=0)[0].tolist() == ["push", "mail"]
    assert [each["guardrail"] for each in bc.evaluate(log, policy).guardrails] == [LEAVING]
    assert bc.plan(log, 0.1, policy=policy, baseline=NONE).guardrails == [LEAVING]
    without = bc.read_log(mailing().drop(columns="left"))
    with pytest.raises(bc.InputError, match="--guardrails none"):
        bc.evaluate(without, policy)
    assert bc.evaluate(without, policy, guardrails=[]).verdict == "better"


@pytest.mark.slow
def test_a_trial_is_judged_by_its_candidates_guardrails(guarded, log):
    found = bc.evaluate(log, bc.trial(NONE, guarded.policy), baseline=NONE)
    assert [each["guardrail"] for each in found.guardrails] == [LEAVING]


def test_a_stray_space_makes_no_other_segment():
    frame = mailing(300).assign(region=["New York", "new  york", "New\u00a0York"] * 100)
    found = bc.evaluate(bc.read_log(frame), MAIL, guardrails=[f"{LEAVING} by region"])
    assert [each["segment"] for each in found.guardrails] == ["New York"]


@pytest.mark.slow
def test_a_comparison_ranks_a_safe_policy_first(log):
    assert list(bc.compare(log, {"push": PUSH, "mail": MAIL}, baseline=NONE, guardrails=[LEAVING])) == ["mail", "push"]


def test_a_plan_has_rows_for_the_guardrails():
    log, settings = bc.read_log(mailing(), outcomes=["left"]), {"policy": MAIL, "baseline": NONE}
    alone, guarded = (bc.plan(log, 0.1, guardrails=each, **settings).rows for each in ([], ["left <= 0.002"]))
    # The change has a variance of 6 × 0.0099 a row, and a power of 80% takes 2.57 standard errors.
    assert alone < 2000
    assert guarded == pytest.approx(0.0594 * (2.57 / 0.002) ** 2, rel=0.35)
    with pytest.raises(bc.InputError, match="does not keep the guardrail"):
        bc.plan(log, 0.1, policy=PUSH, baseline=NONE, guardrails=[LEAVING])


@pytest.mark.parametrize(
    ("guardrail", "words"),
    [
        ("left <= 1%", "is not like"),
        ("left", "is not like"),
        ("lefd <= 0.1", "Is it 'left'"),
        ("action <= 0.1", "another role"),
        ("amount <= 1", "in 0 to 500"),
        ("late <= 0.1", "--until"),
        ("left <= 0.1 by reward", "before acting"),
        ("left <= 0.1 by opened", "before acting"),
        ("left <= 0.1 by amount", "50 segments"),
        (0.1, "list of texts"),
    ],
)
def test_a_bad_guardrail_is_refused_with_the_cause(guardrail, words):
    frame = mailing(600).assign(amount=range(600), late=[0] * 599 + [None])
    frame = frame.assign(opened=(frame.action == "mail") & (frame.index % 2 == 0))
    with pytest.raises(bc.InputError, match=words):
        bc.evaluate(bc.read_log(frame), MAIL, guardrails=[guardrail])


@pytest.mark.parametrize(("action", "flags", "status"), [("push", [], 3), ("push", ["--anytime"], 3), ("mail", [], 0)])
def test_a_gate_heeds_the_guardrails(action, flags, status, tmp_path, capsys):
    mailing().to_csv(path := tmp_path / "log.csv", index=False)
    words = ["--always", action, "--baseline-action", "none", "--guardrails", LEAVING, "--require", "not-worse"]
    assert main(["evaluate", str(path), *words, *flags, "--json"]) == status
    assert json.loads(capsys.readouterr().out)["guardrails"][0]["holds"] == (status == 0)


@pytest.mark.parametrize(("text", "sign"), [("left <= {}", 1), ("left >= -{}", -1)])
def test_a_monitor_sees_a_harm_that_begins_late(text, sign):
    frame = mailing(4000).assign(timestamp=range(4000))
    is_harmed = (frame.action == "push") & (frame.timestamp >= 3000)
    log = bc.read_log(frame.assign(left=is_harmed if sign > 0 else ~is_harmed))
    margins = [text.format(margin) for margin in (0.05, 0.6)]  # the change is 0.25 in all, and 1 at the end
    strict, lax = bc.evaluate(log, PUSH, baseline=NONE, guardrails=margins, anytime=True).guardrails
    assert (strict["is_broken"], lax["holds"]) == (True, False)


def test_no_guardrail_holds_in_a_withheld_certificate():
    frame = mailing(1500)
    found = bc.evaluate(bc.read_log(frame), frame.action.to_numpy(), guardrails=["left <= 0.9"])
    assert (found.certified_by, found.guardrails[0]["holds"]) == ("nothing", False)


@pytest.mark.slow
def test_learning_heeds_a_guardrail_despite_a_tiny_segment_and_a_price_near_the_edge():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000).round(4), "region": rng.choice(["north", "south"], 3000)})
    frame = frame.assign(action=rng.choice(["none", "push"], 3000), propensity=0.5)
    is_pushed = frame.action == "push"
    frame["reward"] = rng.random(3000) < 0.3 + is_pushed * np.where(frame.x > 0.3, 0.4, -0.25)
    frame["left"] = rng.random(3000) < 0.02 + 0.3 * is_pushed * (frame.region == "south")
    frame.loc[5, "region"] = "tiny"
    found = bc.learn(bc.read_log(frame), "rules", control="none", guardrails=["left <= 0.1 by region"]).certificate
    assert ([each["holds"] for each in found.guardrails], found.improvement_lower > 0) == ([True, True, False], True)


def test_the_next_log_has_no_outcome_of_an_earlier_decision(guarded, tmp_path):
    guarded.policy.save(policy := tmp_path / "policy")
    mailing(20).to_csv(contexts := tmp_path / "old.csv", index=False)
    assert main(["predict", str(policy), str(contexts), "--as-log", "--out", str(out := tmp_path / "new.csv")]) == 0
    assert {"region", "left"} & set(pd.read_csv(out)) == {"region"}
