import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import vstack

import banditcert as bc
from banditcert.cli import main
from banditcert.logs.readers import parsing, spool

TOPICS = ["music", "sport", "food"]
LIKES = {"Ann": "music", "Bob": "sport"}


def visits(count, seed):
    """Each user clicks on one topic. The candidates come in a new order every time."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        user, shown, place = str(rng.choice(list(LIKES))), rng.permutation(TOPICS).tolist(), int(rng.integers(3))
        yield user, shown, place, -int(rng.random() < (0.8 if shown[place] == LIKES[user] else 0.1))


def cb(user, shown, place, cost):
    return f"{TOPICS.index(shown[place]) + 1}:{cost}:0.333333 |u {user}\n"


def cb_adf(user, shown, place, cost):
    lines = [f"{f'0:{cost}:0.333333 ' * (at == place)}|a topic:{topic}\n" for at, topic in enumerate(shown)]
    return f"shared |u {user}\n{''.join(lines)}\n"


def dsjson(user, shown, place, cost):
    event = {
        "_label_cost": cost,
        "_label_probability": 1 / 3,
        "_labelIndex": place,
        "Timestamp": "2024-01-31T10:00:00Z",
    }
    context = {"u": {user: 1}, "_multi": [{"a": {"topic": topic}} for topic in shown]}
    return (
        json.dumps(event | {"c": context, "a": [(place + step) % 3 + 1 for step in range(3)], "p": [1 / 3] * 3}) + "\n"
    )


def text(write, count, seed):
    return "".join(write(*visit) for visit in visits(count, seed))


def run(capsys, *words):
    status = main(list(map(str, words)))
    printed = capsys.readouterr()
    return status, printed.out + printed.err


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    for write in (cb, cb_adf):
        (folder / "log.vw.gz").write_bytes(gzip.compress(text(write, 1500, seed=0).encode()))
        assert (
            main(["learn", str(folder / "log.vw.gz"), "--out", str(folder / write.__name__), "--effort", "fast"]) == 0
        )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write", "policy", "name"), [(cb, "cb", "a.dat"), (cb_adf, "cb_adf", "a.ldf"), (dsjson, "cb_adf", "a.json")]
)
def test_a_policy_is_certified_on_another_file(policies, save, capsys, write, policy, name):
    unlabelled = {cb: "| Ann\n", cb_adf: "| a\n| b\n", dsjson: '{"a": [1], "c": {"_multi": [{}]}}\n'}[write]
    path = save(text(write, 600, seed=5) + unlabelled, name)
    certificate = json.loads(run(capsys, "evaluate", path, "--policy", policies / policy, "--json")[1])
    assert certificate["verdict"] == "better"
    assert 0.6 < certificate["lower"] < 0.8
    note = "Events left out because they have no label with a cost and a probability: 1."
    assert note in certificate["notes"]
    assert note in run(capsys, "inspect", path)[1]


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
def test_predict_gives_places_in_the_files_order(policies, save, capsys, tmp_path, out):
    path = save(
        "shared |u Bob\n|a topic:new\n|a topic:food\n|a topic:sport\n\nshared |u Ann\n|a topic:music\n|a topic:music"
    )
    assert run(capsys, "predict", policies / "cb_adf", path, "--out", tmp_path / out, "--seed", 0)[0] == 0
    if out == "out.csv":
        written = pd.read_csv(tmp_path / out, converters={"propensities": json.loads})
    else:
        written = pd.read_json(tmp_path / out, lines=True)
    assert written.line.tolist() == [1, 6]
    assert written.action[0] == 2
    assert written.propensities[0] == pytest.approx([0.01 / 3, 0.01 / 3, 0.99 + 0.01 / 3])
    assert len(written.propensities[1]) == 2
    assert written.propensity[1] == pytest.approx(written.propensities[1][written.action[1]])


def test_predict_for_fixed_actions(policies, save, capsys, tmp_path):
    run(
        capsys, "predict", policies / "cb", save("|u Bob\n\n3:0:1 |u Ann\n"), "--out", tmp_path / "out.csv", "--seed", 0
    )
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.columns.tolist() == ["action", "p_1", "p_2", "p_3", "line"]
    assert written[["action", "line"]].to_numpy().tolist() == [[2, 1], [1, 3]]


@pytest.mark.parametrize(("write", "policy"), [(cb, "cb_adf"), (cb_adf, "cb")])
def test_a_policy_refuses_the_other_kind_of_file(policies, save, capsys, tmp_path, write, policy):
    path = save(text(write, 50, seed=1))
    assert run(capsys, "predict", policies / policy, path, "--out", tmp_path / "out.csv")[0] == 2
    assert run(capsys, "evaluate", path, "--policy", policies / policy)[0] == 2


def test_blocks_and_formats_give_the_same_log(save, monkeypatch):
    whole = bc.read_log(save(text(cb_adf, 40, seed=2)))
    monkeypatch.setattr(parsing, "BLOCK", 300)
    monkeypatch.setattr(spool, "MOST_IN_MEMORY", 100)
    for write, format in ((cb_adf, "vw"), (dsjson, "dsjson")):
        log = bc.read_log(save(text(write, 40, seed=2), "log.csv"), format=format)
        assert log.action_ids == (0, 1, 2)
        np.testing.assert_array_equal(log.actions, whole.actions)
        np.testing.assert_array_equal(log.records.lists.values, whole.records.lists.values)
        np.testing.assert_array_equal(log.rewards, [-visit[3] for visit in visits(40, seed=2)])
    assert (whole.support.source, log.support.source) == ("even", "distribution")


def test_fixed_actions_count_from_one(save):
    assert bc.read_log(save("4:0:0.5 | a\n2:-1:0.25 | b\n")).action_ids == (1, 2, 3, 4)


@pytest.mark.parametrize(
    ("costs", "as_costs", "as_rewards"),
    [
        ((0, 1), "--lower-is-better", "--reward-range -1 0"),
        ((-0.5, 2.5), "--lower-is-better --reward-range -1 3", "--reward-range -3 1"),
    ],
)
def test_the_error_says_how_to_declare_costs(save, capsys, costs, as_costs, as_rewards):
    path = save(f"1:{costs[0]}:0.5 | a\n2:{costs[1]}:0.5 | a\n")
    status, message = run(capsys, "inspect", path)
    assert status == 2
    assert f"line 2: the cost {costs[1]} is outside [-1, 0]" in message
    assert f"pass {as_costs} to see results as costs, or just {as_rewards} to" in message
    for flags, sign in ((as_costs, 1), (as_rewards, -1)):
        assert json.loads(run(capsys, "inspect", path, "--json", *flags.split())[1])["logging_value"] == sign * np.mean(
            costs
        )


def test_both_ways_to_declare_costs_prefer_the_lower(save):
    path = save("1:0:0.5 | a\n2:1:0.5 | a\n")
    for settings in ({"lower_is_better": True}, {"reward_range": (-1, 0)}):
        assert bc.read_log(path, **settings).unit_rewards().tolist() == [1, 0]


def test_times_are_used_when_asked_for(save):
    path = save(text(dsjson, 2, seed=0), "log.dsjson")
    assert bc.read_log(path).records.times is None
    assert bc.read_log(path, time="Timestamp").records.times.tolist() == [1706695200] * 2


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("1:0:1 | a\n", {"ignore": ["b"]}, "no namespace or feature 'b'"),
        ("1:0:1 | a\n", {"reward": "click"}, "Leave out --reward"),
        ("1:0:1 | a\n", {"time": "Timestamp"}, "no tag, field, namespace or feature 'Timestamp'"),
        ("1:0:1| a\n", {}, "has no event with .* not followed by a space"),
        ("1:0:1 |u id=1\n1:0:1 |u age:3\n", {"group": "id"}, "line 2: .* names no user"),
        ("1:0:1 |u id=7 age:3\n", {"group": "u"}, "line 1: 'u' is both 'id=7' and 'age=3'"),
        ("", {}, "has no event"),
    ],
)
def test_refusals(save, content, settings, message):
    with pytest.raises(bc.InputError, match=message):
        bc.read_log(save(content), **settings)


def test_a_folder_or_a_list_of_files_is_one_log(save, tmp_path):
    whole = bc.read_log(save(text(cb_adf, 30, seed=1) + text(cb_adf, 20, seed=2)))
    for day, count in ((1, 30), (2, 20)):
        (tmp_path / f"days/day={day}").mkdir(parents=True)
        save(text(cb_adf, count, seed=day), f"days/day={day}/part.vw")
    mixed = [tmp_path / "days/day=1", save(text(dsjson, 20, seed=2), "later.dsjson")]
    for log in (bc.read_log(tmp_path / "days"), bc.read_log(mixed)):
        assert (log.actions.tolist(), log.rewards.tolist()) == (whole.actions.tolist(), whole.rewards.tolist())
        assert (contexts_of(log) != contexts_of(whole)).nnz == 0
    assert bc.read_log(tmp_path / "days", time="day", until=1).young_rows == 20
    with pytest.raises(bc.InputError, match=r"bad\.vw, line 3: '2' is not a probability"):
        bc.read_log([tmp_path / "days", save("shared |u Ann\n|a x\n0:0:2 |a y\n", "bad.vw")])
    for other, message in (
        (save(text(cb, 5, 0), "cb.vw"), "some for --cb_adf"),
        (save("a\n1\n", "a.csv"), "some are not"),
    ):
        with pytest.raises(bc.InputError, match=message):
            bc.read_log([tmp_path / "days", other])


def contexts_of(log):
    (name,) = log.context_columns.names
    return vstack([batch.columns[name] for batch in log.context_columns.table.batches([name])])


TEXT = "1:0:0.5 '{user} |who id={user} |about age:3 city=Oslo seen:{day} |extra x\n"
JSON = (
    '{{"_label":"1:0:0.5","a":[1],"Visitor":"{user}","c":{{"_tag":"{user}","who":{{"id":"{user}"}},'
    '"about":{{"age":3,"city":"Oslo","seen":{day}}},"extra":{{"x":1}}}}}}\n'
)


@pytest.mark.parametrize(("event", "format"), [(TEXT, "vw"), (JSON, "dsjson")], ids=["text", "json"])
@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"group": "tag"}, 5),
        *(({"group": name}, 4) for name in ("who", "id", "who.id", "who^id", "c.who.id")),
        ({"ignore": ["about"]}, 2),
        ({"ignore": ["e", "city"]}, 3),
        ({"features": ["about", "x"], "ignore": ["about.age"]}, 3),
        ({"time": "seen", "until": 3}, 4),
    ],
)
def test_what_is_named_is_used_and_is_no_feature(save, event, format, options, left):
    path = save("".join(event.format(user=user, day=day) for day, user in enumerate("abacd", 1)))
    log, whole = bc.read_log(path, format=format, **options), contexts_of(bc.read_log(path, format=format))
    kept = contexts_of(log)
    assert np.diff(kept.indptr).tolist() == [left] * len(log)
    assert (whole[: len(log)].multiply(kept != 0) != kept).nnz == 0
    if "group" in options:
        assert log.records.groups.tolist() == [0, 1, 0, 2, 3]
    if "time" in options:
        assert (log.records.times.tolist(), log.young_rows) == ([1, 2, 3], 2)


def test_users_and_ignored_features_of_candidates(save):
    event = "shared 'u{user} |s a\n'first |i x at={day}\n0:0:0.5 'second |i y at={day}\n\n"
    path = save("".join(event.format(user=day % 2, day=day) for day in range(3)))
    assert len(bc.read_log(path).action_ids) == 6
    log = bc.read_log(path, group="tag", ignore="at")
    assert (log.action_ids, log.records.groups.tolist()) == ((0, 1), [0, 1, 0])
    by_field = save("".join(JSON.format(user=user, day=1) for user in "aab"), "log.dsjson")
    assert bc.read_log(by_field, group="visitor").records.groups.tolist() == [0, 0, 1]


def with_users(seed):
    lines = text(cb, 900, seed).splitlines()
    return "".join(f"{line} |who id={seed}-{row // 3}\n" for row, line in enumerate(lines))


@pytest.mark.slow
def test_a_policy_remembers_its_users_and_plays_as_it_is_served(save, policies):
    policy = bc.learn(bc.read_log(save(with_users(0)), group="who"), "rules").policy
    assert policy.encoding.features[0].size == len(LIKES)
    later = save(with_users(1), "later.vw")
    inherited, stated = (bc.evaluate(bc.read_log(later, **options), policy) for options in ({}, {"group": "who"}))
    assert (inherited.lower, inherited.verdict) == (stated.lower, "better")
    with pytest.raises(bc.InputError, match="--group none"):
        bc.evaluate(bc.read_log(save(text(cb, 50, 1), "anonymous.vw")), policy)
    # The flags do not take away what a saved policy reads.
    earlier = bc.load_policy(policies / "cb")
    assert bc.evaluate(bc.read_log(later, ignore="u"), earlier).lower == bc.evaluate(bc.read_log(later), earlier).lower
    with pytest.raises(bc.InputError, match="Learn without the baseline"):
        bc.learn(bc.read_log(later, ignore="u"), baseline=earlier)


def test_a_log_is_not_parsed_again_for_a_policy_that_changes_nothing(save, policies):
    path = save(text(dsjson, 300, seed=3), "log.dsjson")
    log = bc.read_log(path, time="Timestamp")
    path.unlink()
    assert bc.evaluate(log, bc.load_policy(policies / "cb_adf")).verdict == "better"


BOB = ["shared |u Bob", "|a topic:new", "|a topic:food", "|a topic:sport"]
BOB_JSON = {"u": {"Bob": 1}, "_multi": [{"a": {"topic": topic}} for topic in ("new", "food", "sport")]}


def test_requests_with_their_own_candidates(policies, save):
    policy, expected = bc.load_policy(policies / "cb_adf"), [0.01 / 3, 0.01 / 3, 0.99 + 0.01 / 3]
    one = [BOB, "\n".join(BOB), BOB_JSON, {"c": BOB_JSON}, json.dumps({"c": BOB_JSON}, indent=1), save("\n".join(BOB))]
    for request in one:
        assert policy.probabilities(request) == pytest.approx(np.array([expected]))
        assert [each.tolist() for each in policy.act(request, seed=0)] == [[2], pytest.approx([expected[2]])]
    ann = ["shared |u Ann", "|a topic:music", "|a topic:food"]
    for request in ([BOB, ann], [*BOB, "", *ann], ["\n".join(BOB), "\n".join(ann)]):
        assert policy.probabilities(request) == pytest.approx(np.array([expected, [0.995, 0.005, 0]]))
    with pytest.raises(bc.InputError, match="the request, line 2: 'x:1,5'"):
        policy.act(["shared |u Bob", "|a x:1,5"])
    with pytest.raises(bc.InputError, match="An event must be"):
        policy.act(["|a x", 5])
    assert policy.act("")[0].tolist() == []
    with pytest.raises(bc.InputError, match="its own candidates"):
        policy.act(BOB, candidates=[0, 1])


def test_requests_among_fixed_actions(policies, save):
    policy = bc.load_policy(policies / "cb")
    events = [{"u": {"Bob": np.float32(1)}}, {"u": {"Ann": True}}]
    as_json, as_dsjson = save(events[1:] * 2, "a.json"), [{"c": each} for each in events]
    for request in ("|u Bob\n|u Ann\n", ["|u Bob\n", "3:0:1 |u Ann"], events, as_dsjson, str(save("|u Bob\n|u Ann"))):
        assert policy.act(request, seed=0)[0].tolist() == [2, 1]
    assert policy.act(as_json, seed=0)[0].tolist() == [1, 1]


@pytest.mark.slow
def test_requests_are_served_with_numpy_alone(policies):
    code = f"""
