"""Logs whose propensities are fitted, and the hidden bias that a gain survives."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import banditcert as bc
from banditcert.certification.claims import BETTER, VALUE, VALUE_AT_MOST, WORSE, Guessed
from banditcert.certification.targets import Play, Played
from banditcert.cli import main
from banditcert.core.decisions import Candidates, Decisions

TREAT, WAIT = bc.Always(1), bc.Always(0)


def ward(rows=4000, effect=0.0, hidden=1.0, seed=0):
    """The ill are treated more and recover less. A trait that is not recorded moves the odds by `hidden`."""
    rng = np.random.default_rng(seed)
    illness, trait = rng.uniform(-1, 1, rows), rng.choice([-1, 1], rows)
    action = rng.random(rows) < expit(1.5 * illness + np.log(hidden) * trait)
    reward = rng.random(rows) < 0.4 - 0.15 * illness + 0.2 * trait + effect * action
    return pd.DataFrame({"illness": illness, "action": action * 1, "reward": reward * 1})


def read(frame, **options):
    return bc.read_log(frame, estimated=True, **options)


@pytest.mark.parametrize("claim", [VALUE, VALUE_AT_MOST, BETTER, WORSE])
def test_no_logger_within_the_hidden_bias_lifts_an_outcomes_mean_above_the_truth(claim):
    """The worst loggers see both actions' rewards, and move the odds as far as they may."""
    fitted, policy, bias, depth = np.array([0.3, 0.7]), np.array([0.9, 0.1]), 1.5, 1.0
    worlds, chances = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.2, 0.3, 0.1, 0.4])
    actions, rewards = np.tile([0, 1], 4), worlds.ravel().astype(float)
    decisions = Decisions(
        rows=np.arange(8),
        features=np.zeros((8, 1)),
        candidates=Candidates(2),
        actions=actions,
        propensities=fitted[actions],
        rewards=rewards,
        distribution=np.tile(fitted, (8, 1)),
    )
    played = Played(decisions, Play(policy[actions], np.tile(policy, (8, 1))))
    outcomes = claim.outcomes(Guessed.of(played, np.full((8, 2), 0.6), 0, bias), depth)
    slacks = []
    for factors in itertools.product([1 / bias, bias], repeat=4):
        odds = fitted[1] / fitted[0] * np.array(factors)
        joint = (chances[:, None] * np.column_stack([1 / (1 + odds), odds / (1 + odds)])).ravel()
        truth = chances @ worlds @ policy - claim.has_baseline * (joint @ rewards)
        slacks.append((claim.limit(joint @ outcomes) - truth) * (1 if claim.is_upper else -1))
    assert outcomes.min() >= -depth
    assert -1e-9 < min(slacks) < 0.06


@pytest.mark.slow
def test_a_win_is_conditional_until_a_hidden_bias_is_declared(tmp_path, capsys):
    ward(effect=0.2).to_csv(path := tmp_path / "log.csv", index=False)
    words = ["learn", str(path), "--estimated", "--effort", "fast", "--json", "--out"]
    assert main([*words, str(tmp_path / "first"), "--require", "not-worse"]) == 3
    found = bc.load_policy(tmp_path / "first").certificate
    assert (found.verdict, 1.2 < found.tolerance < 1.7) == ("conditional", True)
    assert "guarantee" not in (str(found) + bc.report_page(found)).lower()
    for factor, status in ((0.95, 0), (1.1, 3)):
        capsys.readouterr()
        declared = ["--hidden-bias", str(factor * found.tolerance), "--require", "better"]
        assert main([*words, str(tmp_path / "second"), *declared]) == status
        assert json.loads(capsys.readouterr().out)["condition"] is None


@pytest.mark.slow
def test_a_recorded_cause_is_allowed_for_and_a_hidden_one_within_its_declared_strength():
    found = bc.evaluate(read(ward(8000)), WAIT, baseline=TREAT)
    assert (found.verdict, abs(found.estimate - 0.4) < 0.03) == ("inconclusive", True)
    log = read(ward(8000, hidden=2))
    assert bc.evaluate(log, TREAT, baseline=WAIT).verdict == "conditional"
    assert bc.evaluate(log, TREAT, baseline=WAIT, hidden_bias=2).verdict == "inconclusive"


