from banditcert.experiments.data.resnet import fetch_weights
from banditcert.experiments.job import job
from banditcert.experiments.storage import save_arrays

with job(snakemake) as record:
    weights = fetch_weights(snakemake.params.source["weights"])
    save_arrays(snakemake.output.weights, record, names=list(weights), **weights)
