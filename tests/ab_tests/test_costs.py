"""A letter adds 4x to a spend whose mean is 3, and a call adds 5x, for x drawn evenly from 0 to 1."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LinearRegression, Ridge

import banditcert as bc
from banditcert.certification.costs import Costs
from banditcert.cli import main
from banditcert.core.decisions import Candidates
from banditcert.learning.spending import Spending

ARMS, SLOPES = np.array(["call", "letter", "none"]), np.array([5, 4, 0])
COSTS = {"letter": 1, "call": 2.5}
FRESH = pd.DataFrame({"x": np.linspace(0, 1, 2001), "noise": np.random.default_rng(9).random(2001)})
GAINS = np.outer(FRESH.x, SLOPES)


def table(rows=9000, seed=0):
    rng = np.random.default_rng(seed)
    x, arm = rng.random(rows), rng.integers(3, size=rows)
    spend = 3 + SLOPES[arm] * x + rng.uniform(-2, 2, rows)
    return pd.DataFrame({"x": x, "noise": rng.random(rows), "action": ARMS[arm], "spend": spend})


def read(frame, **settings):
    return bc.read_log(frame, reward="spend", shares="equal", reward_range=(0, 10), **settings)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"method": "rules"}, {"model": LinearRegression()}])
def test_figures_are_net_of_costs_and_the_policy_treats_only_where_that_pays(settings, tmp_path):
    result = bc.learn(read(table()), control="none", action_costs=COSTS, delta=0.01, **settings)
    result.policy.save(tmp_path)
    policy = bc.load_policy(tmp_path)
    played = policy.probabilities(FRESH)
    gain, spend = (played * (GAINS - [2.5, 1, 0])).sum(1).mean(), played.mean(0) @ [2.5, 1, 0]
    assert gain > 0.97 * 1.125  # a letter for x above a quarter
    later = bc.evaluate(read(table(seed=1)), policy, control="none", delta=0.01)
    for found in (result.certificate, later):
        assert (found.baseline, found.verdict, found.reward_range) == ("always none", "better", [-2.5, 10])
        assert gain - 0.3 < found.improvement_lower < gain < found.improvement_upper
        assert found.spend == pytest.approx(spend, abs=0.03)
        assert spend < found.spend_upper < spend + 0.1
    assert bc.evaluate(read(table()), policy).certified_by == "nothing"


@pytest.mark.slow
def test_costs_are_added_where_lower_is_better():
    losses = table().assign(spend=lambda log: 10 - log.spend)
    found = bc.evaluate(read(losses, lower_is_better=True), bc.Always("letter"), control="none", action_costs=COSTS)
    assert (found.estimate, found.verdict, found.spend) == (pytest.approx(6, abs=0.1), "better", pytest.approx(1))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"method": "rules"}])
@pytest.mark.parametrize(
    ("cap", "uses", "costs", "best"),
    [
        ({"treat_at_most": 0.3}, [1, 1, 0], [0, 0, 0], 5 * 0.3 * 0.85),
        ({"budget": 0.4, "action_costs": COSTS}, [2.5, 1, 0], [2.5, 1, 0], 0.4 * (4 * 0.8 - 1)),
    ],
)
def test_a_cap_is_kept_with_its_floor_and_is_spent_where_it_gains_most(settings, cap, uses, costs, best):
    result = bc.learn(read(table()), control="none", floor=0.02, **settings, **cap)
    played, limit = result.policy.probabilities(FRESH), next(iter(cap.values()))
    assert 0.85 * limit < played.mean(0) @ uses <= limit
    assert (played * (GAINS - costs)).sum(1).mean() > 0.88 * best
    upper = result.certificate.spend_upper or result.certificate.treated_share_upper
    assert played.mean(0) @ uses < upper < 1.2 * limit


def test_a_cap_is_filled_by_lot_where_all_gain_alike():
    log = read(table(3000), features=[])
    played = bc.learn(log, control="none", treat_at_most=0.3).policy.probabilities({})[0]
    assert (played[2], played[0]) == (pytest.approx(0.7), pytest.approx(0.3, abs=0.005))


@pytest.mark.slow
@pytest.mark.parametrize("cap", [0.15, 0.85])
def test_a_cap_is_kept_on_later_rows_by_a_model_that_memorises_its_own(cap):
    rng = np.random.default_rng(0)
    contexts, later = (sparse.random_array((3000, 10_000), density=0.002, rng=rng).tocsr() for _ in range(2))
    arm = rng.integers(2, size=3000)
    log = bc.Log(contexts, arm, rng.random(3000) < 0.1 + 0.8 * arm, np.full(3000, 0.5))
    policy = bc.learn(log, control=0, treat_at_most=cap, model=Ridge(1)).policy
    assert cap - 0.07 < policy.probabilities(later)[:, 1].mean() < cap + 0.02


def test_a_cap_and_the_control_outlast_a_change_in_the_features_of_numbered_items():
    rng = np.random.default_rng(0)
    arm, items = rng.integers(3, size=1000), np.array([[0.0], [1], [2]])
    log = bc.Log(None, arm, rng.random(1000) < 0.1 + 0.4 * arm, np.full(1000, 1 / 3), items=items)
    policy = bc.learn(log, control=0, treat_at_most=0.3, effort="fast").policy
    assert policy.probabilities({}, items=items + 0.001)[0, 0] == pytest.approx(0.7)


def test_prices_are_found_where_the_rows_force_more_treatment_than_those_that_were_checked():
    offers = np.array([[0, 1], [1, 2]])
    spending = Spending.of(Costs({}, 0, 0.51), [0, 1, 2], Candidates(3, offers.repeat(50, 0)), span=1, floor=0)
    forced = Candidates(3, offers.repeat([45, 55], 0))
    rewards = np.random.default_rng(0).random((100, 2))
    assert spending.choice_rule(rewards, forced).probabilities(rewards, forced)[:45, 0] == pytest.approx(1)


@pytest.mark.slow
def test_a_control_that_costs_something_is_kept_to_or_refused_with_advice_that_works():
    def played(cost, **settings):
        settings |= {"control": "none", "treat_at_most": 0.6, "action_costs": {"none": cost}, "effort": "fast"}
        return bc.learn(read(table(300), features=[]), **settings).policy.probabilities({})[0]

    with pytest.raises(bc.InputError, match=r"treats fewest spends 0\.4967\. Raise budget above that"):
        played(0.5, budget=0.3)
    assert played(0.5, budget=0.497)[2] == pytest.approx(0.4)
    assert played(1e6)[2] == pytest.approx(0.4)


@pytest.mark.slow
def test_a_later_log_in_which_a_cap_is_broken_gets_a_warning():
    result = bc.learn(read(table(2000)), control="none", treat_at_most=0.3, model=LinearRegression())
    later = table(2000, seed=1)
    assert result.certificate.warnings == bc.evaluate(read(later), result.policy).warnings == []
    found = bc.evaluate(read(later[later.x > 0.5]), result.policy)
    assert found.treat_at_most == 0.3
    assert found.warnings[0].startswith("treat_at_most is 0.3, but in these rows the policy comes to about 0.5")


def test_a_floor_of_one_is_taken_if_it_keeps_the_cap():
    found = bc.learn(read(table(300)), control="none", treat_at_most=0.7, floor=1, effort="fast").certificate
    assert found.treated_share == pytest.approx(2 / 3)


def test_prices_reach_the_optimum_under_two_caps():
    rewards = np.random.default_rng(0).random((150, 3))
    costs = Costs({"call": 0.25, "letter": 0.1}, "none", treat_at_most=0.4, budget=0.06)
    spending = Spending.of(costs, list(ARMS), Candidates(3), span=1, floor=0)
    played, caps = spending.choice_rule(rewards, Candidates(3)).probabilities(rewards), spending.caps
    caps = replace(caps, uses=caps.uses[:, :3])
    net, limits = rewards - [0.25, 0.1, 0], caps.limits - caps.margins(150)
    exact = linprog(-net.ravel(), np.tile(caps.uses, 150), 150 * limits, np.kron(np.eye(150), np.ones(3)), np.ones(150))
    assert np.vdot(played, net) == pytest.approx(-exact.fun, rel=1e-5)
    assert (caps.uses @ played.mean(0) <= limits + 1e-7).all()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"action_costs": {"post": 1}}, "no action 'post'"),
        ({"action_costs": {"call": -1}}, "at least 0"),
        ({"treat_at_most": 0.3}, "--control"),
        ({"treat_at_most": 30, "control": "none"}, "share from 0 to 1"),
        ({"budget": 1}, "--action-costs"),
        ({"treat_at_most": 0.001, "control": "none"}, "with a floor of 0.01"),
        ({"method": "catoni", "action_costs": COSTS}, "auto and rules can"),
    ],
)
def test_a_bad_cost_or_cap_is_named(settings, named):
    with pytest.raises(bc.InputError, match=named):
        bc.learn(read(table(300)), **settings)


@pytest.mark.slow
def test_the_commands_carry_costs_from_learn_to_evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        table(3000, seed).to_csv(f"{seed}.csv", index=False)
    flags = ["--reward", "spend", "--shares", "equal", "--control", "none", "--json"]
    costs = ["--action-costs", "letter=1,call=2.5", "--budget", "0.5", "--reward-range", "0", "10"]
    assert main(["learn", "0.csv", "--out", "policy", "--method", "rules", *flags, *costs]) == 0
    learned = json.loads(capsys.readouterr().out)
    assert main(["evaluate", "1.csv", "--policy", "policy", *flags]) == 0
    later = json.loads(capsys.readouterr().out)
    assert (later["reward_range"], later["rules_sql"]) == (learned["reward_range"], learned["rules_sql"])
    assert later["estimate"] == pytest.approx(learned["estimate"], abs=0.2)


@pytest.mark.slow
def test_the_report_leads_with_the_decision_and_folds_the_diagnostics_away():
    certificate = bc.learn(read(table(4000)), control="none", treat_at_most=0.3).certificate
    page = bc.report_page(certificate)
    shown, folded = re.sub(r'src="data:[^"]*"', "", page).split("<details>")
    parts = [
        "Use the new policy",
        "average spend",
        "could make this wrong",
        "each action did",
        "Who gets what",
        "features that matter",
        "share treated",
    ]
    places = [shown.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search("ips|Penalty|weight", shown.partition("<body>")[2])
    assert "ips-beta" in folded
    assert not re.search("<script|https?:", shown + folded)
    assert (next(iter(certificate.importances)), certificate.rules_agreement > 0.9) == ("x", True)
    # Treating the best half gains 5 × 0.75 in each of them.
    assert certificate.gain_curve[9] == pytest.approx({"share": 0.5, "gain": 1.875, "error": 0.1}, abs=0.3)


@pytest.mark.slow
def test_a_saved_cap_is_judged_with_its_own_control_whatever_the_later_log_and_costs():
    policy = bc.learn(read(table(1500)), "rules", control="none", action_costs=COSTS, treat_at_most=0.4).policy
    later = table(1500, seed=1)
    for frame, judged, costs in (
        (later, policy, {"letter": 2}),
        (later, bc.trial(policy, policy), None),
        (later[later.action != "none"], policy, None),
    ):
        found, played = bc.evaluate(read(frame), judged, action_costs=costs), policy.probabilities(frame).mean(0)
        assert (found.treat_at_most, found.treated_share) == (0.4, pytest.approx(1 - played[2], abs=1e-4))
        assert found.spend == pytest.approx(played @ ([0, 2, 0] if costs else [2.5, 1, 0]), abs=1e-4)
    assert bc.evaluate(read(later), policy, control="letter").treat_at_most is None
