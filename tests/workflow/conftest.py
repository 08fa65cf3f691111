import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@dataclass
class Checkout:
    """A copy of the project, which a test may edit, run on the miniature config."""

    path: Path

    def command(self, *arguments, cores=2):
        snakemake = [sys.executable, "-m", "snakemake", *arguments]
        return {
            "args": [
                *snakemake,
                "--cores",
                str(cores),
                "--configfile",
                str(Path(__file__).with_name("miniature.yaml")),
            ],
            "cwd": self.path,
            "env": os.environ | {"PYTHONPATH": os.pathsep.join([str(self.path / "src"), *sys.path])},
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }

    def run(self, *arguments, cores=2, succeeds=True):
        process = subprocess.run(**self.command(*arguments, cores=cores))
        assert (process.returncode == 0) == succeeds, process.stdout
        return process.stdout

    def pending(self, *arguments):
        """The jobs that would run: each as its rule, with the method of its arm if it has one."""
        jobs = re.split(r"^(?:local)?rule ", self.run(*arguments, "--dry-run"), flags=re.MULTILINE)[1:]
        return {" ".join([job.partition(":")[0], *re.findall(r"wildcards: .*arm=([^.]+)", job)]) for job in jobs}

    def result(self, name):
        return self.path / "results/mini" / name

    @contextmanager
    def edited(self, name, old, new):
        path = self.path / name
        original, times = path.read_text(encoding="utf-8"), path.stat()
        assert old in original
        path.write_text(original.replace(old, new, 1), encoding="utf-8")
        try:
            yield
        finally:
            path.write_text(original, encoding="utf-8")
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.fixture(scope="session")
def new_checkout(tmp_path_factory):
    # Compiled before the copy, which then takes numba's cache along.
    import banditcert.learning.pac_bayes.trainer  # noqa: F401

    def create(name="checkout"):
        path = tmp_path_factory.mktemp("workflow") / name
        for folder in ("src", "workflow", "config", "envs", "profiles"):
            shutil.copytree(ROOT / folder, path / folder)
        shutil.copy(ROOT / "Snakefile", path)
        return Checkout(path)

    return create
