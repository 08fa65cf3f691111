import json
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main
from banditcert.features.survey import fit_encoding


def _shop(rows=2000, seed=0):
    """Action 0 is best where x < 0 and action 1 elsewhere: they earn 0.8, and any other 0.2. The logger earns 0.44."""
    rng = np.random.default_rng(seed)
    x, action = rng.standard_normal(rows).round(6), rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    reward = rng.random(rows) < np.where(action == (x >= 0), 0.8, 0.2)
    columns = {"x": x, "city": rng.choice(["Malmö", "Oslo"], rows), "action": action, "reward": reward.astype(int)}
    return pd.DataFrame(columns | {"propensity": np.array([0.5, 0.3, 0.2])[action]})


@pytest.fixture(scope="session")
def shop():
    return _shop


@pytest.fixture(scope="session")
def clean(shop):
    """What is learned from the shop's log as it is."""
    result = bc.learn(bc.read_log(shop()), effort="fast")
    assert result.certificate.verdict == "better"
    return result


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def _encoded(source, lenient=False, **options):
    """The features' names, and their matrix."""
    log = bc.read_log(source, **options)
    rows = np.arange(len(log))
    encoding, _ = fit_encoding(log.context_columns, rows, lenient=lenient)
    return [feature.name for feature in encoding.features], encoding.matrix(log.context_columns.table, rows)


@pytest.fixture(scope="session")
def encoded():
    return _encoded


@dataclass
class Shell:
    """The command line, in a folder of its own."""

    capsys: pytest.CaptureFixture

    def run(self, *words, status=0):
        assert main(list(map(str, words))) == status, self.capsys.readouterr()
        printed = self.capsys.readouterr()
        return printed.err if status else printed.out

    def write(self, table, name="log.csv"):
        table.to_csv(name, index=False) if isinstance(table, pd.DataFrame) else Path(name).write_bytes(table)
        return name

    def learn(self, table, *flags, name="log.csv", with_report=False):
        """Most tests are about reading. So this takes the fast effort unless a method is named, and draws no page."""
        effort = [] if "--method" in flags else ["--effort", "fast"]
        with nullcontext() if with_report else patch("banditcert.report_page", return_value=""):
            self.run("learn", self.write(table, name), "--out", "policy", *effort, *flags)
        return json.loads(Path("policy/certificate.json").read_text())

    def refusal(self, table, *flags, name="log.csv"):
        message = self.run("learn", self.write(table, name), "--out", "refused", *flags, status=2)
        assert not Path("refused").exists()
        assert name in message
        return message

    def evaluate(self, table, *flags):
        return json.loads(self.run("evaluate", self.write(table, "other.csv"), "--json", *flags))

    def predict(self, table):
        self.run("predict", "policy", self.write(table, "contexts.csv"), "--out", "out.csv", "--seed", 0)
        return pd.read_csv("out.csv", dtype={"action": str})


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)
