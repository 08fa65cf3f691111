import pkgutil
from functools import partial

from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.selection.trials import Population, run_trials
from banditcert.experiments.storage import load_arrays, save_results
from banditcert.policies.linear import LinearPolicy

with job(snakemake) as record:
    params, wildcards = snakemake.params, snakemake.wildcards
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (weights,) = load_arrays(snakemake.input.logger, "mean")
    (guesses,) = load_arrays(snakemake.input.guesses, "guesses")
    logger = LinearPolicy("softmax", float(wildcards.eta) * weights).probabilities(data.x_test)
    population = Population.of(data.x_test, data.y_test, logger, guesses, float(wildcards.confused))
    judge = partial(pkgutil.resolve_name(params.function), **params.arguments)
    results = run_trials(judge, population, int(wildcards.rows), params.logs, params.delta, params.seed)
    save_results(snakemake.output.results, record, list(results))
