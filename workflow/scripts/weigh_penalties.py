import pandas as pd

from banditcert.experiments.audit import best_weight
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.penalties import PenaltyStudy
from banditcert.experiments.storage import load_arrays
from banditcert.experiments.tables import load_table, save_table
from banditcert.learning.pac_bayes.trainer import Optimiser

with job(snakemake) as record:
    params, dataset = snakemake.params, snakemake.wildcards.dataset
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    principles = load_table(snakemake.input.principles)
    best, rows = best_weight(principles[principles.dataset == dataset], "smoothing-principle"), []
    for eta, path in zip(params.etas, snakemake.input.logs, strict=True):
        log = load_log(path, with_distribution=True)
        optimiser = Optimiser.suited_to(len(log), **params.source["optimiser"])
        study = PenaltyStudy(data, log, eta * logger, optimiser, params.seed, params.device)
        rows += [{"dataset": dataset, "eta": eta} | row for row in study.rows(best, params.bounds)]
    save_table(pd.DataFrame(rows), snakemake.output, record)
