import json
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main

SHARES = {"p_0": 0.5, "p_1": 0.3, "p_2": 0.2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "support"),
    [
        (["propensity"], list(SHARES), "constant"),
        (list(SHARES), ["propensity"], "constant"),
        (list(SHARES), ["propensity", *SHARES], "distribution"),
        (["propensity", *SHARES], list(SHARES), "distribution"),
    ],
)
@pytest.mark.parametrize("as_folder", [False, True])
def test_files_may_differ_in_the_loggers_columns(shop, tmp_path, first, second, support, as_folder):
    whole, files = shop().assign(**SHARES), [tmp_path / "a.parquet", tmp_path / ("b.parquet" if as_folder else "b.csv")]
    others = ["x", "city", "action", "reward"]
    whole[:900][others + first].to_parquet(files[0], index=False)
    later = whole[900:][second + others].rename(columns={"city": "City"})
    later.to_parquet(files[1], index=False) if as_folder else later.to_csv(files[1])
    log = bc.read_log(tmp_path if as_folder else files)
    assert (log.support.source, log.context_columns.names) == (support, ("x", "city"))
    assert log.propensities == pytest.approx(whole.propensity)
    expected = bc.read_log(whole[[*others, "propensity"]])
    assert bc.learn(log, effort="fast").certificate.lower == pytest.approx(
        bc.learn(expected, effort="fast").certificate.lower
    )


def test_a_later_logger_may_have_more_actions_and_spell_them_otherwise(shell):
    shell.write(b"action,reward,propensity\n1.0,1,0.5\n2.0,0,0.5\n", "a.csv")
    shell.write(b"action,reward,p_1,p_2,p_3\n1,1,0.1,0.2,0.7\n3,0,0.1,0.2,0.7\n", "b.csv")
    shell.write(b"action,reward,p_1,p_2\n", "none.csv")
    log = bc.read_log(["a.csv", "none.csv", "b.csv"])
    assert (log.actions.tolist(), log.propensities.tolist()) == ([1, 2, 1, 3], [0.5, 0.5, 0.1, 0.7])
    assert "--min-propensity" in log.notes[0]


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (lambda log: log.drop(columns="city"), "b.csv lacks the column 'city', which a.csv has"),
        (lambda log: log.drop(columns="propensity"), "b.csv has neither the column 'propensity'"),
        (lambda log: log.assign(p_0=0.2, p_1=0.3, p_2=0.5), "b.csv, column 'propensity', row 1"),
        (lambda log: log.assign(time="2024-01-31"), "numbers in some rows and dates in others"),
    ],
)
def test_a_file_that_does_not_fit_is_named(shop, shell, second, complaint):
    log = shop(100).assign(time=range(100), action=0, propensity=0.5)
    shell.write(log, "a.csv"), shell.write(second(log), "b.csv")
    assert complaint in shell.run("inspect", "a.csv", "b.csv", "--time", "time", status=2)


def test_booleans_in_either_case_are_one_action(shell):
    shell.write(b"action,reward,propensity\nTrue,1,0.5\nFalse,0,0.5\ntrue,1,0.5\n")
    assert bc.read_log("log.csv").actions.tolist() == [True, False, True]


def test_a_file_that_is_listed_twice_is_refused(shop, shell):
    shell.write(shop(100))
    assert "twice" in shell.run("inspect", "log.csv", ".", "--format", "csv", status=2)


def test_vw_files_make_one_log_too(shell):
    event = '{"_label_cost":%s,"_label_probability":0.5,"_labelIndex":0,"Timestamp":"2024-01-0%sT00:00:00Z","a":[1,2],'
    event += '"c":{"u":{"x":1},"_multi":[{"i":{"a":1}},{"i":{"b":1}}]},"p":[0.5,0.5]}\n'
    shell.write((event % (-1, 1) + event % (0, 4)).encode(), "a.dsjson")
    shell.write((event % (0, 2) + event % (-1, 3)).encode(), "b.dsjson")
    log = bc.read_log(["a.dsjson", "b.dsjson"], time="Timestamp", until="2024-01-03")
    assert (log.rewards.tolist(), log.young_rows, len(log.action_ids)) == ([1, 0, 1], 1, 2)
    shell.write((event % (0, 2) + event % (5, 3)).encode(), "b.dsjson")
    assert "b.dsjson, line 2" in shell.run("inspect", "a.dsjson", "b.dsjson", status=2)


