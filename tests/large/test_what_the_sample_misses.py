"""Whatever is in a large log counts, even if its sample has none of it."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.logs import limits
from banditcert.logs.large.log import LargeLog
from banditcert.logs.pieces.keyed import sampling_levels
from banditcert.logs.structure.users import row_keys
from tests.large import worlds

ROWS = 8000
UNSAMPLED = np.flatnonzero(sampling_levels(row_keys(np.arange(1, ROWS + 1))) > 0.9)


@pytest.fixture
def even(in_pieces):
    in_pieces(sample=1000)
    return worlds.plain(ROWS, is_even=True)


def read(frame, **options):
    log = bc.read_log(frame, **options)
    assert isinstance(log, LargeLog)
    return log


@pytest.mark.parametrize("options", [{}, {"candidates": "offered"}])
def test_a_rare_action(even, options):
    even["offered"] = [["a", "b", "c", "d"] if row == UNSAMPLED[-1] else ["a", "b", "c"] for row in range(ROWS)]
    even.loc[UNSAMPLED[-1], ["action", "propensity"]] = "d", 0.25
    assert read(even, ignore=[] if options else ["offered"], **options).action_ids == ("a", "b", "c", "d")


def test_one_propensity_that_is_not_the_constant(even):
    assert read(even).support.source == "constant"
    even.loc[UNSAMPLED[-1], "propensity"] = 0.9
    assert read(even).support.source == "unknown"


def test_one_row_that_rules_an_action_out(even):
    frame = even.drop(columns="propensity").assign(p_a=1 / 3, p_b=1 / 3, p_c=1 / 3)
    frame.loc[UNSAMPLED[-1], ["action", "p_a", "p_b", "p_c"]] = "a", 0.5, 0.5, 0
    assert read(frame).spec.zeros_rule_out


def test_one_user_who_comes_back(even):
    frame = even.assign(user_id=np.arange(ROWS))
    assert read(frame).spec.group is None
    robot = next(user for user in range(ROWS) if sampling_levels(bc.core.hashing.mix(np.uint64([user]))) > 0.9)
    frame.loc[7000:, "user_id"] = robot
    assert read(frame).spec.group == "user_id"


def test_a_robots_rows_are_not_all_held(even, monkeypatch):
    monkeypatch.setattr(limits, "MAX_USER_ROWS", 100)
    log = read(even.assign(user_id=np.where(np.arange(ROWS) % 4, np.arange(ROWS) // 2 + 1, 0)))
    assert len(log) == ROWS - 1900
    assert "1,900 rows come after their user's first 100, and are left out." in log.notes


@pytest.mark.slow
def test_a_rare_segment_must_keep_its_guardrail_too(even):
    frame = even.assign(complaint=0, region="north")
    frame.loc[UNSAMPLED[:3], "region"] = "isle"
    certificate = bc.evaluate(read(frame), worlds.best, guardrails=["complaint <= 0.1 by region"])
    assert {each["segment"]: each["holds"] for each in certificate.guardrails} == {"isle": False, "north": True}
    assert certificate.verdict == "inconclusive"


def test_shares_are_held_against_every_row(even):
    frame = even.drop(columns="propensity")
    frame.loc[UNSAMPLED[:500], "action"] = "a"
    with pytest.raises(bc.InputError, match=r"the arm 'a' has [\d,]+ of 8,000 rows"):
        bc.read_log(frame, shares="equal")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "cells", "reason"),
    [(UNSAMPLED[-1:], ("a", 1e-12), f"Row {UNSAMPLED[-1] + 1} has"), (UNSAMPLED, ("a", 0.2), "'a' was taken")],
)
def test_wrong_propensities_withhold_the_certificate(even, rows, cells, reason):
    even.loc[rows, ["action", "propensity"]] = cells
    certificate = bc.evaluate(read(even), bc.Always("b"))
    assert (certificate.certified_by, reason in certificate.reason) == ("nothing", True)


@pytest.mark.slow
def test_a_policy_that_peeks_at_the_action_is_caught(even):
    even["mine"] = "c"
    even.loc[UNSAMPLED, "mine"] = even.action[UNSAMPLED]
    assert "The weights average 1.2" in bc.evaluate(read(even), "mine").reason


@pytest.mark.parametrize("has_users", [False, True])
def test_a_bad_cell_is_named_by_its_file_and_row(even, has_users, tmp_path):
    frame = worlds.with_users(even) if has_users else even
    frame.loc[UNSAMPLED[-1], "reward"] = 3
    with pytest.raises(
        bc.InputError, match=rf"3\.parquet, column 'reward', row {UNSAMPLED[-1] - 5999}: '3' is outside"
    ):
        bc.read_log(worlds.as_files(frame, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("has_times", [False, True])
def test_rows_that_a_policy_was_learned_from_never_certify_it(in_pieces, has_times):
    in_pieces()
    frame = worlds.plain(24_000, is_even=True)
    frame = frame.assign(x=np.sign(frame.x)).drop(columns="z")  # so that no row can be told by its context
    frame = worlds.with_times(frame) if has_times else frame
    for old in (3000, 10_000):
        policy = bc.learn(bc.read_log(frame[:old]), "rules").policy
        assert bc.evaluate(read(frame), policy).rows == 24_000 - old
    assert bc.evaluate(read(frame[:old]), policy).certified_by == "nothing"
    assert bc.evaluate(read(frame[old:]), policy).rows == 24_000 - old
    assert bc.evaluate(read(pd.concat([frame[old:], frame[:old]])), policy).rows == 24_000 - old


@pytest.mark.slow
def test_a_monitor_shows_its_history(even):
    certificate = bc.evaluate(read(worlds.with_times(even)), worlds.best, anytime=True)
    rows, lowest = ([look[name] for look in certificate.history] for name in ("rows", "improvement_lower"))
    assert (rows == sorted(rows), rows[-1], lowest[-1]) == (True, ROWS, certificate.improvement_lower)
    assert lowest[0] < 0 < lowest[15] < lowest[-1] < 0.2
    look = certificate.history[10]
    assert (
        look["rows"] == (pd.Timestamp(look["time"]) - pd.Timestamp("2025-01-01", tz="UTC")) / pd.Timedelta("1min") + 1
    )


@pytest.mark.slow
def test_a_value_for_each_row_still_works(even):
    log = read(even)
    assert log.rewards.tolist() == even.reward.tolist()
    assert bc.evaluate(log, worlds.best(even)).rows == ROWS


def test_a_function_sees_one_type_in_every_piece_of_a_text_file(even, tmp_path):
    even.assign(tier=np.where(even.index == UNSAMPLED[-1], "vip", "1")).to_csv(tmp_path / "log.csv", index=False)
    certificate = bc.evaluate(read(tmp_path / "log.csv"), lambda rows: np.where(rows.tier == "1", "a", "b"))
    assert certificate.actions[0]["policy"] == pytest.approx(1 - 1 / ROWS)


@pytest.mark.slow
def test_changes_with_time_that_only_the_whole_log_shows(in_pieces):
    in_pieces(sample=500, piece=50_000)
    rng, time = np.random.default_rng(0), np.arange(100_000)
    action = rng.random(len(time)) < 0.5
    frame = pd.DataFrame({"timestamp": time, "action": action * 1, "propensity": 0.5})

    def judged(**columns):
        return bc.evaluate(read(frame.assign(**columns)), bc.Always(1), baseline=bc.Always(0))

    steady = judged(reward=rng.random(len(time)) < 0.3 + 0.02 * action)
    assert (steady.verdict, steady.warnings) == ("better", [])
    fading = judged(reward=rng.random(len(time)) < 0.3 + action * np.where(time < 70_000, 0.04, -0.03))
    assert (fading.verdict, fading.reason[:16]) == ("inconclusive", "The gain changes")
    moved = (rng.random(len(time)) < np.where(time < 50_000, 0.48, 0.52)) * 1
    assert "changed during the test" in judged(action=moved, reward=time >= 50_000).reason


def test_a_file_that_was_exported_twice_is_found_among_few_contexts(even):
    frame = even.drop(columns=["x", "z"])
    assert "exported twice" in read(pd.concat([frame, frame[1000:2000]])).sample.records.fault
    rota = frame.assign(action=np.resize(worlds.ACTIONS, ROWS), reward=np.arange(ROWS) % 1000 == 0)
    assert [read(each).sample.records.fault for each in (frame, frame.sort_values("action"), rota)] == [None] * 3
