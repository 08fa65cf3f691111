"""Where each user keeps one action, their rewards add up."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import NEW, OLD, START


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


@pytest.mark.parametrize("per", [None, "user"])
@pytest.mark.parametrize("is_revenue", [False, True])
def test_exports_that_overlap_do_not_swell_the_totals(rng, per, is_revenue):
    frame = kept_actions(rng, 1500, visits=(3, 3))
    frame["timestamp"] = START + pd.to_timedelta(rng.integers(10 * 86_400, size=len(frame)), "s")
    frame["reward"] = rng.random(len(frame)) if is_revenue else frame.reward
    assert bc.read_log(frame, per=per).records.fault is None
    log = bc.read_log(pd.concat([frame, frame[frame.timestamp.dt.day == 3]]).sample(frac=1, random_state=0), per=per)
    assert "duplicate rows" in bc.evaluate(log, NEW).reason


def test_several_real_rows_of_a_user_on_one_date_are_no_copies(rng):
    visits = kept_actions(rng, 1500, visits=(3, 3), rates=(0.5, 0.5))
    visits["date"] = START + pd.to_timedelta(rng.integers(3, size=len(visits)), "D")
    arrivals = visits.drop_duplicates("user_id").assign(reward=0, date=START - pd.Timedelta(days=1))
    for frame in (visits, pd.concat([arrivals, visits[visits.reward == 1][:1000]])):  # the second has a row an order
        records = bc.read_log(frame, per="user", time="date").records
        assert (records.per, records.fault) == ("user", None)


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


def test_totals_beyond_their_range_may_take_a_win_away():
    """The new action earns a little more from nearly everyone, and has lost the one user who came 300 times."""
    users = pd.DataFrame({"user_id": range(10_000), "action": ["old", "new"] * 5000, "propensity": 0.5})
    frame = pd.concat([users.assign(reward=0.9), users.assign(reward=np.where(users.action == "new", 0.95, 0.9))])
    assert bc.evaluate(bc.read_log(frame, per="user"), NEW, baseline=OLD).verdict == "better"
    frame = pd.concat([frame, users.iloc[[0] * 300].assign(reward=1)])
    found = bc.evaluate(bc.read_log(frame, per="user"), NEW, baseline=OLD)
    assert (found.verdict, "reverse" in found.reason, found.clip) == ("inconclusive", True, None)
