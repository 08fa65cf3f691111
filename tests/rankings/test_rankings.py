"""Ranked lists are read, learned from, judged and served."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import banditcert as bc
from banditcert.certification.checks.neighbours import Neighbours
from banditcert.certification.rankers import target_of
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.cli import main
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.survey import fit_encoding
from banditcert.learning.methods import learner_class
from banditcert.policies.lists import ListPlay, chances, draw_lists

FIXED = bc.Always([0, 4, 1])
FIXED_VALUE = (0.7 + 0.1) / 2 * (1 + 0.7) + (0.6 + 0.1) / 2 * 0.4
LIMITS = ("estimate", "lower", "upper", "improvement_lower", "logging_value")


def limits(certificate):
    return [getattr(certificate, name) for name in LIMITS]


def in_one_row(rows):
    lists = dict.fromkeys(["action", "propensity", "reward"], list)
    return rows.groupby("request_id").agg({"x": "first"} | lists).reset_index(drop=True)


def learned(rows, **options):
    return bc.learn(bc.read_log(rows), effort="fast", **options)


# Drawing lists


def test_the_chances_of_items_and_of_lists_are_those_of_the_draws():
    def plays(rows):
        offers = np.tile([[True] * 4, [True, True, True, False]], (rows, 1, 1))
        return [
            ListPlay(0.3, 0.5, np.tile([3, 0], (rows, 1)), offers[:, 0]),
            ListPlay(0.7, 0.2, np.tile([1, 0], (rows, 1)), offers[:, 1]),
        ]

    every = np.array(list(itertools.permutations(range(4), 2)))
    of_items, of_lists = chances(plays(12), every)
    drawn = draw_lists(plays(100_000), np.random.default_rng(0))
    assert of_lists.sum() == pytest.approx(1)
    assert [(drawn == each).all(1).mean() for each in every] == pytest.approx(of_lists, abs=0.004)
    assert np.einsum("l,lmp->mp", of_lists, every[:, None] == every) == pytest.approx(of_items)


def test_what_is_certified_is_what_is_served(shelf, ranker):
    for policy in (ranker, bc.trial(FIXED, ranker, share=0.3)):
        log = bc.read_log(shelf.rows(300, 1, policy).sample(frac=1, random_state=0))
        target, (decisions,) = target_of(policy, log), EncodedLog(log, ranker.encoding).batches(np.arange(900))
        assert target.play(decisions).logged == pytest.approx(log.propensities)
        assert target.of_logged_lists() == pytest.approx(log.records.list_propensities)


def test_a_list_is_drawn_from_its_candidates_whatever_their_order(ranker):
    lists, propensities = ranker.rank([{"x": 0.5}] * 2, seed=1, candidates=[[7, 3, 1, 0], [2, 5]])
    assert lists.tolist() == [[0, 1, 3], [2, 5, None]]
    assert propensities == pytest.approx(np.array([[0.925] * 3, [0.95, 0.95, 0]]))
    assert ranker.rank({"x": 0.5}, seed=1, candidates=[0, 1, 7, 3])[0].tolist() == [[0, 1, 3]]
    with pytest.raises(bc.InputError, match="rank"):
        ranker.act({"x": 0.5})


@pytest.mark.slow
def test_a_saved_ranker_is_served_on_numpy_alone(ranker, tmp_path):
    bc.trial(FIXED, ranker).save(tmp_path)
    code = (
        "import sys, banditcert as bc; print(bc.load_policy('.').rank([{'x': -0.5}] * 9, 0)[0].tolist());"
        "assert not {'pyarrow', 'pandas', 'scipy', 'numba', 'torch'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert json.loads(printed) == bc.trial(FIXED, ranker).rank([{"x": -0.5}] * 9, 0)[0].tolist()


# Learning


def test_a_ranker_is_conditional_until_independence_is_declared(shelf, ranker):
    found, truth = ranker.certificate, shelf.value(ranker)
    assert (found.verdict, found.per, found.log_size, found.reward_range) == ("conditional", "request", 3000, [0, 3])
    assert truth > 1.1
    assert truth - 0.25 < found.lower < truth < found.upper
    assert "3,000 requests" in str(found)
    assert "guaranteed" not in str(found).lower()
    assert "learned from" in bc.evaluate(bc.read_log(shelf.rows(3000)), ranker).reason
    assert ranker.layout.specificity == 0
    declared = bc.evaluate(bc.read_log(shelf.rows(1000, 1)), ranker, baseline=FIXED, independent_positions=True)
    assert (declared.verdict, declared.condition) == ("better", None)
    assert declared.improvement_lower < truth - FIXED_VALUE < declared.improvement_upper


def test_each_position_gets_its_own_item_where_that_pays(shelf):
    rows = shelf.rows(1500).drop(columns="x")
    rows["reward"] = np.random.default_rng(0).random(4500) < np.where(rows.action == 8 - rows.position, 0.6, 0.2)
    assert learned(rows, floor=0).policy.rank({})[0].tolist() == [[7, 6, 5]]


def test_the_best_item_goes_where_it_is_seen_most(shelf):
    rows = shelf.rows(3000).query("x > 0").drop(columns="x")
    assert learned(rows.assign(position=4 - rows.position), floor=0).policy.rank({})[0].tolist() == [[2, 1, 0]]


def test_new_items_are_ranked_by_their_features(tmp_path):
    rng = np.random.default_rng(0)
    items, offered = (
        pd.DataFrame({"action": range(40), "quality": rng.random(40)}),
        rng.random((800, 40)).argsort(1)[:, :10],
    )
    rows = pd.DataFrame(
        {"action": offered[:, :2].tolist(), "offered": offered.tolist(), "propensity": [[0.1] * 2] * 800}
    )
    rows["reward"] = (rng.random((800, 2)) < items.quality.to_numpy()[offered[:, :2]]).tolist()
    result = bc.learn(bc.read_log(rows, items=items, candidates="offered"), effort="fast", floor=0)
    assert result.certificate.verdict == "conditional"
    assert 1.3 < result.certificate.lower < 1.8
    result.policy.save(tmp_path)
    new = pd.DataFrame({"action": range(100, 109), "quality": np.linspace(0.1, 0.9, 9)})
    assert bc.load_policy(tmp_path).rank({}, items=new)[0].tolist() == [[108, 107]]


def test_sparse_contexts_and_arrays_give_a_ranker(shelf):
    rows = shelf.rows(1500)
    rare = np.random.default_rng(0).integers(2, 900, 1500).repeat(3)
    contexts = sparse.csr_array(
        (np.ones(9000), (np.tile(np.arange(4500), 2), np.append(rows.x > 0, rare))), (4500, 900)
    )
    log = bc.Log(contexts, rows.action, rows.reward, rows.propensity, positions=rows.position, requests=rows.request_id)
    policy = bc.learn(log, effort="fast", floor=0).policy
    assert (policy.encoding.is_sparse, policy.certificate.verdict) == (True, "conditional")
    assert ((policy.rank(contexts[:60])[0] < 4) == (rows.x.to_numpy()[:60, None] > 0)).all()


def test_a_guardrail_is_on_the_total_of_a_request(shelf):
    rows = shelf.rows(2000)
    log = bc.read_log(rows.assign(returned=rows.action.isin([0, 1, 4]) * 0.4))
    (found,) = bc.evaluate(log, FIXED, guardrails=["returned <= 0.5"]).guardrails
    assert found["lower"] < 3 * 0.4 * (1 - 3 / 8) < found["upper"]
    assert found["is_broken"]


def test_what_is_for_single_decisions_is_refused(shelf):
    log = bc.read_log(rows := shelf.rows(100))
    assert learner_class("rules")("rules", 0.05, "cpu").unmet_need(log) == "single decisions"
    with pytest.raises(bc.InputError, match="control"):
        bc.learn(log, control=0)
    with pytest.raises(bc.InputError, match="logger's own"):
        bc.read_log(rows, estimated=True)


# Neighbours


@pytest.mark.slow
def test_a_log_that_refutes_independence_leads_to_a_trial(crowded):
    candidate = learned(crowded.rows(3000), independent_positions=True).policy
    assert (candidate.certificate.certified_by, "trial" in candidate.certificate.reason) == ("nothing", True)
    mixed_list, x = bc.Always([0, 4, 1]), np.array([-1, 1])
    gain = crowded.value(candidate) - crowded.means(x, np.array([[0, 4, 1]] * 2)).sum(1).mean()
    log = bc.read_log(crowded.rows(3000, 1, bc.trial(mixed_list, candidate)))
    found = bc.evaluate(log, candidate, baseline=mixed_list)
    assert (found.verdict, found.condition) == ("worse", None)
    assert gain - 0.07 < found.improvement_lower < gain < found.improvement_upper < gain + 0.07


@pytest.mark.slow
def test_a_trial_needs_no_assumption_unless_it_lacks_the_chances_of_its_lists(shelf, ranker):
    rows = shelf.rows(1000, 1, bc.trial(FIXED, ranker))
    found = bc.evaluate(bc.read_log(rows), ranker, baseline=FIXED)
    assert (found.verdict, found.condition) == ("better", None)
    assert bc.evaluate(bc.read_log(rows, list_propensity=False), ranker, baseline=FIXED).verdict == "conditional"
    assert bc.evaluate(bc.read_log(rows), bc.Always([7, 6, 5])).condition  # a list that was hardly ever shown
    halved = rows.assign(list_propensity=rows.list_propensity / 2)
    assert "'list_propensity'" in bc.evaluate(bc.read_log(halved), ranker, baseline=FIXED).reason


def neighbours_matter(rows):
    log = bc.read_log(rows)
    source = EncodedLog(log, fit_encoding(log.context_columns, np.arange(len(log)))[0])
    return Neighbours.of(source, np.random.default_rng(0)).matter_to(log.rewards)


def test_the_check_sees_a_first_click_that_ends_the_visit_and_a_reward_that_is_the_whole_lists(shelf):
    rows = shelf.rows(6000)
    so_far = rows.groupby("request_id").reward.cumsum()
    assert neighbours_matter(rows.assign(reward=rows.reward * (so_far == 1)))
    assert neighbours_matter(rows.assign(reward=rows.groupby("request_id").reward.transform("max"))[:900])


def test_a_logger_that_shows_what_suits_the_context_raises_no_alarm(shelf, ranker):
    assert not any(neighbours_matter(shelf.rows(4000, seed, logger)) for seed in range(3) for logger in (None, ranker))


# Reading


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_lists_in_one_row_are_the_same_log(shelf, tmp_path, name):
    rows = shelf.rows(400)
    lists, path = in_one_row(rows), tmp_path / name
    writers = {".csv": lists.to_csv, ".parquet": lists.to_parquet}
    writers[path.suffix](path, index=False) if path.suffix in writers else lists.to_json(
        path, orient="records", lines=True
    )
    assert limits(bc.evaluate(bc.read_log(path), FIXED)) == limits(bc.evaluate(bc.read_log(rows), FIXED))


def test_without_request_ids_values_are_for_a_row(shelf):
    rows = shelf.rows(2000).drop(columns="request_id")
    for table, has_units in ((rows, True), (rows.sample(frac=1, random_state=0), False)):
        found = bc.evaluate(log := bc.read_log(table), FIXED)
        assert (found.per, log.records.groups is not None) == ("decision", has_units)
        assert found.lower < FIXED_VALUE / 3 < found.upper < 0.35


def test_a_column_that_describes_the_item_is_no_feature(shelf):
    rows = shelf.rows(400)
    found = learned(rows.assign(price=rows.action * 1.5)).certificate
    assert (found.features, found.certified_by) == (["x"], "betting")


def test_only_a_policy_that_fills_a_list_is_certified(shelf):
    rows = shelf.rows(300)
    log, by_position = bc.read_log(rows), np.zeros((900, 8, 3))
    by_position[:, FIXED.action, [0, 1, 2]] = 1
    expected = bc.evaluate(log, FIXED).estimate
    for ranking in (by_position, np.tile(FIXED.action, 300)):
        assert bc.evaluate(log, ranking).estimate == pytest.approx(expected)
    for single in (by_position[:, :, [0, 0, 0]], np.full(900, 5), lambda contexts: np.full(len(contexts), 5)):
        assert "every position" in bc.evaluate(log, single).reason
    assert "The baseline" in bc.evaluate(log, FIXED, baseline=bc.Always(0)).reason


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: pd.concat([rows, rows[:9]]), "row 301: this request has the same position twice"),
        (
            lambda rows: rows.assign(position=rows.position.where(rows.index != 4)),
            "row 5: an empty cell is no position",
        ),
        (lambda rows: rows.assign(list_propensity=0.5), "cannot be likelier"),
        (lambda rows: rows.assign(list_propensity=rows.position / 1000), "row 2: it differs"),
        (lambda rows: in_one_row(rows).assign(request_id=range(100), reward=1), "reward of each position"),
        (lambda rows: in_one_row(rows).assign(request_id=range(100), propensity=1 / 336), "--list-propensity"),
        (lambda rows: in_one_row(rows).assign(request_id=range(100), reward=[[0, 1]] * 100), "row 1: this list is not"),
    ],
)
def test_a_malformed_log_names_its_fault(shelf, spoil, words):
    with pytest.raises(bc.InputError, match=words):
        bc.read_log(spoil(shelf.rows(100)), request="request_id")


def test_copied_requests_are_found_under_new_ids(shelf):
    rows = shelf.rows(500)
    copied = pd.concat([rows, rows.assign(request_id=rows.request_id + 500)])
    assert "duplicate rows" in bc.evaluate(bc.read_log(copied), FIXED).reason


@pytest.mark.parametrize("anytime", [False, True])
def test_a_request_counts_whole_or_not_at_all(anytime):
    users = np.append(np.arange(300), np.zeros(60, int))  # one of them is a bot
    requests = np.tile(np.arange(360), 3)  # sorted by position
    schedule = Schedule.of(1080, np.arange(1080), 0, users=users[requests], anytime=anytime, requests=requests)
    counted = np.bincount(requests, schedule.unit_of != UNCOUNTED)
    assert (set(counted), counted[:300].min(), schedule.most_rows) == ({0, 3}, 3, schedule.sizes.max())


def test_users_and_times_come_with_a_ranked_log(shelf):
    rows = shelf.rows(1500)
    rows = rows.assign(user_id=rows.request_id % 700, seen=rows.index, request_id=rows.request_id // 700)
    log = bc.read_log(rows, request="request_id", time="seen")
    found = bc.evaluate(log, FIXED, anytime=True)
    assert (found.groups, found.log_requests, found.history[-1]["lower"]) == (700, 1500, found.lower)
    assert 0.3 < found.lower < FIXED_VALUE < found.upper


# The commands


@pytest.mark.slow
def test_the_next_log_is_written_and_read_back(shelf, ranker, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ranker.save("ranker")
    shelf.rows(400, 2).to_csv("old.csv", index=False)
    shelf.rows(400, 2)[["x"]][::3].to_csv("contexts.csv", index=False)
    for contexts in ("old.csv", "contexts.csv"):
        assert main(["predict", "ranker", contexts, "--as-log", "--out", f"next-{contexts}", "--seed", "1"]) == 0
        rows = pd.read_csv(f"next-{contexts}")
        assert set(rows) == {"request_id", "x", "position", "action", "propensity", "list_propensity"}
        assert rows.groupby("request_id").action.nunique().tolist() == [3] * 400
    rows.assign(reward=rows.action % 2).to_csv("next.csv", index=False)
    assert bc.evaluate(bc.read_log("next.csv"), ranker).condition is None
    assert main(["predict", "ranker", "contexts.csv", "--out", "lists.parquet"]) == 0
    assert pd.read_parquet("lists.parquet").action.map(len).tolist() == [3] * 400
    gate = ["evaluate", "old.csv", "--policy", "ranker", "--require", "better"]
    assert (main(gate), main([*gate, "--independent-positions"])) == (3, 0)
