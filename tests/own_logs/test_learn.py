import math

import numpy as np
import pytest

import banditcert as bc
from banditcert.bounds import LogSmoothing, certified_cost
from banditcert.certification.splits import split
from banditcert.learning import training_data
from banditcert.learning.methods import BOUNDS, METHODS
from banditcert.policies.linear import unit_rows


def true_value(policy, shop):
    fresh = shop(20_000, seed=9)
    return 0.2 + 0.6 * policy.probabilities(fresh)[fresh.index, (fresh.x >= 0).astype(int)].mean()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_learns_and_its_limits_hold_the_truth(shop, method):
    result = bc.learn(bc.read_log(shop().assign(p_0=0.5, p_1=0.3, p_2=0.2)), method)
    certificate, value = result.certificate, true_value(result.policy, shop)
    assert value > 0.7
    assert certificate.lower < value < certificate.upper
    assert certificate.improvement_lower < value - 0.44 < certificate.improvement_upper
    assert (certificate.certified_by, certificate.rows) == (
        ("pac-bayes", 1500) if method in BOUNDS else ("betting", 600)
    )


def test_a_given_prior_certifies_the_whole_log_and_the_floor_is_paid_for(shop):
    table, prior = shop(), np.array([[-1.0, 0], [1, 0], [0, -1]])
    contexts = np.column_stack([table.x, np.ones(2000)])
    log = bc.Log(contexts, table.action, table.reward, table.propensity)
    result = bc.learn(log, "log-smoothing", prior=prior, floor=0.2)
    linear = bc.policies.LinearPolicy("gaussian", result.policy.scorer.weights, result.policy.rule.sigma)
    feedback = log.feedback(np.arange(2000))
    whole = -certified_cost(LogSmoothing(rows=2000), linear, prior, unit_rows(contexts), feedback)
    assert (result.certificate.rows, result.certificate.lower) == (2000, pytest.approx(0.8 * whole))
    assert result.policy.probabilities(contexts).min() >= 0.2 / 3


def test_the_held_out_certificate_is_that_of_the_shipped_policy(shop):
    log = shop().assign(day=range(2000))
    result = bc.learn(bc.read_log(log, time="day"), floor=0.3, effort="fast")
    late = log[1400:].reset_index()
    shipped = result.policy.probabilities(late)[late.index, late.action]
    assert shipped.min() == pytest.approx(0.1)
    assert result.certificate.estimates["ips"] == pytest.approx(np.mean(shipped / late.propensity * late.reward))
    assert result.certificate.lower < true_value(result.policy, shop) < result.certificate.upper < 0.78


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "catoni"])
def test_held_out_rows_do_not_touch_the_policy(shop, method):
    log = shop().assign(day=range(2000))
    other = log.copy()
    other.loc[1400:, ["x", "city", "reward", "action"]] = 50.0, "Elsewhere", 1, 7
    first, second = (bc.learn(bc.read_log(each, time="day"), method) for each in (log, other))
    assert (first.policy.probabilities(log) == second.policy.probabilities(log)).all()
    assert (first.certificate.certified_by, second.certificate.lower) == ("betting", 0)


def test_splits_keep_users_whole_and_time_in_order(shop):
    rng = np.random.default_rng(0)
    log = shop().assign(user=rng.integers(900, size=2000), day=rng.integers(30, size=2000))
    for columns in ({"group": "user"}, {"time": "day"}, {"group": "user", "time": "day"}):
        records = bc.read_log(log, **{"group": False} | columns).records
        first, second = (log.iloc[rows] for rows in split(records, 0.3, rng))
        assert min(len(first), len(second)) > 200
        assert set(first.user).isdisjoint(second.user) == ("group" in columns)
        assert (first.day.max() < second.day.min()) == ("time" in columns)


def test_a_sampled_fit_is_certified_on_every_row(shop, monkeypatch):
    monkeypatch.setattr(training_data, "MOST_ROWS", 700)
    result = bc.learn(bc.read_log(shop(8000).assign(p_0=0.5, p_1=0.3, p_2=0.2)), "bernstein")
    assert result.certificate.rows == 6000
    assert 0.5 < result.certificate.lower < true_value(result.policy, shop)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"method": "ipz"}, "method"),
        ({"delta": 1}, "delta"),
        ({"floor": math.nan}, "floor"),
        ({"seed": -1}, "seed"),
        ({"epochs": 3}, "takes no epochs"),
        ({"method": "catoni", "epochs": 0}, "epochs"),
        ({"method": "catoni", "alpha": 1}, "no option 'alpha'"),
        ({"method": "catoni", "policy": "greedy"}, "policy"),
        ({"method": "catoni", "prior": np.zeros((2, 2))}, "prior"),
    ],
)
def test_a_bad_setting_is_named(shop, settings, named):
    with pytest.raises(bc.InputError, match=named):
        bc.learn(bc.read_log(shop(), ignore=["city"]), **settings)
