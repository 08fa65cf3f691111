import json
from pathlib import Path

import pandas as pd

from banditcert.experiments.job import job
from banditcert.experiments.tables import save_table

with job(snakemake) as record:
    rows = [json.loads(Path(path).read_bytes())["row"] for path in snakemake.input]
    save_table(pd.DataFrame(rows).convert_dtypes(), snakemake.output, record)
