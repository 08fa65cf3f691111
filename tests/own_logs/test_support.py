"""What a log says of the actions that its logger did not take."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.logs.support import implausible_arm

SHARES = {2: 0.2, 0: 0.5, 1: 0.3}


def constant(propensities, rows=700):
    actions = np.arange(rows) % len(propensities)
    return bc.Log(None, actions, np.zeros(rows), np.array(propensities)[actions])


def varying(rows=500):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.1, 0.9, rows)
    action = (rng.random(rows) < chance).astype(int)
    return pd.DataFrame({"action": action, "reward": 0, "propensity": np.where(action, chance, 1 - chance)})


def test_shares_stand_in_for_propensities(shop):
    log = bc.read_log(shop().drop(columns="propensity"), shares=SHARES)
    assert (log.support.source, log.action_ids) == ("shares", (0, 1, 2))
    assert log.propensities == pytest.approx(shop().propensity)
    assert log.records.distributions(np.arange(5))(2) == pytest.approx(np.array([[0.5, 0.3, 0.2]] * 2))


@pytest.mark.parametrize("words", [["0=0.5", "1=0.3", "2=.2"], ["0=0.5,1=0.3,2=1/5"], ["0=0.5,", "1=0.3, 2=0.2"]])
def test_shares_on_the_command_line(shell, shop, words):
    assert "0.2 to 0.5" in shell.run("inspect", shell.write(shop().drop(columns="propensity")), "--shares", *words)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("equal", "the arm '0' has"),
        ("0=0.5 1=0.5", "'2' is not among the actions"),
        ("0=0.5 1=0.3", "sum to 0.8"),
        ("0=50 1=30 2=20", "percent"),
        ("0=0.49 1=0.29 2=0.19 3=0.03", "the arm '3' has 0"),
        ("0=0.5 0=0.5", "each action once"),
        ("0.5 0.3 0.2", "each action once"),
    ],
)
def test_wrong_shares_are_refused(shell, shop, words, cause):
    log = shell.write(shop().drop(columns="propensity"))
    assert cause in shell.run("inspect", log, "--shares", *words.split(), status=2)


def test_a_propensity_column_must_agree_with_the_shares_and_is_no_feature(shop):
    assert bc.read_log(shop(), shares=SHARES).context_columns.names == ("x", "city")
    with pytest.raises(bc.InputError, match=r"row 1: .* disagrees"):
        bc.read_log(shop().assign(propensity=0.4), shares=SHARES)


def households(rng):
    sizes = rng.integers(1, 40, 1000)
    return rng.integers(2, size=1000).repeat(sizes), np.arange(1000).repeat(sizes)


def users_who_stay_longer_in_one_arm(rng):
    arms = rng.integers(2, size=1000)
    return arms.repeat(1 + 3 * arms), np.arange(1000).repeat(1 + 3 * arms)


def users_who_leave_after_one_arm(rng):
    arms = rng.integers(2, size=(1000, 10))
    seen = arms.cumsum(1) - arms == 0
    return arms[seen], seen.nonzero()[0]


@pytest.mark.parametrize("design", [households, users_who_stay_longer_in_one_arm, users_who_leave_after_one_arm])
def test_true_shares_pass_however_users_rows_depend_on_each_other(design):
    rng = np.random.default_rng(0)
    for _ in range(300):
        actions, groups = design(rng)
        sizes = np.bincount(groups)
        counts, by_user = np.bincount(actions), (np.bincount(actions, 1 / sizes[groups]), len(sizes))
        assert implausible_arm(counts, np.array([0.5, 0.5]), *by_user) is None
    assert implausible_arm(counts, np.array([0.8, 0.2]), *by_user) is not None


def test_the_false_alarm_rate_on_independent_rows():
    from scipy.stats import binom

    shares = np.array([0.9, 0.1])
    alarms = [
        count for count in range(401) if implausible_arm(np.array([400 - count, count]), shares, None, 0) is not None
    ]
    assert 1 / 20_000 < binom.pmf(alarms, 400, 0.1).sum() <= 1 / 2000


@pytest.mark.parametrize(
    "written", [[0.14] * 7, [0.17] * 6, [0.333] * 3, [0.9, 0.1], np.float32([0.14] * 7), np.float32([1 / 3] * 3)]
)
def test_constant_propensities_are_recognised_and_rescaled(written):
    log, exact = constant(written), np.array(written, float) / np.sum(written, dtype=float)
    assert (log.support.source, log.support.has_distribution) == ("constant", True)
    assert log.support.shares == pytest.approx(exact, rel=1e-12)
    assert log.propensities == pytest.approx(exact[log.actions], rel=1e-12)


@pytest.mark.parametrize("written", [[0.2] * 4, [0.3] * 3, [0.5, 0.496], [0.01] * 80, [1, 1], [1]])
def test_other_constants_say_nothing_of_the_support(written):
    log = constant(written)
    assert (log.support.source, log.support.has_distribution) == ("unknown", False)
    assert set(log.propensities) == set(written)


def test_a_least_propensity_is_declared_and_never_guessed():
    assert bc.read_log(varying()).support.minimum == 0
    support = bc.read_log(varying(), min_propensity=0.1).support
    assert (support.source, support.minimum, support.has_distribution) == ("minimum", 0.1, False)


@pytest.mark.parametrize(
    ("propensity", "minimum", "cause"),
    [(0.05, 0.1, "row 8: the propensity 0.05 is below"), (0.95, 0.1, "row 8: .* leaves less"), (0.5, 0.6, "to 1/2")],
)
def test_a_least_propensity_must_hold(propensity, minimum, cause):
    log = varying()
    log.loc[7, "propensity"] = propensity
    with pytest.raises(bc.InputError, match=cause):
        bc.Log(None, log.action, log.reward, log.propensity, min_propensity=minimum)


def test_a_least_propensity_covers_the_actions_not_taken():
    whole = [[0.4, 0.3, 0.3], [0.5, 0.45, 0.05]]
    assert bc.Log(None, [0, 1], [0, 0], whole, min_propensity=0.05).support.source == "distribution"
    with pytest.raises(bc.InputError, match="row 2"):
        bc.Log(None, [0, 1], [0, 0], whole, min_propensity=0.1)
