import numpy as np

from banditcert.experiments.data.dataset import PARTS
from banditcert.experiments.data.encoded_table import encode_table
from banditcert.experiments.data.features import save_features
from banditcert.experiments.job import job, warn
from banditcert.experiments.sizing import logger_rows
from banditcert.experiments.storage import load_arrays

with job(snakemake) as record:
    params = snakemake.params
    train_rows, y_train, test_rows, y_test = load_arrays(snakemake.input.data, *PARTS)
    # The same draw as that of the job that fits the logger.
    seen, _ = logger_rows(y_train, params.fraction, np.random.default_rng(params.seed))
    features, notes = encode_table(**params.source, fitting=train_rows[seen, 0], rows=np.append(train_rows, test_rows))
    for note in notes:
        warn(snakemake, f"{snakemake.wildcards.dataset}: {note}")
    save_features(snakemake.output.features, snakemake.output.labels, record, features, y_train, y_test)
