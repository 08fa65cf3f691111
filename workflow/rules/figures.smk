# name: (the function in banditcert.experiments.figures that draws it, the tables that it reads)
FIGURES = {
    "figure2": ("comparison:figure2", ["figure2"]),
    "figure4": ("comparison:figure4", ["figure2"]),
}


for figure, (function, tables) in FIGURES.items():

    rule:
        name:
            f"draw_{figure}"
        input:
            [f"{RESULTS}/tables/{table}.csv" for table in tables],
        output:
            **figure_files(figure),
        log:
            f"{JOB_LOGS}/draw_{figure}.log",
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=memory(600),
        params:
            code=digest("draw_figure", f"banditcert.experiments.figures.{function.partition(':')[0]}"),
            draw=f"banditcert.experiments.figures.{function}",
            titles=TITLES if tables else {},
        script:
            "../scripts/draw_figure.py"