@pytest.mark.slow
def test_the_users_own_fit_is_taken_in_any_form():
    frame = ward(effect=0.2)
    chances = expit(1.4 * frame.illness)
    taken = np.where(frame.action, chances, 1 - chances)
    logs = [read(frame.assign(propensity=taken)), read(frame.assign(p_0=1 - chances, p_1=chances))]
    logs.append(bc.Log(frame[["illness"]], frame.action, frame.reward, taken, estimated=True))
    found = [bc.evaluate(log, TREAT) for log in logs]
    assert {(each.verdict, each.rows) for each in found} == {("conditional", 4000)}
    assert [each.lower for each in found] == pytest.approx([found[0].lower] * 3, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "rules"])
def test_the_policy_keeps_to_the_logger_where_that_never_varies(method, tmp_path):
    frame = ward(6000, effect=0.2)
    never = frame.illness < -0.5
    frame.loc[never, ["action", "reward"]] = 0
    log = bc.Log(frame[["illness"]], frame.action, frame.reward, None, estimated=True)
    result = bc.learn(log, method, floor=0)
    result.policy.save(tmp_path)
    assert bc.load_policy(tmp_path).act({"illness": [-0.9, -0.7, 0, 0.8]})[0].tolist() == [0, 0, 1, 1]
    assert result.certificate.verdict == "conditional"
    assert "learned from these rows" in bc.evaluate(log, result.policy).reason


@pytest.mark.slow
def test_a_fixed_rule_gets_no_estimate_and_is_pointed_to_a_trial():
    frame = ward(1500)
    frame = frame.assign(action=(frame.illness > 0.2) * 1)
    for log in (read(frame), bc.read_log(frame.assign(propensity=1))):
        found = bc.evaluate(log, TREAT)
        assert (found.verdict, "banditcert trial" in found.reason, found.estimates) == ("inconclusive", True, {})
        assert not any("value" in each for each in found.actions)


def test_an_outcome_among_the_features_is_asked_about():
    frame = ward(1000).assign(propensity=0.5)
    frame = frame.assign(amount=frame.action * frame.reward)
    assert "--outcomes" in bc.evaluate(read(frame), TREAT).reason
    assert bc.evaluate(read(frame, outcomes=["amount"]), TREAT).certified_by == "betting"


def test_what_makes_no_sense_is_refused():
    frame = ward(300)
    for call, words in [
        (lambda: bc.read_log(frame), "--estimated"),
        (lambda: read(frame, propensity="chance"), "no column 'chance'"),
        (lambda: read(frame, shares="equal"), "do not go with"),
        (lambda: bc.evaluate(read(frame), TREAT, anytime=True), "--anytime"),
        (lambda: bc.evaluate(read(frame), TREAT, hidden_bias=0.5), "from 1"),
        (lambda: bc.plan(read(frame), 0.1), "pilot"),
    ]:
        with pytest.raises(bc.InputError, match=words):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"time": "timestamp"}])
def test_a_treatment_that_spreads_while_rewards_rise_gets_no_credit_for_that(options):
    rng, times = np.random.default_rng(1), np.linspace(0, 1, 3000)
    frame = pd.DataFrame({"x": rng.random(3000), "timestamp": times, "reward": rng.random(3000) < 0.2 + 0.6 * times})
    spreading = read(frame.assign(action=(rng.random(3000) < 0.1 + 0.8 * times) * 1), **options)
    found = bc.evaluate(spreading, TREAT, baseline=WAIT)
    assert -0.06 < found.improvement_lower < 0 < found.improvement_upper < 0.06
    switched = read(frame.assign(action=(times > 0.51) * 1), **options)
    assert "fixed rule" in bc.evaluate(switched, TREAT, baseline=WAIT).reason


def test_inspect_sees_the_fitted_propensities(tmp_path, capsys):
    frame = ward(1000)
    frame.assign(action=frame.illness > 0).to_csv(path := tmp_path / "rule.csv", index=False)
    main(["inspect", str(path), "--estimated"])
    assert "fixed rule" in " ".join(capsys.readouterr().out.split())
