import importlib

from banditcert.experiments.job import job
from banditcert.experiments.tables import collect, save_table

with job(snakemake) as record:
    params, output = snakemake.params, snakemake.output
    study = importlib.import_module(params.module)
    runs = collect(snakemake.input, params.labels)
    record["caption"] = study.caption(runs, **params.caption)
    save_table(runs, {"csv": output.runs_csv, "record": output.runs_record}, record)
    save_table(study.summary(runs, **params.summary), output, record)
