import pkgutil
from functools import partial

from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.leaderboard.runs import run_entry
from banditcert.experiments.storage import load_arrays, save_results

with job(snakemake) as record:
    params = snakemake.params
    entry = partial(pkgutil.resolve_name(params.function), **params.options)
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    results = [
        {"eta": eta} | run_entry(entry, data, eta * logger, log, params.delta, params.seed)
        for eta, log in zip(params.etas, snakemake.input.logs, strict=True)
    ]
    save_results(snakemake.output.results, record, results)
