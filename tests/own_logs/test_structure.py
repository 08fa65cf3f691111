"""A log's users, times, weights and positions are found from its columns, and look-alikes are left alone."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import banditcert as bc

OLD, NEW = bc.Always("old"), bc.Always("new")
START = pd.Timestamp("2024-05-01")


def split_test(rng, rows, chance_of_reward=0.3, chance_of_new=0.5, **columns):
    """`chance_of_reward` may be a function of whether each row got the new action."""
    is_new = rng.random(rows) < chance_of_new
    chances = chance_of_reward(is_new) if callable(chance_of_reward) else chance_of_reward
    return pd.DataFrame(
        {
            **columns,
            "action": np.where(is_new, "new", "old"),
            "propensity": np.where(is_new, chance_of_new, 1 - chance_of_new),
            "reward": (rng.random(rows) < chances).astype(int),
        }
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def uuids(numbers):
    return [str(uuid.UUID(int=int(each) * 7919**9 % 2**128)) for each in numbers]


def addresses(numbers):
    return [f"person{each}@example.org" for each in numbers]


# Users


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        *((name, list) for name in ("user_id", "customerId", "User ID", "uid", "user", "household", "account_number")),
        ("who", uuids),
        ("sent_to", addresses),
    ],
)
def test_users_are_found_by_name_or_by_their_values(rng, name, spell):
    who = rng.integers(100, size=600)
    frame = split_test(rng, 600, **{name: spell(who), "x": rng.random(600)})
    arrays = frame[[name, "x"]], frame.action, frame.reward, frame.propensity
    for log in (bc.read_log(frame), bc.read_log(pl.from_pandas(frame)), bc.Log(*arrays)):
        assert (log.spec.group, log.context_columns.names) == (name, ("x",))
        assert log.records.groups.tolist() == pd.factorize(who)[0].tolist()
        assert any(repr(name) in note and "--group none" in note for note in log.notes)
    assert bc.read_log(frame, ignore=[name]).spec.group == bc.read_log(frame, features=["x"]).spec.group == name
    assert bc.read_log(frame, group=False).records.groups is None


@pytest.mark.parametrize(
    ("name", "spell", "count"),
    [
        ("store_id", list, 100),
        ("store_id", uuids, 100),
        ("days_as_customer", list, 100),
        ("customer", lambda numbers: np.array(["new", "old", None])[numbers], 3),
        ("household", list, 6),
        ("client_id", list, 4),
        ("layout", uuids, 5),
    ],
)
def test_what_only_looks_like_users_stays_a_feature(rng, name, spell, count):
    log = bc.read_log(split_test(rng, 600, **{name: spell(rng.integers(count, size=600))}))
    assert (log.records.groups, log.context_columns.names) == (None, (name,))


def test_users_who_never_come_back_change_no_limit(rng):
    frame = split_test(rng, 2000)
    plain, named = (bc.evaluate(bc.read_log(each), NEW) for each in (frame, frame.assign(user_id=range(2000))))
    assert (named.groups, named.lower) == (None, plain.lower)


def test_the_widest_of_nested_users_is_taken_and_crossed_ones_are_asked_about(rng):
    sessions = rng.integers(300, size=900)
    frame = split_test(rng, 900, session_id=sessions, user_id=sessions // 3)
    log = bc.read_log(frame)
    assert (log.spec.group, log.context_columns.names) == ("user_id", ())
    crossed = frame.assign(recipient_id=rng.integers(80, size=900))
    with pytest.raises(bc.InputError, match=r"'recipient_id' and '\w+_id' .* --group"):
        bc.read_log(crossed)
    assert bc.read_log(crossed, group="user_id").context_columns.names == ()


def test_anonymous_rows_are_users_of_their_own_and_addresses_have_no_case(rng):
    names = [*addresses(range(30)), "PERSON3@example.org", None, None, "null"]
    groups = bc.read_log(split_test(rng, 34, login=names)).records.groups
    assert groups[30:].tolist() == [3, 30, 31, 32]


def test_limits_on_returning_users_are_those_of_naming_them(rng):
    who = rng.integers(80, size=4000)
    frame = split_test(rng, 4000, lambda is_new: np.where(is_new == who % 2, 0.5, 0.1), visitor_id=who)
    found, named, blind = (bc.evaluate(bc.read_log(frame, group=each), NEW) for each in (None, "visitor_id", False))
    assert found.lower == named.lower < blind.lower - 0.02


def test_a_policy_keeps_found_users_and_finds_those_of_the_next_log(rng):
    frame, later = (split_test(rng, 400, user_id=rng.integers(100, size=400)) for _ in range(2))
    policy = bc.learn(bc.read_log(frame), effort="fast").policy
    assert bc.evaluate(bc.read_log(later.rename(columns={"user_id": "member_id"})), policy).groups
    assert bc.evaluate(bc.read_log(later.assign(user_id=later.user_id.mask(later.index < 5))), policy).groups
    with pytest.raises(bc.InputError, match="--group none"):
        bc.evaluate(bc.read_log(later.drop(columns="user_id")), policy)


# One action for each user


def kept_actions(rng, users=6000, visits=(4, 2), rates=(0.1, 0.13)):
    """The new action earns more a visit, and less a user: 0.39 against 0.5."""
    is_new = rng.integers(2, size=users)
    who = np.repeat(np.arange(users), 1 + rng.poisson(np.array(visits)[is_new]))
    rewards = rng.random(len(who)) < np.array(rates)[is_new[who]]
    actions = np.array(["old", "new"])[is_new[who]]
    return pd.DataFrame({"user_id": who, "action": actions, "propensity": 0.5, "reward": rewards.astype(int)})


def test_users_who_keep_their_action_are_judged_by_their_totals(rng):
    frame = kept_actions(rng).sample(frac=1, random_state=0)
    arrays = None, frame.action, frame.reward, frame.propensity
    for log in (bc.read_log(frame), bc.Log(*arrays, groups=frame.user_id)):
        assert log.rewards.tolist() == frame.groupby("user_id", sort=False).reward.sum().tolist()
        found = bc.evaluate(log, NEW, baseline=OLD)
        assert (found.verdict, found.per, found.lower < 0.39 < found.upper) == ("worse", "user", True)
        assert found.rows < 6000  # those who set the range certify nothing
    assert len(bc.read_log(frame, per="decision")) == len(frame)
    assert bc.plan(log, 0.05, baseline=OLD).per == "user"
    with pytest.raises(bc.InputError, match="--per decision"):
        bc.evaluate(log, NEW, anytime=True)


def test_a_users_features_are_those_of_their_first_row_in_time(rng):
    frame = kept_actions(rng, 200)
    frame = frame.assign(visit=frame.groupby("user_id").cumcount())
    frame = frame.assign(timestamp=START + pd.to_timedelta(frame.visit + frame.user_id, "h"))[::-1]
    log = bc.read_log(frame)
    assert set(next(log.context_columns.table.batches(["visit"])).numbers("visit")) == {0}


def test_rows_that_repeat_an_outcome_are_not_added_up(rng):
    frame = kept_actions(rng, 500)
    joined = frame.assign(reward=frame.groupby("user_id").reward.transform("max"))
    for each in (pd.concat([frame] * 2), joined):
        assert "duplicate rows" in bc.evaluate(bc.read_log(each), NEW).reason
    assert bc.read_log(joined, per="user").rewards.sum() == joined.reward.sum()


def test_a_few_users_who_switch_are_asked_about(rng):
    frame = kept_actions(rng, 500)
    frame.loc[frame.index % 97 == 5, "action"] = "new"
    with pytest.raises(bc.InputError, match="--per user"):
        bc.read_log(frame)
    assert len(bc.read_log(frame, per="user")) == 500


def test_heavy_users_whom_the_first_few_missed_are_not_cut_off(rng):
    frame = kept_actions(rng, 500)
    whale = pd.DataFrame({"user_id": 9999, "action": "old", "propensity": 0.5, "reward": [1] * 300})
    assert bc.read_log(pd.concat([frame, whale])).rewards.max() == 300


# Time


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


# Sampling weights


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


# Ranked lists


@pytest.mark.parametrize("kept", [["position"], ["rank"], ["request_id"], ["request_id", "slot"]])
def test_a_single_decision_gets_no_certificate_on_ranked_lists(rng, kept):
    places = np.tile([1, 2, 3], 300)
    columns = {"request_id": np.arange(900) // 3, "position": places, "rank": places, "slot": places - 1}
    items = rng.random((300, 5)).argsort(1)[:, :3].ravel()
    frame = pd.DataFrame({name: columns[name] for name in kept}).assign(action=items, propensity=0.2, reward=items == 0)
    found = bc.evaluate(bc.read_log(frame), bc.Always(0))
    assert (found.certified_by, repr(kept[-1]) in found.reason) == ("nothing", True)
    assert bc.read_log(frame, position=False).records.fault is None


@pytest.mark.slow
def test_what_only_looks_like_a_position_is_a_feature(rng):
    for columns in (
        {"position": rng.choice(["clerk", "manager"], 500)},
        {"rank": rng.integers(1, 6, 500)},
        {"position": rng.integers(1, 4, 500), "request_id": range(500)},
        {"position": np.ones(500)},
    ):
        assert bc.evaluate(bc.read_log(split_test(rng, 500, **columns)), NEW).certified_by == "betting"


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


def test_an_outcome_is_no_time_and_no_weight_unless_its_name_says_so():
    reward = np.arange(200) % 4 == 0
    frame = pd.DataFrame({"action": np.arange(200) // 4 % 2, "propensity": 0.5, "reward": reward})
    frame = frame.assign(ship_date=np.where(frame.action, "2025-01-04", "2025-01-01"), weight=1 + 3 * ~reward)
    spec = bc.read_log(frame, outcomes=["ship_date", "weight"]).spec
    assert (spec.time, spec.weight) == (None, None)
    named = frame.rename(columns={"weight": "sample_weight"})
    assert bc.read_log(named, outcomes=["sample_weight"]).spec.weight == "sample_weight"


def test_totals_beyond_their_range_may_take_a_win_away():
    """The new action earns a little more from nearly everyone, and has lost the one user who came 300 times."""
    users = pd.DataFrame({"user_id": range(10_000), "action": ["old", "new"] * 5000, "propensity": 0.5})
    frame = pd.concat([users.assign(reward=0.9), users.assign(reward=np.where(users.action == "new", 0.95, 0.9))])
    assert bc.evaluate(bc.read_log(frame, per="user"), NEW, baseline=OLD).verdict == "better"
    frame = pd.concat([frame, users.iloc[[0] * 300].assign(reward=1)])
    found = bc.evaluate(bc.read_log(frame, per="user"), NEW, baseline=OLD)
    assert (found.verdict, "reverse" in found.reason, found.clip) == ("inconclusive", True, None)
