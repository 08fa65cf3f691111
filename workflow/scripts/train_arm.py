from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.features import load_features
from banditcert.experiments.fits import save_fits
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays
from banditcert.experiments.training import JobTrainer
from banditcert.experiments.training_job import TrainingJob
from banditcert.learning.pac_bayes.trainer import Optimiser

with job(snakemake) as record:
    params = snakemake.params
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    rounds = len(load_log(snakemake.input.logs[0], with_distribution=False))
    optimiser = Optimiser.suited_to(rounds, **params.source["optimiser"] | params.arm["optimiser"])
    trainer = JobTrainer(TrainingJob(**params.arm), data.x_train, optimiser, params.seed, params.device)
    save_fits(snakemake.output.fits, record, trainer.run(snakemake.input.logs, [eta * logger for eta in params.etas]))
