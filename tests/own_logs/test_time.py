"""A log's time is found from its columns, and matters only if something changed."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import NEW, OLD, START, saved, split_test


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("seen", lambda hours: START + pd.to_timedelta(hours, "h")),
        ("logged", lambda hours: (START + pd.to_timedelta(hours, "h")).strftime("%d/%m/%Y %H:%M")),
        ("logged", lambda hours: (START + pd.to_timedelta(hours, "h")).strftime("%m/%d/%Y %H:%M")),
        ("event_ts", lambda hours: 1_714_521_600 + 3600 * hours),
        ("round", lambda hours: hours),
    ],
)
def test_a_time_is_found_however_it_is_written(rng, name, spell):
    hours = rng.permutation(200)
    signed_up = START - pd.to_timedelta(rng.integers(900, size=200), "D")
    log = bc.read_log(split_test(rng, 200, **{name: spell(hours)}, signup_date=signed_up))
    assert (log.spec.time, log.records.times) == (name, None)
    assert np.corrcoef(log.records.clock, hours)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("zone", [" UTC", "+00:00 UTC", "+00:00[Europe/London]"])
def test_times_that_end_in_a_zones_name(shop, zone):
    log = bc.read_log(shop(2).assign(at=[f"1970-01-01 00:0{minute}:00{zone}" for minute in (1, 2)]), time="at")
    assert log.records.times.tolist() == [60, 120]


def test_an_hour_and_a_weekday_stay_features_and_two_dates_are_asked_about(rng):
    frame = split_test(rng, 300, time=rng.integers(24, size=300), day=rng.integers(7, size=300))
    assert bc.read_log(frame).context_columns.names == ("time", "day")
    dates = {name: START + pd.to_timedelta(rng.integers(90, size=300), "D") for name in ("start", "end")}
    with pytest.raises(bc.InputError, match="--time none"):
        bc.read_log(frame.assign(**dates))


@pytest.mark.slow
def test_a_steady_test_keeps_its_limits_and_a_changing_logger_is_taken_in_order(rng):
    x, rounds = rng.random(3000), np.arange(3000)
    for chance_of_new, has_changed in ((0.5, False), (0.2 + 0.6 * x, False), (0.5 + rounds / 10_000, True)):
        frame = split_test(rng, 3000, chance_of_new=chance_of_new, x=x, timestamp=rounds)
        found, named, blind = (bc.evaluate(bc.read_log(frame, time=each), NEW) for each in (None, "timestamp", False))
        assert found.lower == (named if has_changed else blind).lower
        assert named.lower != blind.lower


@pytest.mark.slow
def test_steady_logs_seldom_seem_to_change(rng):
    alarms = 0
    for rate in np.geomspace(0.005, 0.5, 40):
        chances = rng.choice([0.1, 0.5, 0.7], 1500)
        log = bc.read_log(split_test(rng, 1500, rate, chances, day=rng.integers(14, size=1500)))
        alarms += log.records.in_time_order or any("changes with" in each for each in bc.evaluate(log, NEW).warnings)
    assert alarms <= 2


@pytest.mark.parametrize("is_declared", [True, False])
def test_shares_are_checked_against_the_time(rng, is_declared):
    day = np.arange(4000) // 200
    frame = split_test(rng, 4000, chance_of_new=np.where(day < 10, 0.4, 0.6), day=day).assign(propensity=0.5)
    log = bc.read_log(frame.drop(columns="propensity"), shares="equal") if is_declared else bc.read_log(frame)
    found = bc.evaluate(log, NEW)
    assert (found.certified_by, "'day'" in found.reason, "--since" in found.reason) == ("nothing", True, True)


@pytest.mark.slow
@pytest.mark.parametrize("fades", [True, False])
def test_a_gain_must_hold_early_and_late(rng, fades):
    day = rng.integers(20, size=8000)
    frame = split_test(rng, 8000, lambda is_new: 0.2 + 0.2 * is_new * ((day < 14) if fades else (day > 8)), day=day)
    found = bc.evaluate(bc.read_log(frame), NEW, baseline=OLD)
    assert (found.verdict, "--until" in found.reason, "--since" in found.reason) == ("inconclusive", True, True)
    assert found.lower < (0.21 if fades else 0.4)
    assert bc.learn(bc.read_log(frame), effort="fast", baseline=OLD).certificate.verdict == "inconclusive"
    period = bc.read_log(frame, until=13) if fades else bc.read_log(frame, since=9)
    assert len(period) == np.count_nonzero(day < 14 if fades else day > 8)
    assert bc.evaluate(period, NEW, baseline=OLD).verdict == "better"


@pytest.mark.slow
def test_late_rewards_do_not_win_where_the_early_rows_train(rng):
    day = np.sort(rng.uniform(0, 14, 20_000))
    arrived = lambda is_new: 1 - np.exp((day - 14) / np.where(is_new, 0.04, 2.5))  # noqa: E731
    frame = split_test(rng, 20_000, lambda is_new: 0.2 * arrived(is_new), np.where(day < 5, 0.3, 0.5), day=day)
    found = bc.learn(bc.read_log(frame), effort="fast", baseline=OLD).certificate
    assert found.estimate > found.baseline_value + 0.04
    assert (found.verdict, "--until" in found.reason) == ("inconclusive", True)


def test_a_gain_that_grows_is_still_a_gain(rng):
    day = rng.integers(20, size=8000)
    frame = split_test(rng, 8000, lambda is_new: 0.2 + is_new * (0.15 + day / 60), day=day)
    found = bc.evaluate(bc.read_log(frame), NEW, baseline=OLD)
    assert (found.verdict, found.improvement_lower < 0.2) == ("better", True)


def test_a_bound_gives_no_win_that_the_late_rows_deny():
    rng = np.random.default_rng(0)
    action, is_late = rng.integers(2, size=4000), np.arange(4000) >= 3200
    frame = pd.DataFrame({"x": rng.random(4000), "action": action, "propensity": 0.5, "timestamp": range(4000)})
    frame["reward"] = rng.random(4000) < np.where(action != is_late, 0.9, 0.1)
    blind, found = (
        bc.learn(bc.read_log(frame, **options), "log-smoothing", epochs=10).certificate
        for options in ({"time": False}, {})
    )
    assert (blind.verdict, found.verdict, found.certified_by) == ("better", "inconclusive", "pac-bayes")
    assert found.lower < 0.3
    assert "--since" in found.reason


@pytest.mark.parametrize(("name", "first"), [("day", 0), ("date", 20240101), ("timestamp", 1_700_000_000)])
def test_an_empty_cell_does_not_turn_numbers_into_dates(rng, tmp_path, name, first):
    frame = split_test(rng, 200, **{name: pd.array(first + np.arange(200) // 10, "Int64")})
    frame.loc[5, name] = None
    path = saved(frame, tmp_path / "log.csv")
    assert len(bc.read_log(path, since=first + 15)) == 50
    with pytest.raises(bc.InputError, match="row 6: an empty cell is not a time"):
        bc.read_log(path, time=name)
