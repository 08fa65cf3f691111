import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.helpers.workflow import Checkout

pytestmark = pytest.mark.slow

AFTER_EVALUATION = {"collect_table", "draw_figure2", "figure2"}
FIGURES = [*(f"figure{number}" for number in range(1, 8)), "bias_variance", "certificates"]


def arm_jobs(*methods):
    return {f"{rule} {method}" for rule in ("train_arm", "evaluate_arm") for method in methods} | AFTER_EVALUATION


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("built"))
    checkout.run("figure2", "results/mini/tables/online_contextual/digits.csv")
    return checkout


@pytest.fixture
def checkout(built, tmp_path):
    """A copy of the built one, which a test may damage."""
    return built.copy(tmp_path / "copy")


def test_figure2_holds_every_run_with_its_certificate(built):
    table = pd.read_csv(built.result("tables/figure2.csv"))
    assert list(table[["method", "eta"]].itertuples(index=False)) == [
        (method, eta) for method in ("exp-smoothing", "catoni") for eta in (0, 0.3, 1)
    ]
    assert table[table.eta == 0].logging_reward.tolist() == pytest.approx([0.1, 0.1])
    assert (table.reward > table.logging_reward)[table.eta > 0].all()
    assert table.certified_reward.between(0, table.reward).all()
    assert table.certified_reward.max() > 0.3


def test_outputs_say_how_they_were_made(built):
    log = built.result("logs/digits/seed0/eta0.3.parquet")
    records = {
        "log_feedback": pq.read_schema(log).metadata[b"banditcert"],
        "train_arm": np.load(next(built.result("fits/digits/seed0").glob("catoni*")))["record"].item(),
        "draw_figure2": Image.open(built.result("figures/figure2.png")).info["Description"],
    }
    records = {rule: json.loads(record) for rule, record in records.items()}
    for rule, record in records.items():
        assert (record["rule"], len(record["params"]["code"]), record["versions"]["numpy"]) == (
            rule,
            16,
            np.__version__,
        )
    assert records["train_arm"]["params"]["source"]["optimiser"]["batch_size"] == 100
    assert records["train_arm"]["params"]["seed"] != records["log_feedback"]["params"]["seed"]
    assert pd.read_csv(next(built.result("benchmarks/train_arm").rglob("catoni*")), sep="\t").s.item() >= 0
    rounds = pd.read_parquet(log)
    assert (rounds.filter(like="p_").to_numpy()[rounds.index, rounds.action] == rounds.propensity).all()
    assert set(rounds.row) <= set(np.load(built.result("loggers/digits/seed0.npz"))["unseen"])


def test_a_second_run_does_nothing_even_from_another_folder(checkout):
    assert "Nothing to be done" in checkout.run("figure2")


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("src/banditcert/bounds/catoni.py", "12, 128", "12, 64", arm_jobs("catoni")),
        ("src/banditcert/learning/pac_bayes/stack.py", "1e-8", "1e-7", arm_jobs("catoni", "exp-smoothing")),
        ("src/banditcert/experiments/figures/style.py", "alpha=0.18", "alpha=0.2", {"draw_figure2", "figure2"}),
        ("workflow/scripts/draw_figure.py", "with job", "print()\nwith job", {"draw_figure2", "figure2"}),
    ],
)
def test_an_edit_reruns_just_what_it_affects(built, file, old, new, expected):
    with built.edited(file, old, new):
        assert built.pending("figure2") == expected


def test_comments_docstrings_and_a_new_method_rerun_nothing(built):
    with (
        built.edited("src/banditcert/bounds/base.py", '"""What a bound', '# A comment.\n"""Reworded: what a bound'),
        built.edited("workflow/scripts/train_arm.py", "with job", "# A comment.\nwith job"),
        built.edited("src/banditcert/learning/methods.py", "BOUNDS = {", 'BOUNDS = {"new": "a:B",'),
    ):
        assert built.pending("figure2") == set()


def test_a_setting_reruns_just_what_it_affects(built):
    assert built.pending("figure2", "--config", "overrides={lambda_rule: printed}") == arm_jobs("exp-smoothing")


def test_the_contextual_bandit_plays_the_configs_datasets(built):
    table = pd.read_csv(built.result("tables/online_contextual/digits.csv"))
    final = table[table.x == 200].set_index("series").y
    assert (set(table.panel), final["uniform play"]) == ({"Digits"}, pytest.approx(0.1))
    assert final["ContextualBandit"] > 0.15


def test_the_default_config_plans_every_figure_and_table(tmp_path):
    jobs = Checkout.create(tmp_path, configfile=None).pending("all")
    assert {f"draw_{figure}" for figure in [*FIGURES, "online"]} | {"describe_datasets", "derive_claims"} <= jobs
    assert {f"train_arm {method}" for method in ("exp-smoothing", "london", "catoni", "bernstein")} <= jobs


