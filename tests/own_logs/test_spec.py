"""A log's options are declared once, and a policy brings its own to the logs that it is judged on."""

import inspect
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.experiments.config import load_config
from banditcert.logs.spec import OPTIONS, flag

NAMED = {"action": "arm", "reward": "wait", "reward_range": (0, 2), "lower_is_better": True, "group": "user"}


def visits(seed, rows=600):
    """Users come three times each. The arm that suits their age cuts the wait."""
    rng = np.random.default_rng(seed)
    age, arm = rng.integers(18, 70, rows // 3).repeat(3), rng.choice(["a", "b"], rows)
    wait = rng.random(rows) * np.where((arm == "a") == (age < 40), 0.2, 1)
    users = [f"person{seed}-{row // 3}@example.com" for row in range(rows)]
    return pd.DataFrame({"user": users, "age": age, "leak": wait, "arm": arm, "wait": wait, "propensity": 0.5})


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    log = bc.read_log(visits(0), **NAMED, ignore="leak", shares="equal", min_propensity=0.4)
    bc.learn(log, "rules").policy.save(folder)
    assert "example.com" not in (folder / "policy.json").read_text()
    return bc.load_policy(folder)


def figures(certificate):
    return certificate.lower, certificate.upper, certificate.verdict, certificate.reward_range


def test_each_option_is_an_argument_a_flag_and_a_key(shell):
    with pytest.raises(SystemExit):
        shell.run("inspect", "--help")
    usage = shell.capsys.readouterr().out
    keys = load_config({"logs": {"shop": {"path": ".", "group": "none", "time": 2024}}}).logs["shop"].model_dump()
    for name in OPTIONS:
        assert name in inspect.signature(bc.read_log).parameters
        assert flag(name) in usage
        assert name in keys
    assert (keys["group"], keys["time"], keys["reward_range"]) == (False, "2024", None)
    with pytest.raises(TypeError, match="grup"):
        bc.read_log(visits(0), grup="user")


def test_a_log_knows_what_was_stated_and_a_policy_forgets_its_logger(policy):
    spec = bc.read_log(visits(0), "ARM", "wait", time=False).spec
    assert (spec.action, spec.time, spec.stated) == ("arm", None, {"action", "reward", "time"})
    assert (policy.spec.group, policy.spec.shares, policy.spec.min_propensity) == ("user", None, None)


@pytest.mark.slow
def test_a_later_log_is_read_as_the_policys_own_was(policy):
    expected = bc.evaluate(bc.read_log(visits(1), **NAMED), policy)
    assert expected.verdict == "better"
    for log in (bc.read_log(visits(1), "arm", "wait"), bc.read_log(visits(1), like=policy)):
        found = bc.evaluate(log, policy)
        assert figures(found) == figures(expected)
        assert any("--reward-range 0 2 --lower-is-better --group user" in note for note in found.notes)
    log = bc.read_log(visits(1), "arm", "wait")
    assert bc.plan(log, 0.1, policy=policy) == bc.plan(bc.read_log(visits(1), **NAMED), 0.1, policy=policy)
    assert bc.learn(log, "rules", baseline=policy).policy.spec == policy.spec


def test_what_the_user_states_wins(policy):
    found = bc.evaluate(bc.read_log(visits(1), "arm", "wait", reward_range=(0, 1), group=False), policy)
    assert found.reward_range == [0, 1]
    assert not any("--group" in note for note in found.notes)
    with pytest.raises(bc.InputError, match="disagree on whether lower is better"):
        bc.evaluate(bc.read_log(visits(1), "arm", "wait", lower_is_better=False), policy)


@pytest.mark.slow
def test_users_are_never_silently_taken_for_independent_rows(policy, shell):
    table = visits(1).drop(columns="user")
    arrays = table[["age"]], table.arm, table.wait, table.propensity
    for log in (bc.read_log(table, "arm", "wait"), bc.Log(*arrays)):
        with pytest.raises(bc.InputError, match=r"'user'.* --group none"):
            bc.evaluate(log, policy)
    expected = figures(bc.evaluate(bc.read_log(table, like=policy, group=False), policy))
    assert figures(bc.evaluate(bc.Log(*arrays, groups=False), policy)) == expected
    policy.save("policy")
    assert "--group none" in shell.run("evaluate", shell.write(table), "--policy", "policy", status=2)
    assert shell.evaluate(table, "--policy", "policy", "--group", "none")["upper"] == pytest.approx(expected[1])


@pytest.mark.slow
def test_the_commands_inherit(policy, shell):
    policy.save("old")
    shell.learn(visits(1), "--baseline-policy", "old", "--method", "rules")
    assert bc.load_policy("policy").spec == policy.spec
    plans = [
        json.loads(shell.run("plan", "log.csv", "--lift", 0.1, "--policy", "old", "--json", *costs))["rows"]
        for costs in ((), ("--action-costs", "a=2"))
    ]
    assert plans[0] < plans[1]


def test_earlier_policies_get_a_spec():
    for index in (Path(__file__).parents[1] / "stored/policies").glob("version_[12]/*/policy.json"):
        saved, spec = json.loads(index.read_text()), bc.load_policy(index.parent).spec
        assert spec.lower_is_better == saved["certificate"]["lower_is_better"]
        assert spec.candidates == saved.get("offer_columns", {}).get("candidates")
        if not saved["certificate"].get("action_costs"):
            assert list(spec.reward_range) == saved["certificate"]["reward_range"]


def test_a_frame_of_items_may_have_its_ids_in_a_column():
    items = pd.DataFrame({"item_id": ["b", "a"], "price": [1.0, 2.0]})
    assert bc.read_log(visits(0), "arm", "wait", items=items).action_ids == ("b", "a")
