"""Imported once by the server that Snakemake is forked from: whatever each run and job would otherwise repeat."""

import gc
import importlib

from snakemake.cli import get_argument_parser

from banditcert.experiments import provenance

MODULES = [
    "snakemake.report",
    "snakemake.workflow",
    "smart_open",  # by which Snakemake reads its rules
    "fontTools.subset",  # by which matplotlib embeds a font
    "matplotlib.backends.backend_pdf",
    "lightgbm",
    "seaborn",
    "sklearn.datasets",
    "torch._dynamo",  # which torch's optimisers import
    "banditcert.api.learn",
    "banditcert.experiments.plan",
    "banditcert.learning.auto.learner",
    "banditcert.learning.pac_bayes.trainer",
    "banditcert.report.page",
]

for module in MODULES:
    importlib.import_module(module)
get_argument_parser()  # which looks through every installed package for plugins, once in a process
# A process parses each file only once, however many digests it is part of.
files = (path.relative_to(provenance.PACKAGE.parent) for path in provenance.PACKAGE.rglob("*.py"))
provenance.code_digest(__file__, *(".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files))
gc.freeze()
