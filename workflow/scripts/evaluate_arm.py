from banditcert.experiments.data.features import load_features
from banditcert.experiments.evaluation import evaluate_fits
from banditcert.experiments.fits import load_fits
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays, save_results
from banditcert.experiments.training_job import TrainingJob

with job(snakemake) as record:
    params = snakemake.params
    training = TrainingJob(**params.arm)
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    fits = load_fits(snakemake.input.fits, training.family)
    results = list(evaluate_fits(training, fits, data, logger, params.etas, snakemake.input.logs, params.device))
    save_results(snakemake.output.results, record, results)
