"""Sampling weights are found from a log's columns and used, and look-alikes are left alone."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import NEW, OLD, split_test


def thinned(rng, rows=20_000, kept=0.1):
    """The new action earns 0.06 and the old one 0.03. Unrewarded rows are kept with the chance `kept`."""
    frame = split_test(rng, rows, lambda is_new: 0.03 + 0.03 * is_new, x=rng.random(rows))
    frame["chance"] = np.where(frame.reward, 1, kept)
    return frame[rng.random(rows) < frame.chance]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "spell"),
    [("sample_weight", np.reciprocal), ("weight", lambda chances: 7 / chances), ("samplingRate", np.array)],
)
def test_sampling_weights_are_found_and_used(rng, name, spell):
    frame = thinned(rng)
    frame = frame.assign(**{name: spell(frame.pop("chance"))})
    for log in (bc.read_log(frame), bc.read_log(frame.drop(columns="propensity"), shares="equal")):
        found = bc.evaluate(log, NEW, baseline=OLD, delta=0.01)
        assert (found.verdict, log.context_columns.names) == ("better", ("x",))
        assert 0.045 < found.lower < 0.06 < found.upper < 0.075
        assert (found.estimate, found.logging_value) == pytest.approx((0.06, 0.045), abs=0.006)
    assert bc.read_log(frame, weight=False).records.weights is None


@pytest.mark.slow
def test_limits_hold_under_weights_that_never_repeat(rng):
    misses = 0
    for _ in range(40):
        frame = thinned(rng, 4000, kept=rng.uniform(0.05, 0.5, 4000))
        log = bc.Log(None, frame.action, frame.reward, frame.propensity, weights=1 / frame.chance)
        found = bc.evaluate(log, NEW, delta=0.1)
        misses += np.array([found.lower > 0.06, found.upper < 0.06, found.lower < 0.025])
    assert misses.max() <= 9


@pytest.mark.parametrize("method", ["auto", "rules", "log-smoothing"])
def test_every_learner_is_certified_by_the_weights(rng, method):
    frame = thinned(rng)
    log = bc.read_log(frame.assign(sample_weight=1 / frame.pop("chance")))
    found = bc.learn(log, method, **{"effort": "fast"} if method == "auto" else {}).certificate
    assert (found.certified_by, 0.02 < found.lower < 0.065) == ("betting", True)


def test_a_bodys_weight_is_a_feature_and_a_doubtful_one_is_asked_about(rng):
    weight = rng.normal(75, 12, 1000).round(1)
    frame = split_test(rng, 1000, weight < 75, weight=weight)
    assert bc.read_log(frame).context_columns.names == ("weight",)
    with pytest.raises(bc.InputError, match="'weight' may hold sampling weights"):
        bc.read_log(frame.assign(weight=rng.choice([1, 5], 1000)))
    with pytest.raises(bc.InputError, match=r"row 3: .* no sampling weight"):
        bc.read_log(frame.assign(sample_weight=np.where(frame.index == 2, -1, 1)))


def test_an_outcome_is_no_time_and_no_weight_unless_its_name_says_so():
    reward = np.arange(200) % 4 == 0
    frame = pd.DataFrame({"action": np.arange(200) // 4 % 2, "propensity": 0.5, "reward": reward})
    frame = frame.assign(ship_date=np.where(frame.action, "2025-01-04", "2025-01-01"), weight=1 + 3 * ~reward)
    spec = bc.read_log(frame, outcomes=["ship_date", "weight"]).spec
    assert (spec.time, spec.weight) == (None, None)
    named = frame.rename(columns={"weight": "sample_weight"})
    assert bc.read_log(named, outcomes=["sample_weight"]).spec.weight == "sample_weight"


def test_a_rate_in_percent_is_not_taken_for_one_row_in_so_many(rng):
    frame = thinned(rng, kept=0.01)
    chances = frame.pop("chance")
    for options in ({}, {"weight": "sampling_rate"}):
        with pytest.raises(bc.InputError, match="'sampling_rate' is probably in percent"):
            bc.read_log(frame.assign(sampling_rate=100 * chances), **options)
    weights = bc.read_log(frame.assign(sampling_rate=1 / chances)).records.weights
    assert weights == pytest.approx(1 / chances / np.mean(1 / chances))
