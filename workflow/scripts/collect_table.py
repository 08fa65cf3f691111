from banditcert.experiments.job import job
from banditcert.experiments.tables import collect, save_table

FIRST = ["dataset", "protocol", "seed", "eta", "method", "policy", "logging_reward", "reward", "certified_reward"]

with job(snakemake) as record:
    table = collect(snakemake.input, snakemake.params.labels)
    save_table(table[[*FIRST, *table.columns.drop(FIRST)]], snakemake.output, record)