def with_late_rewards(log):
    """In no order of time. Of the last fifth, only the rows with a click have their reward yet."""
    days = np.random.default_rng(0).permutation(len(log)) * 30 // len(log)
    log = log.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    return log.assign(reward=log.reward.where((days < 24) | (log.reward == 1))), days < 24


@pytest.mark.slow
@pytest.mark.parametrize(
    "until", ["2024-01-24", "2024-01-24 13:00:00+01:00", date(2024, 1, 24), np.datetime64("2024-01-24")]
)
def test_until_gives_the_result_of_the_old_rows_alone(shop, until):
    log, is_old = with_late_rewards(shop())
    found = bc.learn(bc.read_log(log, time="time", until=until), effort="fast").certificate
    expected = bc.learn(bc.read_log(log[is_old], time="time"), effort="fast").certificate
    assert (found.lower, found.log_rows, found.young_rows) == (expected.lower, 1600, 400)
    assert any(note.startswith("400 rows") for note in found.notes)


def test_an_empty_reward_points_to_until_and_names_its_row_in_the_file(shop, shell):
    log, is_old = with_late_rewards(shop())
    message = shell.refusal(log)
    assert "--until" in message
    assert not re.search(r"zero|\b0\b|[Ff]ill", message)
    log.loc[row := np.flatnonzero(is_old)[700], "reward"] = None
    assert f"row {row + 1}:" in shell.refusal(log, "--time", "time", "--until", "2024-01-24")


@pytest.mark.parametrize(
    ("time", "until", "complaint"),
    [
        (False, "2024-01-24", "needs --time"),
        ("time", "24/01/2024", "must be a number, or a date"),
        ("time", 20240124, "Give a date"),
        ("x", "2024-01-24", "Give a number"),
        ("time", "2023-01-01", "every row is later"),
    ],
)
def test_a_bad_until_is_refused(shop, time, until, complaint):
    with pytest.raises(bc.InputError, match=complaint):
        bc.read_log(with_late_rewards(shop(100))[0], time=time, until=until)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["next.csv", "next.tsv.gz", "next.jsonl", "next.parquet"])
def test_as_log_can_follow_the_first_log(shop, shell, name):
    first = shop().rename(columns={"action": "mail", "propensity": "chance", "reward": "bought"})
    first = first.assign(mail=first.mail > 0, chance=0.5, city=first.city.replace("Oslo", "=Oslo"))
    first = first.assign(user=[f"-u{row}" for row in range(2000)], vector=[[row % 2, -1.5] for row in range(2000)])
    first.loc[::7, "x"] = None
    flags = ["--action", "mail", "--propensity", "chance", "--reward", "bought", "--group", "user"]
    shell.learn(first, *flags, "--floor", 0.2)
    first.to_parquet("contexts.parquet")
    shell.run("predict", "policy", "contexts.parquet", "--as-log", "--out", name)
    read = {"parquet": pd.read_parquet, "tsv": pd.read_table, "jsonl": lambda path: pd.read_json(path, lines=True)}
    written = read.get(name.split(".")[1], pd.read_csv)(name)
    assert list(written) == ["x", "city", "user", "vector", "mail", "chance"]
    assert ("'=Oslo" in set(written.city)) == ("sv" in name)
    policy = bc.load_policy("policy")
    assert written.chance.to_numpy() == pytest.approx(policy.probabilities(first)[range(2000), written.mail * 1])
    assert (policy.probabilities(name) == policy.probabilities(first)).all()
    shell.write(written.assign(bought=0, vector=first.vector), "rewarded.csv")
    both = bc.read_log(["log.csv", "rewarded.csv"], "mail", "bought", "chance", group="user")
    assert (both.action_ids, both.records.groups.max()) == ((False, True), 1999)
    assert bc.learn(both, effort="fast").policy.encoding.features[1].categories == ("=Oslo", "Malmö")


