from banditcert.experiments.job import job
from banditcert.experiments.tables import collect, save_table

with job(snakemake) as record:
    save_table(collect(snakemake.input, snakemake.params.labels).convert_dtypes(), snakemake.output, record)
