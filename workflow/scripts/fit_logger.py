from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job, warn
from banditcert.experiments.logger import chance_warning, fit_logger
from banditcert.experiments.storage import save_arrays

with job(snakemake) as record:
    data = load_features(snakemake.input.features, snakemake.input.labels)
    mean, unseen = fit_logger(data, snakemake.params.seed, **snakemake.params.source["logger"])
    if warning := chance_warning(data, mean, unseen):
        warn(snakemake, f"{snakemake.wildcards.dataset}: {warning}")
    save_arrays(snakemake.output.logger, record, mean=mean, unseen=unseen)
