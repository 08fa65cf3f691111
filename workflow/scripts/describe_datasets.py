import pandas as pd

from banditcert.experiments.data.features import load_features
from banditcert.experiments.job import job
from banditcert.experiments.tables import save_table

with job(snakemake) as record:
    datasets = map(load_features, snakemake.input.features, snakemake.input.labels)
    rows = [
        (title, len(data.y_train), len(data.y_test), data.actions, data.x_train.shape[1])
        for title, data in zip(snakemake.params.titles, datasets, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["dataset", "training rows", "test rows", "actions", "features"])
    save_table(table, snakemake.output, record)
