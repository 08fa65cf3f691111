import gzip
import json

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main
from banditcert.logs.readers.vw import json_events, text_lines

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


@pytest.mark.parametrize(
    ("write", "policy", "name"), [(cb, "cb", "a.dat"), (cb_adf, "cb_adf", "a.ldf"), (dsjson, "cb_adf", "a.json")]
)
def test_a_policy_is_certified_on_another_file(policies, save, capsys, write, policy, name):
    unlabelled = {cb: "| Ann\n", cb_adf: "| a\n| b\n", dsjson: '{"c": {"_multi": [{}]}}\n'}[write]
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
    monkeypatch.setattr(text_lines, "BLOCK", 200)
    monkeypatch.setattr(json_events, "BLOCK", 500)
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
        ("1:0:1 | a\n", {"ignore": ["a"]}, "Leave out --ignore"),
        ("1:0:1 | a\n", {"reward": "click"}, "Leave out --reward"),
        ("1:0:1 | a\n", {"time": "Timestamp"}, "only DSJSON"),
        ("1:0:1| a\n", {}, "has no event with .* not followed by a space"),
        ("", {}, "has no event"),
    ],
)
def test_refusals(save, content, settings, message):
    with pytest.raises(bc.InputError, match=message):
        bc.read_log(save(content), **settings)
