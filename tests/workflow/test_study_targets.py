import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.helpers.workflow import Checkout

pytestmark = pytest.mark.slow

TARGETS = ["leaderboard", "selection", "deployments"]
PEERS = ["Vowpal Wabbit", "EconML forest"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built as if the benchmarks extra were not installed."""
    checkout = Checkout.create(tmp_path_factory.mktemp("built"), without=("vowpalwabbit", "econml"))
    checkout.run(*TARGETS)
    return checkout


def entries_in(output):
    return set(re.findall(r"wildcards: .*entry=([\w-]+)", output))


def test_without_the_peers_it_ranks_the_rest_and_says_who_is_missing(built):
    table = pd.read_csv(built.result("tables/leaderboard.csv")).set_index("entry")
    assert table.note[PEERS].str.startswith("not run").all()
    ran = table.drop(PEERS)
    assert {"auto, fast", "bounds, best certificate", "bounds, best test reward"} == set(ran.index)
    assert (ran["test reward"] > ran["logger's reward"]).all()
    # A limit is for the training images that the rounds repeat, so the test reward is no ceiling on it.
    assert ran["certified reward"].between(0.3, 1, inclusive="neither").all()
    for kind in ("md", "tex"):
        assert "benchmarks extra: Vowpal Wabbit, EconML" in built.result(f"tables/leaderboard.{kind}").read_text()
    assert np.asarray(Image.open(built.result("figures/leaderboard.png"))).std() > 10


def test_selection_and_deployments_give_a_table_and_a_figure(built):
    picks = pd.read_csv(built.result("tables/selection.csv")).set_index("method")
    assert picks.error["ips"] < picks.width["catoni"]
    assert 0 < picks.width["betting"] < picks.width["catoni"]
    assert (picks.regret < picks["best reward"] - picks["logger's reward"]).all()
    first, second = pd.read_csv(built.result("tables/deployments-runs.csv")).query("method == 'catoni'").itertuples()
    assert first.logging_reward < first.value < second.value
    assert 0 < second.certified_reward < second.value
    for name in ("selection", "deployments"):
        assert np.asarray(Image.open(built.result(f"figures/{name}.png"))).std() > 10


def test_editing_a_bound_reruns_only_it(built):
    with built.edited("src/banditcert/bounds/catoni.py", "12, 128", "12, 64"):
        printed = built.run(*TARGETS, "--dry-run")
    assert entries_in(printed) == {"catoni"}
    assert set(re.findall(r"wildcards: .*judge=([\w-]+)", printed)) == {"catoni"}
    assert set(re.findall(r"wildcards: .*contestant=([\w-]+)", printed)) == {"catoni"}


@pytest.mark.skipif(not (find_spec("vowpalwabbit") and find_spec("econml")), reason="needs the benchmarks extra")
def test_installing_the_peers_later_runs_just_them(built, tmp_path):
    checkout = built.copy(tmp_path / "copy")
    assert entries_in(checkout.run("leaderboard")) == {"vw", "econml"}
    table = pd.read_csv(checkout.result("tables/leaderboard.csv")).set_index("entry")
    assert (table["test reward"] > table["logger's reward"])[PEERS].all()
    caption = checkout.result("tables/leaderboard.md").read_text()
    assert "10 passes" in caption
    assert "Not run" not in caption

    with checkout.edited("src/banditcert/experiments/leaderboard/vowpal_wabbit.py", "BITS = 18", "BITS = 19"):
        assert entries_in(checkout.run("leaderboard", "--dry-run")) == {"vw"}
