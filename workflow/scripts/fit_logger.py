from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.logger import fit_logger
from banditcert.experiments.storage import save_arrays

with job(snakemake) as record:
    data = load_features(snakemake.input.features, snakemake.input.labels)
    mean, unseen = fit_logger(data, snakemake.params.seed, **snakemake.params.source["logger"])
    save_arrays(snakemake.output.logger, record, mean=mean, unseen=unseen)
