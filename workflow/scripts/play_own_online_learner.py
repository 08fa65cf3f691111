from banditcert.experiments.job import job
from banditcert.experiments.online.config import OnlineConfig
from banditcert.experiments.online.own_learners import own_regret
from banditcert.experiments.tables import save_table

with job(snakemake) as record:
    save_table(
        own_regret(snakemake.params.learner, OnlineConfig(**snakemake.params.settings)), snakemake.output, record
    )
