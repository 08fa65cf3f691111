import pkgutil

from banditcert.experiments.figures.style import save_figure, use_style
from banditcert.experiments.job import job
from banditcert.experiments.tables import load_table

with job(snakemake) as record:
    use_style()
    draw = pkgutil.resolve_name(snakemake.params.function)
    figure, data = draw(*map(load_table, snakemake.input.tables), **snakemake.params.arguments)
    save_figure(figure, data, snakemake.output, record)
