"""In a test with no time, the order of the rows shows a changed split, and a sorted file is not taken for one."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc

OLD, NEW = bc.Always("old"), bc.Always("new")
ROWS = 6000


def split_test(chance_of_new, chance_of_visit, seed=0):
    """Every row has the propensity that its arm's share of the whole log suggests."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(ROWS) < chance_of_new
    visits = rng.random(ROWS) < chance_of_visit(is_new)
    share = np.mean(chance_of_new)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "south"], ROWS),
            "action": np.where(is_new, "new", "old"),
            "propensity": np.where(is_new, share, 1 - share),
            "reward": (visits & (rng.random(ROWS) < 0.5)).astype(int),
            "visit": visits,
            "seconds": np.where(visits, rng.integers(1, 300, ROWS), np.nan),
        }
    )


def ramp(early=0.1, late=0.5):
    """The arms earn the same, but the new one is mostly seen in the better half of the test."""
    is_late = np.arange(ROWS) >= ROWS // 2
    return split_test(np.where(is_late, late, early), lambda _: np.where(is_late, 0.6, 0.2))


def judged(source, **options):
    return bc.evaluate(bc.read_log(source, outcomes=["visit", "seconds"], **options), NEW, baseline=OLD)


@pytest.mark.parametrize(("early", "late"), [(0.1, 0.5), (0.01, 0.5), (0.45, 0.55)])
def test_a_ramp_is_not_certified(early, late):
    found = judged(ramp(early, late))
    assert (found.certified_by, "changed during the test" in found.reason) == ("nothing", True)


@pytest.mark.parametrize(
    "column",
    [np.arange(ROWS) // 18 % 24, ["", "late", "late", *[""] * (ROWS - 3)], pd.cut(np.arange(ROWS) % 7, 3)],
    ids=["hour", "note", "band"],
)
def test_a_column_that_only_happens_to_come_in_runs_excuses_nothing(column):
    assert "changed during the test" in judged(ramp().assign(other=column), ignore=["other"]).reason


def test_that_ramp_would_otherwise_be_a_false_win():
    assert judged(ramp(), time=False).verdict == "better"


def test_a_ramp_shows_across_files_that_have_their_date_only_in_their_names(tmp_path):
    frame = ramp()
    for day, rows in frame.groupby(frame.index // 500):
        rows.to_csv(tmp_path / f"2024-05-{day + 10}.csv", index=False)
    assert "changed during the test" in judged(tmp_path, format="csv").reason


def test_a_ramp_shows_among_users_who_keep_their_arm():
    frame = ramp().assign(user_id=np.arange(ROWS))
    assert "changed during the test" in judged(pd.concat([frame, frame[::3].assign(reward=0)]), per="user").reason


@pytest.mark.parametrize("by", [["action"], ["reward"], ["visit"], ["seconds"], ["region", "action"], ["region"]])
def test_a_steady_test_is_certified_however_it_is_sorted(by):
    frame = split_test(0.5, lambda is_new: np.where(is_new, 0.7, 0.2))
    assert judged(frame.sort_values(by, kind="stable")).verdict == "better"


def test_arms_of_equal_size_in_a_file_each_are_certified(tmp_path):
    for arm, rows in split_test(0.5, lambda is_new: np.where(is_new, 0.7, 0.2)).groupby("action"):
        rows[:2500].to_csv(tmp_path / f"{arm}.csv", index=False)
    assert judged(tmp_path, format="csv").verdict == "better"


def test_a_test_that_is_sorted_by_an_outcome_with_no_ties_is_certified():
    frame = split_test(0.5, lambda is_new: np.where(is_new, 0.4, 0.2))
    frame["seconds"] = np.random.default_rng(1).lognormal(0.5 * (frame.action == "new"))
    assert judged(frame.sort_values("seconds")).verdict == "better"


@pytest.mark.parametrize("per", ["user", "decision"])
@pytest.mark.parametrize("by", ["chance", "day", "age", "reward", "loss"])
def test_an_arm_that_brings_users_back_is_no_changed_split(by, per):
    rng = np.random.default_rng(0)
    is_new = rng.random(3000) < 0.5
    users = np.arange(3000).repeat(1 + rng.poisson(np.where(is_new, 4, 1)))
    frame = pd.DataFrame({"user_id": users, "action": is_new[users] * 1, "propensity": 0.5})
    frame["reward"] = rng.random(len(users)) < 0.1 + 0.2 * frame.action
    day = (rng.uniform(0, 10, 3000)[users] + 2 * frame.groupby("user_id").cumcount()).to_numpy()
    keys = {"chance": rng.random(len(day)), "day": day, "age": -day, "reward": frame.reward, "loss": ~frame.reward}
    assert bc.read_log(frame.iloc[np.argsort(keys[by], kind="stable")], per=per).records.fault is None
