"""Imported once by the server that Snakemake is forked from: whatever each run and job would otherwise repeat."""

import gc
import importlib

from banditcert.experiments import provenance

MODULES = [
    "snakemake.cli",
    "snakemake.workflow",
    "lightgbm",
    "seaborn",
    "sklearn.datasets",
    "torch._dynamo",  # which torch's optimisers import
    "banditcert.api.learn",
    "banditcert.experiments.config",
    "banditcert.learning.auto.learner",
    "banditcert.learning.pac_bayes.trainer",
    "banditcert.report.page",
]

for module in MODULES:
    importlib.import_module(module)
# A process parses each file only once, however many digests it is part of.
files = (path.relative_to(provenance.PACKAGE.parent) for path in provenance.PACKAGE.rglob("*.py"))
provenance.code_digest(__file__, *(".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files))
gc.freeze()
