# name: (its function in banditcert.experiments.figures, the tables that it reads, its other arguments)
FIGURES = {
    "figure1": ("estimators:figure1", ["clipping"], {}),
    "figure2": ("comparison:figure2", ["figure2"], {"titles": TITLES}),
    "figure3": ("sweep:sweep", ["first-sweep"], {"titles": TITLES}),
    "figure4": ("comparison:figure4", ["figure2"], {"titles": TITLES}),
    "figure5": ("sweep:sweep", ["sweep"], {"titles": TITLES}),
    "figure6": ("heuristics:figure6", ["principles"], {"titles": TITLES}),
    "figure7": ("heuristics:figure7", ["corrections"], {"titles": TITLES}),
    "bias_variance": ("estimators:bias_variance", ["bias-variance"], {}),
    "certificates": ("certificates:certificates", ["certificates"], {"titles": TITLES}),
}
if REFERENCES:
    FIGURES["figure2_reference"] = (
        "reference:over_published",
        ["paper-comparison"],
        {"references": REFERENCES, "titles": TITLES},
    )


for figure, (function, tables, arguments) in FIGURES.items():

    rule:
        name:
            f"draw_{figure}"
        input:
            tables=table_inputs(tables),
            references=list(arguments.get("references", {}).values()),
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
            function=f"banditcert.experiments.figures.{function}",
            arguments=verbatim(arguments),
        script:
            "../scripts/draw_figure.py"
