import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.helpers.workflow import Checkout

pytestmark = pytest.mark.slow

PEERS = ["Vowpal Wabbit", "EconML forest"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built as if the benchmarks extra were not installed."""
    checkout = Checkout.create(tmp_path_factory.mktemp("built"), without=("vowpalwabbit", "econml"))
    checkout.run("leaderboard")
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


def test_editing_an_entry_reruns_only_it(built):
    with built.edited("src/banditcert/bounds/catoni.py", "12, 128", "12, 64"):
        assert entries_in(built.run("leaderboard", "--dry-run")) == {"catoni"}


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
