import numpy as np

from banditcert.core.devices import resolve_device
from banditcert.experiments.data.resnet import embed
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays, save_arrays

with job(snakemake) as record:
    source = snakemake.params.source
    images = np.concatenate(load_arrays(snakemake.input.data, "x_train", "x_test"))
    shard = np.array_split(images, source["shards"])[int(snakemake.wildcards.shard)]
    (names,) = load_arrays(snakemake.input.weights, "names")
    weights = dict(zip(names.tolist(), load_arrays(snakemake.input.weights, *names), strict=True))
    features = embed(shard, weights, resolve_device(snakemake.params.device), source["precision"], source["image_size"])
    save_arrays(snakemake.output.shard, record, features=features)
