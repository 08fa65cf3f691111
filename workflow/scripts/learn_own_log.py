import os
from pathlib import Path

from banditcert.experiments.job import job
from banditcert.experiments.own_logs import learn_and_save
from banditcert.experiments.storage import save_results

os.environ["LOKY_MAX_CPU_COUNT"] = str(snakemake.threads)
with job(snakemake) as record:
    params, folder = snakemake.params, Path(snakemake.output.row).with_suffix("")
    row = learn_and_save(params.source, params.method, folder, delta=params.delta, seed=params.seed, **params.arguments)
    save_results(snakemake.output.row, record, [row])
