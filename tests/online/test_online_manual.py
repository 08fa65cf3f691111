"""The log that a run writes is one that `banditcert evaluate` reads."""

import json

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.cli import main
from banditcert.core.errors import InputError


@pytest.mark.slow
def test_the_log_of_a_run_evaluates_to_the_true_value(tmp_path, capsys):
    points, kernel = np.linspace(0, 1, 1000)[::50], kernels.Gaussian(lengthscale=0.1)
    moves = online.adversaries.iid([0.25, 0.7, 0.7], rounds=3000)
    losses = online.adversaries.kernel_losses(points, kernel, moves, weight=-1)
    run = online.play(online.KernelExpWeights(points, kernel, adviser=False), losses)
    run.write_log(tmp_path / "log.csv", target=np.eye(20)[14])
    assert main(["evaluate", str(tmp_path / "log.csv"), "--target-propensity", "target_propensity", "--json"]) == 0
    certificate = json.loads(capsys.readouterr().out)
    truth = kernel(points[[14]], moves).mean()
    assert certificate["lower"] <= truth <= certificate["upper"] < certificate["lower"] + 0.2
    assert certificate["logging_value"] == pytest.approx(-run.losses.mean())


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
