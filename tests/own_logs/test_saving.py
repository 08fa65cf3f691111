"""Writing and reading policies, reports and predictions harms nothing."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.core.storage import pack_arrays, unpack_arrays
from banditcert.serving import store

SAVED = Path(__file__).parents[1] / "stored/policies/version_1"


@pytest.fixture(scope="module")
def policies():
    return [bc.load_policy(SAVED / name) for name in ("kernel", "gaussian")]


def assert_texts_describe_the_policy(folder):
    method = bc.load_policy(folder).certificate.method
    for path in (folder / "certificate.json", folder / "report.html"):
        assert not path.exists() or json.loads(path.read_text())["method"] == method


def save_with_report(policy, folder):
    policy.save(folder, also={"report.html": policy.certificate.to_json()})


def test_a_kill_at_any_step_of_a_save_leaves_one_policy_and_the_next_save_clears_up(policies, tmp_path, monkeypatch):
    """A kill leaves the folder as it is at that moment, so copy it before each change."""

    def copying_first(change):
        def changed(*arguments, **options):
            moments.append(shutil.copytree(folder, tmp_path / f"moment-{len(moments)}"))
            return change(*arguments, **options)

        return changed

    folder, moments = tmp_path / "policy", []
    save_with_report(policies[0], folder)
    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        save_with_report(policies[1], folder)
    assert len(moments) >= 10
    for moment in moments:
        assert_texts_describe_the_policy(moment)
        save_with_report(policies[1], moment)
        assert {path.name for path in moment.iterdir()} == {path.name for path in folder.iterdir()}


def test_saves_and_loads_at_once(policies, tmp_path):
    tasks = [lambda: save_with_report(policies[0], tmp_path), lambda: save_with_report(policies[1], tmp_path)]
    tasks[0]()
    with ThreadPoolExecutor(3) as pool:
        for _ in range(20):
            list(pool.map(lambda task: task(), [*tasks, lambda: bc.load_policy(tmp_path)]))
            assert_texts_describe_the_policy(tmp_path)


def test_a_save_removes_the_earlier_policys_files_and_no_others(policies, tmp_path):
    policies[0].save(tmp_path, also={"report.html": "old", "notes.txt": "old"})
    mine = [tmp_path / name for name in ("notes.txt", "arrays-0123456789abcdef.npz")]
    for path in mine:
        path.write_text("mine")
    policies[1].save(tmp_path)
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert len(list(tmp_path.iterdir())) == len(mine) + 3


@pytest.mark.parametrize("name", ["policy.json", "certificate.json", "report.html"])
def test_a_save_replaces_no_file_of_the_users(policies, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(bc.InputError, match=f"{name} is no part of a saved policy"):
        save_with_report(policies[0], tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_withheld_policy_replaces_only_another_that_is_withheld(policies, tmp_path):
    withheld = [replace(each, certificate=replace(each.certificate, certified_by="nothing")) for each in policies]
    for policy in (*withheld, policies[0]):
        policy.save(tmp_path)
        assert bc.load_policy(tmp_path).certificate == policy.certificate
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(bc.InputError, match="withheld, so it does not replace"):
        withheld[1].save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_learn_prints_a_withheld_certificate_and_keeps_the_certified_policy(shell, shop):
    shutil.copytree(SAVED / "kernel", "policy")
    words = ["learn", shell.write(pd.concat([shop(300)] * 2)), "--effort", "fast", "--out", "policy"]
    assert "withheld. The policy in policy is left as it was" in shell.run(*words, status=3)
    assert Path("policy/policy.json").read_bytes() == (SAVED / "kernel/policy.json").read_bytes()


def test_a_save_that_is_told_to_stop_finishes_first(policies, tmp_path):
    save_with_report(policies[0], tmp_path)
    code = (
        "import os, signal, sys, banditcert as bc;"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGTERM);"
        "bc.load_policy(sys.argv[1]).save(sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", code, SAVED / "gaussian", tmp_path]).returncode == -signal.SIGTERM
    assert (bc.load_policy(tmp_path).certificate, len(list(tmp_path.iterdir()))) == (policies[1].certificate, 3)


@pytest.mark.slow
def test_a_report_replaces_no_input(shell):
    shutil.copytree(SAVED / "kernel", "policy")
    shutil.copy(SAVED / "log.csv", "log.csv")
    Path("link.html").symlink_to("log.csv")
    words = ["evaluate", "log.csv", "--policy", "policy", "--report"]
    for victim in ("policy/../log.csv", "link.html", "policy/certificate.json", next(Path("policy").glob("*.npz"))):
        assert "would change" in shell.run(*words, victim, status=2)
    shell.run(*words, "policy/next-week.html")


def test_predict_draws_afresh_unless_it_has_a_seed(shell, shop):
    def drawn(*flags):
        shell.run("predict", "policy", "log.csv", "--out", "out.csv", *flags)
        return pd.read_csv("out.csv").action

    shell.learn(shop(), "--floor", 1)
    assert (drawn() == drawn()).mean() < 0.5
    assert (drawn("--seed", 0) == drawn("--seed", 0)).all()


@pytest.mark.slow
@pytest.mark.parametrize("words", [["inspect", SAVED / "log.csv"], ["--help"]])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "banditcert", *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def declaring(shape):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open("weights.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def test_an_archive_cannot_declare_far_more_than_it_holds():
    zeros, compressed = np.zeros(1 << 22), io.BytesIO()
    np.savez_compressed(compressed, zeros=zeros)
    for data in (declaring((10**6, 10**6)), declaring((0, 10**12)), compressed.getvalue()):
        with pytest.raises(ValueError, match="declares arrays far larger"):
            unpack_arrays(data)
    assert unpack_arrays(pack_arrays({"zeros": zeros}))["zeros"].shape == zeros.shape


@pytest.mark.parametrize(
    "change",
    [
        lambda settings, arrays: settings["encoding"]["features"][0].update(kind="vector", size=10**10),
        lambda settings, arrays: settings["encoding"]["features"][0].update(kind="category", size=5),
        lambda settings, arrays: settings["encoding"]["features"][0].update(flags_missing=10**10),
        lambda settings, arrays: settings["encoding"]["features"].pop(),
        lambda settings, arrays: settings["actions"].pop(),
        lambda settings, arrays: settings.update(actions=list(range(10**4))),
        lambda settings, arrays: arrays.update({"scorer.weights": arrays["scorer.weights"][:, :1]}),
        lambda settings, arrays: arrays.update({"scorer.weights": arrays["scorer.weights"].ravel()}),
        lambda settings, arrays: arrays.update({"encoding.scaling": np.zeros((4, 99))}),
    ],
)
@pytest.mark.parametrize("name", ["kernel", "gaussian"])
def test_a_policy_whose_sizes_are_huge_or_disagree_is_refused(tmp_path, name, change):
    state = store.read(SAVED / name)
    store.write(tmp_path, state, {})
    bc.load_policy(tmp_path)
    change(*state)
    store.write(tmp_path, state, {})
    with pytest.raises(bc.InputError):
        bc.load_policy(tmp_path)
