import numpy as np

from banditcert.experiments.data.features import save_features
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays

with job(snakemake) as record:
    data, shards = snakemake.input.data, snakemake.input.shards
    parts = [load_arrays(shard, "features")[0] for shard in shards] or load_arrays(data, "x_train", "x_test")
    labels = load_arrays(data, "y_train", "y_test")
    save_features(snakemake.output.features, snakemake.output.labels, record, np.concatenate(parts), *labels)
