import numpy as np

from banditcert.core.seeds import derive_seed
from banditcert.experiments.bandit_logs import save_log
from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.simulation import simulate_log
from banditcert.experiments.storage import load_arrays
from banditcert.policies.linear import LinearPolicy

with job(snakemake) as record:
    data = load_features(snakemake.input.features, snakemake.input.labels)
    logger, rows = load_arrays(snakemake.input.logger, "mean", "unseen")
    if rounds := snakemake.params.source["rounds"]:
        rows = np.random.default_rng(snakemake.params.seed).choice(rows, rounds)
    for eta, path in zip(snakemake.params.etas, snakemake.output.logs, strict=True):
        distribution = LinearPolicy("softmax", eta * logger).probabilities(data.x_train)[rows]
        rng = np.random.default_rng(derive_seed(snakemake.params.seed, eta))
        save_log(path, record | {"eta": eta}, simulate_log(rows, distribution, data.y_train[rows], rng))
