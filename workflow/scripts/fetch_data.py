from pathlib import Path

from banditcert.experiments.data.local import local_dataset
from banditcert.experiments.data.official import official_dataset
from banditcert.experiments.job import job
from banditcert.experiments.storage import save_arrays

with job(snakemake) as record:
    name, source = snakemake.wildcards.dataset, snakemake.params.source
    if source["path"]:
        dataset = local_dataset(
            Path(source["path"]), source["label_column"], source["test_fraction"], snakemake.params.encoded
        )
    else:
        dataset = official_dataset(name, Path(snakemake.params.downloads))
    save_arrays(snakemake.output.data, record, **vars(dataset.checked(source["path"] or name)))
