from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.learner_runs import run_learner
from banditcert.experiments.storage import load_arrays, save_results

with job(snakemake) as record:
    params = snakemake.params
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    logs = zip(params.etas, snakemake.input.logs, strict=True)
    results = [run_learner(data, logger, eta, log, seed=params.seed, **params.arguments) for eta, log in logs]
    save_results(snakemake.output.results, record, results)
