import pandas as pd

from banditcert.experiments.figures.style import save_figure, use_style
from banditcert.experiments.job import job
from banditcert.experiments.online.figures import FIGURES
from banditcert.experiments.tables import load_table

with job(snakemake) as record:
    use_style()
    for study, paths in snakemake.input.items():
        table = pd.concat(map(load_table, paths), ignore_index=True)
        outputs = {kind: snakemake.output[f"{study}_{kind}"] for kind in ("pdf", "png", "csv", "record")}
        save_figure(FIGURES[study](table), table, outputs, record)
