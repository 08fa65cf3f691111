"""Certificates hold, end to end, on many small logs whose true values are known, and faulty ones would not."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.tree import DecisionTreeRegressor

import banditcert as bc
from banditcert.core.seeds import stream
from banditcert.experiments.coverage import bets, procedures, shipping
from banditcert.experiments.coverage.populations import Population, population

DELTA, LOGS, ROWS = 0.05, 30, 500
# The most chance that a correct certifier fails any one check, whatever the learner does.
FALSE_ALARM = 1e-5
HARD = ["sharp", "heavy-tailed", "support-deficient", "pure-noise", "already-best", "one-right-action"]
WORLDS = {
    "fixed actions": population("uniform"),
    "items": population("changing-candidates"),
    "candidates": replace(population("changing-candidates"), items=None),
}


def learned(world, rng, **settings):
    return bc.learn(world.log(ROWS, rng), delta=DELTA, held_out=0.6, seed=int(rng.integers(2**31)), **settings)


def by_auto(name, rng):
    return learned(WORLDS[name], rng, effort="fast")


@cache
def a_policy_for(name):
    return by_auto(name, stream(0, "a policy")).policy


def by_evaluate(name, rng, make_log=Population.log):
    policy = a_policy_for(name)
    return bc.Result(policy, bc.evaluate(make_log(WORLDS[name], ROWS, rng), policy, delta=DELTA))


CASES = {
    **{f"learn, {name}": (name, by_auto) for name in WORLDS},
    **{f"evaluate, {name}": (name, by_evaluate) for name in WORLDS},
    "evaluate, repeat users": ("fixed actions", partial(by_evaluate, make_log=Population.log_of_repeat_users)),
}


@cache
def claims_of(case):
    name, certify = CASES[case]
    return pd.DataFrame(procedures.beside_truth(WORLDS[name], certify(name, stream(log, case))) for log in range(LOGS))


def holds(claims, narrowing=1):
    """For the value and for the gain, whether the truth is outside the limits no more often than chance allows.

    Each limit may be wrong with probability δ, and the logs are independent. `narrowing` makes a control: a certifier
    whose limits are that many times too close together.
    """
    most, found = binom.isf(FALSE_ALARM, len(claims), 2 * DELTA), []
    for truth, prefix in (("value", ""), ("improvement", "improvement_")):
        lower, upper = claims[f"{prefix}lower"], claims[f"{prefix}upper"]
        misses = abs(claims[truth] - (lower + upper) / 2) > (upper - lower) / 2 / narrowing
        found.append(misses.sum() <= most)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_limits_hold_and_much_narrower_ones_would_not(case):
    claims = claims_of(case)
    assert not claims.withheld.any()
    assert (claims.upper - claims.lower).mean() < 0.5
    assert holds(claims) == [True, True]
    assert holds(claims, narrowing=8) == [False, False]


@pytest.mark.slow
def test_over_all_the_cases_limits_half_as_wide_would_not_hold():
    claims = pd.concat(map(claims_of, CASES))
    assert holds(claims) == [True, True]
    assert holds(claims, narrowing=2) == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_a_model_that_memorises_gets_true_limits_but_would_not_on_its_training_rows(name, monkeypatch):
    def claims():
        results = (learned(WORLDS[name], stream(log, name), model=DecisionTreeRegressor()) for log in range(8))
        return pd.DataFrame(procedures.beside_truth(WORLDS[name], result) for result in results)

    assert holds(claims()) == [True, True]
    monkeypatch.setattr("banditcert.api.learn.split", lambda *_: (np.arange(ROWS), np.arange(ROWS // 2)))
    assert holds(claims()) == [False, False]


@pytest.mark.slow
def test_limits_hold_under_hard_loggers():
    claims = pd.DataFrame(
        procedures.beside_truth(world, learned(world, stream(log, "hard"), effort="fast"))
        for log, world in enumerate(map(population, HARD * 5))
    )
    assert holds(claims) == [True, True]
    assert holds(claims, narrowing=8) == [False, False]


@pytest.mark.parametrize(
    ("error", "column"),
    [
        ({"lower": 0.55}, "lower_missed"),
        ({"upper": 0.45}, "upper_missed"),
        ({"improvement_lower": 0.05}, "improvement_missed"),
        ({"improvement_upper": -0.05}, "improvement_upper_missed"),
        ({"verdict": "better"}, "false_better"),
        ({"verdict": "worse"}, "false_worse"),
    ],
)
def test_the_study_fails_a_certificate_that_is_wrong_too_often(error, column):
    """With δ = 0.05, more than 13 of 100 logs are wrong in under one study of 1,000."""
    true = {"scenario": "one", "certificate": "kind", "verdict": "inconclusive", "withheld": False}
    true |= {"lower": 0.4, "value": 0.5, "upper": 0.6}
    true |= {"improvement_lower": -0.1, "improvement": 0.0, "improvement_upper": 0.1}
    for wrong, verdict in ((13, "passes"), (14, "fails")):
        table = procedures.summary(pd.DataFrame([true | error] * wrong + [true] * (100 - wrong)), delta=0.05)
        assert set(table.verdict) == {verdict}
        rates = dict.fromkeys(procedures.ERRORS, 0) | {column: wrong / 100}
        assert table.loc[0, procedures.ERRORS].to_dict() == pytest.approx(rates)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["a sorted file", "missing support", "users who leave on a reward"])
def test_the_bets_survive_a_trap_that_their_control_falls_into(kind):
    table = bets.study([kind], repeats=15, delta=0.05)
    assert set(zip(table.role, table.verdict, strict=True)) == {("ours", "passes"), ("control", "fails")}


@pytest.mark.slow
def test_guardrails_weights_and_totals_hold_where_their_controls_fail():
    kinds = ("the same, in one segment of four", "sampling weights", "the gain in users' totals")
    kinds += ("a trial of two lists whose items are rivals",)
    table = shipping.study(6, DELTA, kinds)
    assert set(zip(table.role, table.verdict, strict=True)) == {("ours", "passes"), ("control", "fails")}


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["uniform", *HARD, "changing-candidates"])
def test_logs_are_drawn_from_the_population_whose_value_is_summed(scenario):
    world, rng = population(scenario), np.random.default_rng(0)
    for make_log in (world.log, world.log_of_repeat_users, world.log_of_users_who_leave):
        assert make_log(30_000, rng).rewards.mean() == pytest.approx(world.value(world.logger), abs=0.02)
