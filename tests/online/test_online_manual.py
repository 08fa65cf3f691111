"""The manual's examples run as written, and the log that they write is one that `banditcert evaluate` reads."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from banditcert import online
from banditcert.core.errors import InputError
from tests.helpers import manual


@pytest.mark.slow
def test_examples_run_and_their_log_evaluates_to_the_true_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = manual.run_python("docs/online.md")
    (command,) = manual.examples("docs/online.md", "sh")
    main = "import sys; from banditcert.cli import main; sys.exit(main())"
    printed = subprocess.check_output([sys.executable, "-c", main, *shlex.split(command)[1:], "--json"])
    certificate = json.loads(printed)
    truth = names["kernel"](names["points"][[700]], names["moves"]).mean()
    assert certificate["lower"] <= truth <= certificate["upper"] < certificate["lower"] + 0.2
    assert certificate["logging_value"] == pytest.approx(-names["run"].losses.mean())


@pytest.mark.slow
def test_the_contextual_bandits_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = manual.run_python("docs/contextual-bandit.md")
    assert names["result"].certificate.lower <= 0.7  # what the best action earns


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_the_log_holds_the_run_exactly(name, tmp_path):
    run = online.play(online.Exp3(3), np.random.default_rng(0).random((20, 3)))
    run.write_log(tmp_path / name, target=[0.5, 0.3, 0.2])
    log = np.genfromtxt(tmp_path / name, delimiter=",", names=True)
    assert log["round"].tolist() == list(range(20))
    assert log["action"].tolist() == run.actions
    assert log["reward"].tolist() == (-run.losses).tolist()
    assert log["propensity"].tolist() == run.propensities.tolist()
    assert log["target_propensity"].tolist() == [[0.5, 0.3, 0.2][action] for action in run.actions]


def test_a_refused_log_writes_nothing(tmp_path):
    finite = online.play(online.Exp3(2), [[0, 1]])
    with pytest.raises(InputError, match="sum to 1"):
        finite.write_log(tmp_path / "log.csv", target=[1, 1])
    with pytest.raises(InputError, match="must end in"):
        finite.write_log(tmp_path / "log.parquet")
    with pytest.raises(InputError, match="finite list"):
        online.play(online.PathExpWeights(online.Graph.grid(2, 2)), [np.ones(4)]).write_log(tmp_path / "log.csv")
    assert not list(tmp_path.iterdir())
