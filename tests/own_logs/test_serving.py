import json
import resource
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.serving import store

SAVED = Path(__file__).parents[1] / "stored/policies/version_1"
ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"method": "catoni"}, {"method": "catoni", "policy": "mixed-logit"}])
def test_a_new_process_gets_the_same_probabilities_without_torch(shop, tmp_path, settings):
    policy = bc.learn(bc.read_log(shop()), **settings).policy
    policy.save(tmp_path / "policy")
    code = (
        "import sys, banditcert as bc;"
        "print(bc.load_policy('policy').probabilities({'x': 0.1, 'city': 'Oslo'}).tolist());"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert json.loads(printed) == policy.probabilities([{"x": 0.1, "city": "Oslo"}]).tolist()


def test_actions_are_drawn_with_the_propensities_returned(shop):
    policy = bc.learn(bc.read_log(shop()), floor=0.3, effort="fast").policy
    actions, propensities = policy.act(shop(20_000).assign(x=2.0), seed=0)
    assert np.bincount(actions) / 20_000 == pytest.approx([0.1, 0.8, 0.1], abs=0.01)
    assert propensities == pytest.approx(np.array([0.1, 0.8, 0.1])[actions])


@pytest.mark.parametrize("name", ["out.parquet", "out.tsv", "out.jsonl", "out.csv.gz"])
def test_predictions_with_rewards_are_the_next_log(shell, name):
    shell.run("predict", SAVED / "kernel", SAVED / "log.csv", "--out", name)
    read = {"parquet": pd.read_parquet, "tsv": pd.read_table, "jsonl": lambda path: pd.read_json(path, lines=True)}
    table = read.get(name.split(".")[1], pd.read_csv)(name)
    log = bc.read_log(table.assign(reward=0))
    assert (len(log), log.action_ids) == (len(pd.read_csv(SAVED / "log.csv")), bc.load_policy(SAVED / "kernel").actions)


def with_rare_upgrade(form, rows=3000):
    """An upgrade earns most, and one row in twenty allows it. Gives the table, those rows, and options to read it."""
    rng = np.random.default_rng(0)
    may = rng.random(rows) < 0.05
    action = rng.integers(2 + may)
    table = pd.DataFrame({"age": rng.integers(18, 70, rows), "action": np.array(["none", "mail", "upgrade"])[action]})
    table["reward"] = rng.random(rows) < np.array([0.1, 0.3, 0.7])[action]
    if form == "zeros":
        return table.assign(p_none=1 / (2 + may), p_mail=1 / (2 + may), p_upgrade=may / 3), may, {}
    allowed = np.where(may, "none|mail|upgrade", "none|mail")
    return table.assign(allowed=allowed, propensity=1 / (2 + may)), may, {"candidates": "allowed"}


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"method": "rules"}])
@pytest.mark.parametrize(("form", "named"), [("lists", "'allowed'"), ("zeros", "p_<action>")])
def test_a_rare_best_action_is_played_where_a_request_allows_it_and_a_request_must_say(shell, form, named, settings):
    table, may, options = with_rare_upgrade(form)
    bc.learn(bc.read_log(table, **options), **settings).policy.save("policy")
    policy = bc.load_policy("policy")
    is_upgraded = policy.act(table, seed=1)[0] == "upgrade"
    assert (is_upgraded[may].mean() > 0.9, is_upgraded[~may].any()) == (True, False)
    for request in ({"age": 30}, [30], table[["age"]]):
        with pytest.raises(bc.InputError, match=named):
            policy.act(request)
    assert named in shell.run("predict", "policy", shell.write(table[["age"]]), "--out", "out.csv", status=2)
    assert policy.probabilities({"age": 30}, candidates=["none", "upgrade"])[0, 1] > 0.9


def test_predict_never_overwrites_its_contexts(shell):
    shutil.copy(SAVED / "log.csv", "log.csv")
    assert "contexts themselves" in shell.run("predict", SAVED / "kernel", "log.csv", "--out", "log.csv", status=2)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("policy.json", lambda data: data[:-40]),
        ("policy.json", lambda data: data.replace(b'"floor": 0.01', b'"floor": 0.0')),
        ("arrays-*", lambda data: data[:-40]),
        ("arrays-*", lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:]),
    ],
)
def test_a_damaged_policy_is_named(tmp_path, pattern, damage):
    (path,) = shutil.copytree(SAVED / "kernel", tmp_path / "policy").glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(bc.InputError, match=path.name):
        bc.load_policy(tmp_path / "policy")


def test_a_later_format_version_is_refused_though_its_checksums_hold(tmp_path, monkeypatch):
    policy = bc.load_policy(SAVED / "kernel")
    with monkeypatch.context() as later:
        later.setattr(
            store, "FORMAT", replace(store.FORMAT, migrations=[*store.FORMAT.migrations, lambda state: state])
        )
        policy.save(tmp_path)
        assert bc.load_policy(tmp_path).actions == policy.actions
    with pytest.raises(bc.InputError, match=f"format version {store.FORMAT.version + 1}.*upgrade"):
        bc.load_policy(tmp_path)


@pytest.mark.parametrize("name", ["kernel", "gaussian"])
def test_a_migrated_policy_is_saved_whole(tmp_path, name):
    old = bc.load_policy(SAVED / name)
    old.save(tmp_path)
    new = bc.load_policy(tmp_path)
    assert (new.probabilities(SAVED / "log.csv") == old.probabilities(SAVED / "log.csv")).all()
    assert new.certificate == old.certificate
    assert bc.evaluate(bc.read_log(SAVED / "log.csv"), new).certified_by == "nothing"


def test_a_full_disk_leaves_the_earlier_policy_whole(tmp_path):
    folder = shutil.copytree(SAVED / "gaussian", tmp_path / "policy")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    other, limits = bc.load_policy(SAVED / "kernel"), resource.getrlimit(resource.RLIMIT_FSIZE)
    sizes = sorted(path.stat().st_size for path in (SAVED / "kernel").iterdir())
    for room in (size - 1 for size in sizes):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                other.save(folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
    other.save(folder)
    assert (bc.load_policy(folder).certificate.method, len(list(folder.iterdir()))) == ("auto", 3)


def test_help_imports_nothing_heavy():
    code = "import sys, banditcert.cli; assert not {'numpy', 'pyarrow', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert b"examples:" in subprocess.check_output([sys.executable, "-m", "banditcert", "learn", "--help"])


def test_the_version_is_the_one_to_cite():
    printed = subprocess.check_output([sys.executable, "-m", "banditcert", "--version"], text=True)
    assert f"\nversion: {printed.split()[1]}\n" in (ROOT / "CITATION.cff").read_text()
