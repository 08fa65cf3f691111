"""The workflow away from a plain checkout: as a module, from a wheel, and on a cluster."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import manual
from tests.helpers.workflow import ROOT, Checkout

SLURM_TOOLS = ("slurmctld", "slurmd", "munged", "unshare", "ip")


@pytest.mark.slow
def test_another_workflow_uses_it_as_a_module(tmp_path):
    example = manual.examples("docs/workflow.md")[0]
    (tmp_path / "Snakefile").write_text(example.replace("path/to/banditcert", str(ROOT)))
    Checkout(tmp_path, configfile=None).run("banditcert_table1")
    assert pd.read_csv(tmp_path / "results/mine/tables/table1.csv").actions.tolist() == [10]


@pytest.mark.slow
def test_the_wheel_carries_the_workflow(tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run([*pip, ROOT], check=True)
    assert (site / "banditcert/py.typed").exists()
    run = [sys.executable, "-m", "banditcert", "run", "table1", "--cores", "1", "--configfile=config/paper.yaml"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    (tmp_path / "mine.py").write_text("from banditcert.bounds import Catoni\nclass Mine(Catoni): pass")
    subprocess.run(
        [*run, "--config", "datasets=[digits]", "methods=[mine:Mine]"], cwd=tmp_path, env=environment, check=True
    )
    assert pd.read_csv(tmp_path / "results/paper/tables/table1.csv").actions.tolist() == [10]


def test_the_conda_environment_has_the_tested_versions():
    pins = [
        line.strip(" -")
        for line in (ROOT / "envs/banditcert.yaml").read_text().splitlines()
        if re.search(r"\w==", line)
    ]
    assert pins
    assert set(pins) <= set((ROOT / "envs/constraints.txt").read_text().splitlines())


@pytest.mark.slow
@pytest.mark.skipif(
    not (os.geteuid() == 0 and all(map(shutil.which, SLURM_TOOLS)) and find_spec("snakemake_executor_plugin_slurm")),
    reason="needs root, Slurm's daemons and the `slurm` extra",
)
def test_slurm_gives_the_local_table_and_reports_a_failed_job(tmp_path):
    def submit(checkout, *arguments):
        options = ["--profile", "profiles/slurm", "--slurm-status-command", "squeue", "--slurm-no-account"]
        prompt = ["--slurm-init-seconds-before-status-checks", "3", "--seconds-between-status-checks", "3"]
        command = checkout.command(*arguments, *options, *prompt)
        namespaces = ["unshare", "--net", "--mount"]
        command["args"] = [*namespaces, "bash", Path(__file__).with_name("one_node_slurm.sh"), *command["args"]]
        return subprocess.run(**command, timeout=900)

    local, cluster = Checkout.create(tmp_path / "local"), Checkout.create(tmp_path / "cluster")
    local.run("figure2")
    finished = submit(cluster, "figure2")
    assert finished.returncode == 0, finished.stdout
    assert "SLURM jobid" in finished.stdout
    assert cluster.result("tables/figure2.csv").read_bytes() == local.result("tables/figure2.csv").read_bytes()

    cluster.result("logs/digits/seed0/eta0.3.parquet").write_bytes(b"not parquet")
    failed = submit(cluster, "figure2", "--retries", "0")
    assert failed.returncode != 0
    assert "Error in rule train_arm" in failed.stdout