import json, sys
sys.modules.update(dict.fromkeys(["numba", "scipy", "pyarrow", "pandas"]))
import banditcert as bc
fixed, listed = (bc.load_policy({str(policies)!r} + name) for name in ("/cb", "/cb_adf"))
answers = [fixed.probabilities("|u:1e0 Bob 7 x:-.5"), listed.probabilities({BOB!r}), listed.probabilities({BOB_JSON!r})]
print(json.dumps([int(each.argmax()) for each in answers]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-W", "error", "-c", code])) == [1, 2, 2]


@pytest.mark.parametrize(
    ("write", "policy", "suffix"), [(cb, "cb", "vw"), (cb_adf, "cb_adf", "vw.gz"), (dsjson, "cb_adf", "json")]
)
def test_predict_writes_the_next_log(policies, save, capsys, tmp_path, write, policy, suffix):
    requests = save(text(write, 40, seed=7), f"requests.{suffix.removesuffix('.gz')}")
    words = "predict", policies / policy, requests, "--seed", 0, "--out"
    run(capsys, *words, tmp_path / "drawn.csv")
    assert run(capsys, *words, tmp_path / "next.csv", "--as-log")[0] == 2
    out = tmp_path / f"next.{suffix}"
    assert run(capsys, *words, out, "--as-log")[0] == 0
    with pytest.raises(bc.InputError, match="is no reward"):
        bc.read_log(out)
    written = (gzip.decompress(out.read_bytes()) if suffix.endswith("gz") else out.read_bytes()).decode()
    log = bc.read_log(
        save(written.replace(":?:", ":-1:").replace("null", "-1"), requests.name.replace("requests", "full"))
    )
    drawn, before = pd.read_csv(tmp_path / "drawn.csv"), bc.read_log(requests)
    assert (log.rewards.tolist(), (contexts_of(log) != contexts_of(before)).nnz) == ([1] * 40, 0)
    if policy == "cb":
        assert log.actions.tolist() == drawn.action.tolist()
    else:
        assert log.actions.tolist() == before.records.candidates(np.arange(40))[np.arange(40), drawn.action].tolist()
        assert log.propensities == pytest.approx(drawn.propensity)
    assert log.support.has_distribution == (write is dsjson)
