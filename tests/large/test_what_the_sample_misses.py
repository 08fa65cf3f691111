"""Whatever is in a large log counts, even if its sample has none of it."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.certification.diagnostics import describe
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


def test_weights_that_average_one_only_in_the_whole_log_are_asked_about(even):
    weights = np.random.default_rng(2).lognormal(0, 0.7, ROWS)
    with pytest.raises(bc.InputError, match="may hold sampling weights, or a feature"):
        bc.read_log(even.assign(weight=weights / weights.mean()))
    assert "weight" in read(even.assign(weight=70 * weights)).sample.context_columns.names


@pytest.mark.slow
def test_a_thinned_log_whose_rewarded_rows_are_stored_apart_passes_the_checks(in_pieces):
    in_pieces(sample=4000)
    frame = worlds.plain(60_000, is_even=True)
    frame = pd.concat(
        [frame[frame.reward > 0].assign(sample_weight=1), frame[frame.reward == 0][::5].assign(sample_weight=5)]
    )
    found = bc.evaluate(read(frame.drop(columns="propensity"), shares="equal"), worlds.best)
    assert found.verdict == "better"
    played = frame[frame.action == worlds.best(frame)]
    assert found.estimates["self-normalised"] == pytest.approx(np.average(played.reward, weights=played.sample_weight))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_lists_with_no_positions_are_found_though_the_sample_parts_their_rows(in_pieces, is_shuffled):
    in_pieces(sample=1000)
    rng = np.random.default_rng(1)
    lists = pd.DataFrame({"request_id": np.arange(6000).repeat(3), "propensity": 1 / 30, "reward": 0})
    lists = lists.assign(action=np.argsort(rng.random((6000, 30)))[:, :3].ravel())
    lists = lists.sample(frac=1, random_state=0) if is_shuffled else lists
    assert "parts of ranked lists" in read(lists).sample.records.fault
    assert read(lists.assign(action=rng.integers(30, size=len(lists)))).sample.records.fault is None


def test_a_piece_with_no_time_is_not_put_in_1970(even, in_pieces, tmp_path):
    in_pieces(sample=1000, piece=200)
    frame = worlds.with_times(even)
    frame.loc[ROWS - 200 :, "timestamp"] = pd.NaT
    with pytest.raises(bc.InputError, match=r"39\.parquet, column 'timestamp', row 1: many rows here have no time"):
        bc.read_log(worlds.as_files(frame, tmp_path, 40), until="2025-01-05")


def test_what_a_cap_cuts_off(even):
    even.loc[UNSAMPLED[-1], "reward"] = 5010
    found = bc.evaluate(read(even, clip=10), worlds.best)
    assert (found.rows_above_clip, found.reward_above_clip) == pytest.approx((1 / ROWS, 5000 / even.reward.sum()))


def test_an_estimate_that_only_the_sample_has_is_left_out(even):
    assert "doubly-robust" in bc.evaluate(read(even), worlds.best).estimates
    assert "doubly-robust" not in bc.evaluate(read(worlds.plain(ROWS)), worlds.best).estimates


@pytest.mark.slow
def test_a_monitor_is_blind_or_not_by_all_its_rows(in_pieces):
    in_pieces(sample=1000, piece=30_000)
    rng = np.random.default_rng(0)
    is_new = rng.random(60_000) > 1 / 60
    frame = pd.DataFrame({"action": is_new * 1, "propensity": np.where(is_new, 59 / 60, 1 / 60)})
    log = read(frame.assign(reward=rng.random(60_000) < 0.3))
    assert bc.evaluate(log, bc.Always(1), baseline=bc.Always(0), anytime=True).overlap != "blind"


def test_a_slight_change_of_shares_shows_in_the_order_of_the_rows_unless_they_are_sorted(in_pieces):
    in_pieces(sample=1000, piece=20_000)
    rng, is_late = np.random.default_rng(0), np.arange(40_000) >= 20_000
    frame = pd.DataFrame({"action": rng.random(40_000) < 0.48 + 0.04 * is_late, "propensity": 0.5})
    frame["reward"] = rng.random(40_000) < 0.3 + 0.05 * frame.action
    assert "changed during the test" in read(frame).sample.records.fault
    assert read(frame.sample(frac=1, random_state=0).sort_values("reward", kind="stable")).sample.records.fault is None


def test_a_segment_that_comes_after_the_action(even):
    even["opened"] = np.random.default_rng(1).random(ROWS) < 0.5 + 0.08 * (even.action == "b")
    with pytest.raises(bc.InputError, match="seems to come after the action"):
        bc.evaluate(read(even, ignore=["opened"]), worlds.best, guardrails=["reward >= -0.1 by opened"])


def test_inspect_meets_a_bad_feature(even, tmp_path):
    even = even.astype({"x": str})
    even.loc[UNSAMPLED[-1], "x"] = "abc"
    even.to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(bc.InputError, match=f"row {UNSAMPLED[-1] + 1}: 'abc' is not a number"):
        describe(read(path).sample)


def test_plan_says_what_its_sample_lacks(even):
    even["region"] = np.where(np.arange(ROWS) == UNSAMPLED[-1], "west", "east")
    with pytest.raises(bc.InputError, match=r"The sample of .* has no row of one segment"):
        bc.plan(read(even), 0.02, guardrails=["reward >= -0.1 by region"])


@pytest.mark.parametrize("rare", [[], ["none"]])
def test_two_files_may_spell_an_action_as_1_and_as_1_0(even, rare, tmp_path):
    even["action"] = even.action.map({"a": "0", "b": "1", "c": "2"}) + np.where(even.index < 4000, "", ".0")
    even.loc[UNSAMPLED[: len(rare)], "action"] = rare
    even.loc[UNSAMPLED[::-1][: len(rare)], "action"] = rare
    even[:4000].to_csv(tmp_path / "0.csv", index=False)
    even[4000:].to_csv(tmp_path / "1.csv", index=False)
    log = read(tmp_path, format="csv")
    assert list(map(str, log.action_ids)) == ["0", "1", "2", *rare]
    assert log.sample.records.census.taken[1] == even.action.str.startswith("1").sum()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("usual", "odd"), [(0.1, 10), (10, 0.1)])
def test_one_sampling_rate_of_the_other_kind(even, in_pieces, is_large, usual, odd):
    in_pieces(large=4000 if is_large else ROWS, sample=1000)
    even["sampling_rate"] = np.where(even.reward > 0, 1.0, usual)
    even.loc[UNSAMPLED[-1], "sampling_rate"] = odd
    with pytest.raises(bc.InputError, match=f"row {UNSAMPLED[-1] + 1}: this rate is {odd}, and others"):
        bc.read_log(even)


def test_a_few_users_who_change_their_action(even):
    frame = even.assign(user_id=np.arange(ROWS) // 2, action=even.action[::2].repeat(2).to_numpy())
    is_unsampled = sampling_levels(bc.core.hashing.mix(np.arange(ROWS // 2, dtype=np.uint64))) > 0.9
    later = 2 * np.flatnonzero(is_unsampled)[:5] + 1
    frame.loc[later, "action"] = np.where(frame.action[later] == "a", "b", "a")
    with pytest.raises(bc.InputError, match="keep their action, but 5 rows differ"):
        bc.read_log(frame)
    assert len(read(frame, per="user")) == ROWS // 2


def test_a_word_among_numeric_times_is_the_cell_that_is_named(even):
    even["timestamp"] = np.where(even.index == UNSAMPLED[-1], "unknown", (1_700_000_000 + even.index).astype(str))
    with pytest.raises(bc.InputError, match=f"row {UNSAMPLED[-1] + 1}: 'unknown' is not a time"):
        bc.read_log(even)


def test_a_function_sees_one_type_in_every_piece_though_one_integer_is_missing(even):
    even["tier"] = pd.Series(1, even.index, "Int64").mask(even.index == UNSAMPLED[-1])
    certificate = bc.evaluate(read(even), lambda rows: np.where(rows.tier.astype(str) == "1.0", "a", "b"))
    assert certificate.actions[0]["policy"] == pytest.approx(1 - 1 / ROWS)
