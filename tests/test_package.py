"""What holds of the package as a whole."""

import importlib
import subprocess
import sys
from types import SimpleNamespace

import pytest

GLOBAL_STATE = """
import gc, importlib, logging, os, pkgutil, sys
import matplotlib, numpy, pandas, seaborn, sklearn, torch, torchvision
import banditcert

def state():
    return {
        "gc": (gc.isenabled(), gc.get_threshold()),
        "matplotlib": dict.copy(matplotlib.rcParams),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "torch": (torch.get_num_threads(), torch.get_default_dtype()),
        "process": (dict(os.environ), sys.getrecursionlimit(), logging.root.level),
    }

before = state()
for module in pkgutil.walk_packages(banditcert.__path__, "banditcert."):
    # The leaderboard's peers are optional, and what their libraries do on import is their own affair.
    if not module.name.endswith(("__main__", "policy_forest", "vowpal_wabbit")):
        importlib.import_module(module.name)
        assert state() == before, module.name
"""

FIRST_IMPORT_PATHS = {
    "arrays": "Array Floats Ints held_constant namespace",
    "bounds.base": "Bound Objective gaussian_kl require",
    "bounds.clipping": "Clipped",
    "certificate": "Certificate",
    "cli": "main",
    "errors": "DivergenceError InputError",
    "feedback": "Feedback",
    "learning.auto": "AutoFit Trial fit_auto",
    "learning.methods": "BOUNDS",
    "learning.trainer": "Fit Optimiser train",
}


def test_importing_a_module_changes_no_global_state():
    subprocess.run([sys.executable, "-c", GLOBAL_STATE], check=True)


@pytest.mark.parametrize("module", FIRST_IMPORT_PATHS)
def test_released_import_paths_still_work(module):
    assert set(FIRST_IMPORT_PATHS[module].split()) <= set(dir(importlib.import_module(f"banditcert.{module}")))


def test_a_job_runs_without_the_module_resource_as_on_windows(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.delitem(sys.modules, "banditcert.experiments.job", raising=False)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    log = tmp_path / "job.log"
    with importlib.import_module("banditcert.experiments.job").job(
        SimpleNamespace(rule="", wildcards={}, params={}, log=[log])
    ):
        pass
    assert log.read_text().startswith("cpu_seconds=")
