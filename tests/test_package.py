"""What holds of the package as a whole."""

import importlib
import subprocess
import sys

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

DOCUMENTED_IMPORTS = {
    "arrays": "namespace",
    "bounds.base": "Bound Objective",
    "bounds.clipping": "Clipped",
    "learning.learner": "Fitted Learner",
    "models.linear": "LinearScorer",
    "models.scorer": "Scorer",
}


@pytest.mark.slow
def test_importing_a_module_changes_no_global_state():
    subprocess.run([sys.executable, "-c", GLOBAL_STATE], check=True)


@pytest.mark.parametrize("module", DOCUMENTED_IMPORTS)
def test_the_imports_that_the_manual_shows_work(module):
    assert set(DOCUMENTED_IMPORTS[module].split()) <= set(dir(importlib.import_module(f"banditcert.{module}")))
