from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.online.config import Contextual
from banditcert.experiments.online.contextual import compare
from banditcert.experiments.tables import save_table

with job(snakemake) as record:
    params, data = snakemake.params, load_features(snakemake.input.features, snakemake.input.labels)
    save_table(compare(data, params.title, Contextual(**params.settings), params.explorers), snakemake.output, record)
