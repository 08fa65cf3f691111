from banditcert.experiments.job import job
from banditcert.experiments.online.config import OnlineConfig
from banditcert.experiments.online.studies import run_study
from banditcert.experiments.tables import save_table

with job(snakemake) as record:
    config = OnlineConfig(**snakemake.params.settings)
    for study in snakemake.params.studies:
        outputs = {kind: snakemake.output[f"{study}_{kind}"] for kind in ("csv", "record")}
        save_table(run_study(study, config), outputs, record)
