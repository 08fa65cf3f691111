import numpy as np

from banditcert.core.devices import resolve_device
from banditcert.experiments.data.resnet import embed
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays, save_arrays

with job(snakemake) as record:
    images = np.concatenate(load_arrays(snakemake.input.data, "x_train", "x_test"))
    shard = np.array_split(images, snakemake.params.source["shards"])[int(snakemake.wildcards.shard)]
    (names,) = load_arrays(snakemake.input.weights, "names")
    weights = dict(zip(names.tolist(), load_arrays(snakemake.input.weights, *names), strict=True))
    features = embed(shard, weights, resolve_device(snakemake.params.device), snakemake.params.source["precision"])
    save_arrays(snakemake.output.shard, record, features=features)
