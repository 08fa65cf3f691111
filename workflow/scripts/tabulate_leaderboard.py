from banditcert.experiments.job import job
from banditcert.experiments.leaderboard.table import caption, summary
from banditcert.experiments.tables import collect, save_table

with job(snakemake) as record:
    params, output = snakemake.params, snakemake.output
    runs = collect(snakemake.input, params.labels)
    record["caption"] = caption(runs, params.not_run, params.delta, params.protocol)
    save_table(runs, {"csv": output.runs_csv, "record": output.runs_record}, record)
    save_table(summary(runs, params.titles, params.not_run), output, record)
