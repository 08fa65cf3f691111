import pkgutil

from banditcert.experiments.job import job
from banditcert.experiments.tables import load_table, save_table

with job(snakemake) as record:
    derive = pkgutil.resolve_name(snakemake.params.function)
    table = derive(*map(load_table, snakemake.input.get("tables", [])), **snakemake.params.arguments)
    save_table(table, snakemake.output, record)
