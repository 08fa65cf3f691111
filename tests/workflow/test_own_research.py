"""A researcher's own method on their own table, in one run."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from tests.helpers import manual
from tests.helpers.workflow import Checkout

pytestmark = pytest.mark.slow

BOUND, LEARNER = manual.examples("docs/own-methods.md")
SOURCE = "path: wine.csv, label_column: target, rounds: 20000, title: 'Wine {v2}'"
CONFIG = [
    "--config",
    "datasets=[wine]",
    "methods=[exp-smoothing, {name: my_bound:McAllester, tau: [0.1, 3e-1]}, my_learner:LeastSquares]",
    f"sources={{wine: {{{SOURCE}}}, raw: {{{SOURCE}, features: raw}}}}",
    "name=2024_01_15",
]

ONLINE_LEARNER = """
class Middle:
    def __init__(self, points):
        self.choice = len(points) // 2

    def act(self):
        return self.choice

    def update(self, action, loss):
        pass
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("built"))
    wine = load_wine(as_frame=True).frame
    wine.assign(cellar=np.resize(["north", "south", None], len(wine))).to_csv(checkout.path / "wine.csv")
    wine.to_csv(checkout.path / "numbers.csv", index=False)
    (checkout.path / "my_bound.py").write_text(BOUND)
    (checkout.path / "my_learner.py").write_text(LEARNER)
    (checkout.path / "my_online.py").write_text(ONLINE_LEARNER)
    assert "better than chance" not in checkout.run("figure2", *CONFIG)
    return checkout


def test_figure2_has_ones_own_methods_on_ones_own_table(built):
    table = pd.read_csv(built.path / "results/2024_01_15/tables/figure2.csv")
    best_logged = table[table.eta == 1]
    assert best_logged.method.tolist() == ["exp-smoothing", *["my_bound:McAllester"] * 2, "my_learner:LeastSquares"]
    assert best_logged.reward.min() > 0.8
    assert best_logged.tau.dropna().tolist() == [0.1, 0.3]
    assert best_logged.certified_reward.is_unique
    swept = pd.read_csv(built.path / "results/2024_01_15/figures/sweep_my_bound_McAllester_tau.csv")
    assert swept.reward.tolist() == table[table.tau.notna()].reward.tolist()


def test_a_new_value_and_a_new_share_rerun_just_their_jobs(built):
    config = [word.replace("[0.1, ", "[0.2, 0.1, ") for word in CONFIG]
    output = built.run("figure2", "--dry-run", *config, "held_out=0.5")
    jobs = re.findall(r"wildcards: .*(?:arm|learner)=([^.\s]+)", output)
    assert sorted(jobs) == ["my_bound--McAllester"] * 2 + ["my_learner--LeastSquares"]  # one arm's two rules


def test_the_encoding_is_centred_on_the_loggers_rows(built):
    results = built.path / "results/2024_01_15"
    features, unseen = np.load(results / "encoded/wine/seed0/features.npy"), np.load(results / "loggers/wine/seed0.npz")
    alcohol = features[:142, 0] / features[:142, -1]  # the intercept undoes the scaling to unit length
    assert np.delete(alcohol, unseen["unseen"]).mean() == pytest.approx(0, abs=1e-6)
    assert abs(alcohol.mean()) > 1e-3


def test_editing_a_bound_reruns_its_jobs_alone(built):
    with built.edited("my_bound.py", "/ self.clip", "/ self.clip * 2"):
        jobs = {f"{rule} my_bound--McAllester" for rule in ("train_arm", "evaluate_arm")}
        assert built.pending("figure2", *CONFIG) == jobs | {
            "collect_table",
            "draw_figure2",
            "draw_sweep_my_bound_McAllester_tau",
            "figure2",
        }


def test_an_online_learner_plays_every_game_and_is_rerun_when_it_is_edited(built):
    table = "results/2024_01_15/tables/online_regret/my_online--Middle.csv"
    short = "switching: {rounds: 200, seeds: 1}, adversaries: {rounds: 200, seeds: 1}"
    config = ["--config", "name=2024_01_15", f"online={{learners: [my_online:Middle], {short}}}"]
    built.run(table, *config)
    assert pd.read_csv(built.path / table).panel.nunique() == 9
    assert not built.pending(table, *config)
    with built.edited("my_online.py", "// 2", "// 3"):
        assert built.pending(table, *config)


def test_a_broken_contract_stops_the_run_before_any_job(built):
    with built.edited("my_bound.py", "means[0]", "means[3]"):
        output = built.run("figure2", *CONFIG, succeeds=False)
    assert "my_bound:McAllester failed on a small trial log. IndexError" in output
    assert "rule " not in output


def test_a_logger_at_chance_is_warned_of(built):
    config = [
        word.replace("wine.csv", "numbers.csv").replace("[wine]", "[raw]") for word in CONFIG if "methods" not in word
    ]
    warning = "warning: raw: the logger is hardly better than chance"
    assert warning in built.run("results/2024_01_15/loggers/raw/seed0.npz", *config)
    assert warning in (built.path / "results/2024_01_15/job-logs/fit_logger/raw/seed0.log").read_text()