def test_a_mistyped_setting_stops_the_run_before_any_job(tmp_path):
    checkout = Checkout.create(tmp_path)
    assert "optimizer: unknown key" in checkout.run("all", "--config", "optimizer={epochs: 1}", succeeds=False)
    assert not (checkout.path / "results").exists()


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_table(built, tmp_path):
    """The last run is of ordinary processes, side by side, so it also shows that forking changes no result."""
    checkout = Checkout.create(tmp_path / "données d'été")
    for script in ("log_feedback", "train_arm", "evaluate_arm"):
        checkout.run("figure2", killed_in=script)
        checkout.run("--unlock")
    finished = subprocess.run(**checkout.command("results/mini/tables/figure2.csv", cores=8))
    assert finished.returncode == 0, finished.stdout
    assert checkout.result("tables/figure2.csv").read_bytes() == built.result("tables/figure2.csv").read_bytes()


def test_a_write_that_fails_half_way_leaves_nothing_that_counts_as_done(checkout):
    log = checkout.result("logs/digits/seed0/eta0.3.parquet")
    whole = log.read_bytes()
    shutil.rmtree(log.parent)
    assert "File too large" in checkout.run(str(log.relative_to(checkout.path)), largest_file=100_000, succeeds=False)
    assert not list(log.parent.glob("*"))
    checkout.run(str(log.relative_to(checkout.path)))
    assert log.read_bytes() == whole


def test_jobs_ask_for_more_with_more_data_and_on_a_retry(checkout):
    def asked(*arguments):
        output = checkout.run("figure2", "--forcerun", "train_arm", "--dry-run", *arguments)
        resources = re.search(r"rule train_arm:.*?resources: ([^\n]*)", output, re.DOTALL)[1]
        return {name: int(amount) for name, amount in re.findall(r"\b(mem_mb|runtime|gpu)=(\d+)", resources)}

    first, retry = asked(), asked("--attempt", "2")
    assert (retry["mem_mb"], retry["runtime"]) == pytest.approx((2 * first["mem_mb"], 2 * first["runtime"]), abs=1)
    os.truncate(checkout.result("features/digits/features.npy"), 2**30)  # sparse, so it takes no room
    larger = asked("--profile", "profiles/gpu", "--config", "delta=0.05")  # which replaces the profile's own config
    assert (first["gpu"], larger["gpu"]) == (0, 1)
    assert larger["mem_mb"] > first["mem_mb"] + 2500 + 1000  # for CUDA, and for the data
    assert larger["runtime"] > first["runtime"]


def test_a_damaged_log_is_named_and_a_diverged_fit_leaves_no_output(checkout):
    with_huge_steps = ["--config", "ablation={learning_rate_factor: 1000000}"]
    output = checkout.run("results/mini/tables/ablation.csv", *with_huge_steps, succeeds=False)
    assert "error: Training diverges in its first step" in output
    assert not checkout.result("tables/ablation-runs.csv").exists()

    log = checkout.result("logs/digits/seed0/eta0.3.parquet")
    content = bytearray(log.read_bytes())
    content[len(content) // 2] ^= 1
    log.write_bytes(content)
    assert "eta0.3.parquet cannot be read" in checkout.run("figure2", "--forcerun", "train_arm", succeeds=False)


def test_every_figure_and_table_builds_and_is_reported(built):
    targets = [*FIGURES, "table1", "audit"]
    before = {path: path.stat().st_mtime_ns for path in built.result("fits").rglob("*.npz")}
    built.run(*targets)
    assert before == {path: path.stat().st_mtime_ns for path in before}

    for figure in FIGURES:
        assert built.result(f"figures/{figure}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(built.result(f"figures/{figure}.png"))).std() > 10
        assert len(pd.read_csv(built.result(f"figures/{figure}.csv")))
    assert pd.read_csv(built.result("tables/table1.csv")).to_numpy().tolist() == [["Digits", 1347, 450, 10, 64]]
    assert "Digits & 1347" in built.result("tables/table1.tex").read_text()
    assert set(pd.read_csv(built.result("tables/claims.csv")).verdict) == {"holds", "does not hold"}
    certificates = pd.read_csv(built.result("tables/certificates.csv"))
    assert (certificates[certificates.eta == 1].certified_reward > 0.3).tolist() == [True] * 3

    penalties = pd.read_csv(built.result("tables/penalties.csv"))
    figure6 = pd.read_csv(built.result("tables/principles.csv")).groupby("method").reward.apply(list)
    assert penalties.bound.tolist() == pytest.approx(figure6["exp-smoothing"], abs=1e-3)
    assert penalties.principle.tolist() == pytest.approx(figure6["smoothing-principle"], abs=1e-3)
    assert penalties.with_all.tolist() == pytest.approx(penalties.bound, abs=0.05)

    built.run("--report", "report.html")  # with no target, although the online figures were not built
    page = (built.path / "report.html").read_text()
    assert ("Figure 3 on every dataset" in page, "online_regret.png" in page) == (True, False)


def test_a_local_weights_file_is_an_input(built, tmp_path):
    (weights := tmp_path / "net.safetensors").touch()
    source = f"sources={{digits: {{features: resnet50, weights: {weights}}}}}"
    assert f"input: {weights}" in built.run("results/mini/features/digits/resnet50.npz", "-n", "--config", source)
