from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.selection.candidates import classify
from banditcert.experiments.storage import save_arrays

with job(snakemake) as record:
    params = snakemake.params
    data = load_features(snakemake.input.features, snakemake.input.labels)
    guesses = classify(data, params.shares, params.seed, **params.source["logger"])
    save_arrays(snakemake.output.guesses, record, guesses=guesses)