@pytest.mark.slow
def test_as_log_copies_json_whose_types_change(shop, shell):
    shell.learn(shop())
    rows = [{"x": 1, "city": None, "note": 1}] * 70_000 + [{"x": 0.5, "city": "Oslo", "note": "late"}]
    shell.write("".join(json.dumps(row) + "\n" for row in rows).encode(), "contexts.jsonl")
    shell.run("predict", "policy", "contexts.jsonl", "--as-log", "--out", "next.parquet")
    written = pd.read_parquet("next.parquet")
    assert (len(written), *written.iloc[-1, :3], written.note[0]) == (70_001, 0.5, "Oslo", "late", "1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "baseline", "rows", "statuses"),
    [
        (0, 2, 2000, {"better": 0, "not-worse": 0, "not-worse --anytime": 0}),
        (2, 0, 2000, {"better": 3, "not-worse": 3, "not-worse --margin 0.2": 3, "not-worse --margin 0.5": 0}),
        (2, 0, 2000, {"not-worse --anytime": 3, "not-worse --anytime --margin 0.3": 0}),
        (2, 0, 20, {"not-worse": 3, "not-worse --margin 0.2": 3, "not-worse --anytime": 0}),
        (1, 0, 2000, {"better": 3, "not-worse": 3, "not-worse --margin 0.15": 0}),
    ],
)
def test_require_sets_the_status_and_still_prints_the_answer(shop, shell, capsys, policy, baseline, rows, statuses):
    """The actions 0 and 1 earn 0.5, and 2 earns 0.2."""
    command = ["evaluate", shell.write(shop(rows)), "--always", str(policy), "--baseline-action", str(baseline)]
    for requirement, status in statuses.items():
        assert main([*command, "--json", "--require", *requirement.split()]) == status, requirement
        assert "verdict" in json.loads(capsys.readouterr().out)
    assert main(command) == 0


@pytest.mark.parametrize(
    "flags",
    ["--margin 0.1", "--require better --margin 0.1", "--require not-worse --margin -1"],
)
def test_a_margin_that_means_nothing_is_refused(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", "log.csv", "--always", "0", *flags.split()])
    assert "error: --margin" in capsys.readouterr().err


@pytest.mark.slow
def test_a_failed_gate_never_replaces_a_policy(shop, shell):
    shell.learn(shop())
    assert "withheld" in shell.run("evaluate", "log.csv", "--policy", "policy", "--require", "not-worse", status=3)
    before = Path("policy/policy.json").read_bytes()
    gate = [
        "learn",
        shell.write(shop(seed=1)),
        "--effort",
        "fast",
        "--baseline-policy",
        "policy",
        "--require",
        "better",
    ]
    assert "left as it was" in shell.run(*gate, "--out", "policy", status=3)
    assert Path("policy/policy.json").read_bytes() == before
    shell.run(*gate, "--out", "candidate", status=3)
    assert bc.load_policy("candidate").certificate.verdict == "inconclusive"


def test_with_json_an_error_is_json_too(shell, capsys):
    assert main(["inspect", "absent.csv", "--json"]) == 2
    assert json.loads(capsys.readouterr().out) == {"error": "absent.csv does not exist.", "status": 2}
    with pytest.raises(SystemExit, match="2"):
        main(["learn", "log.csv", "--json"])
    assert "--out" in json.loads(capsys.readouterr().out)["error"]


@pytest.mark.slow
def test_the_history_has_the_limits_that_earlier_looks_gave(shop):
    log = shop(6000).assign(time=np.arange(6000)[::-1])

    def look(until):
        return bc.evaluate(bc.read_log(log, time="time", until=until), bc.Always(0), anytime=True)

    last, names = look(None), ("lower", "upper", "improvement_lower", "improvement_upper")
    assert last.history[-1] == {"time": 5999, "rows": 6000} | {name: getattr(last, name) for name in names}
    for then in last.history[10:-1:8]:
        earlier = look(then["time"])
        assert earlier.rows == then["rows"]
        assert [then[name] for name in names] == pytest.approx([getattr(earlier, name) for name in names], abs=1e-3)
