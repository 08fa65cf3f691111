# name: (its function in banditcert.experiments.figures, the tables that it reads, its other arguments)
FIGURES = {
    "figure1": ("estimators:figure1", ["clipping"], {}),
    "figure2": ("comparison:comparison", ["figure2"], {"titles": TITLES}),
    "figure3": ("sweep:sweep", ["first-sweep"], {"titles": TITLES}),
    # The paper's appendix repeats Figure 2 at a larger size.
    "figure4": ("comparison:comparison", ["figure2"], {"titles": TITLES, "scale": 1.4, "most_columns": 2}),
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
SWEEPS = {
    table: ("options:swept", [table], {"option": option, "titles": TITLES}) for table, option in plan.sweeps.items()
}
# These are no part of `all`.
STUDIES = {
    "leaderboard": ("leaderboard:leaderboard", ["leaderboard-runs"], {"titles": TITLES, "not_run": board.not_run}),
    "selection": ("selection:selection", ["selection-runs"], {"titles": TITLES, "delta": settings.delta}),
    "deployments": ("deployments:deployments", ["deployments-runs"], {"titles": TITLES}),
}


for figure, (function, tables, arguments) in (FIGURES | SWEEPS | STUDIES).items():

    rule:
        name:
            f"draw_{figure}"
        input:
            tables=table_inputs(tables),
            references=list(arguments.get("references", {}).values()),
        output:
            **figure_files(figure, caption="sweep" if figure in SWEEPS else None),
        log:
            f"{JOB_LOGS}/draw_{figure}.log",
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=memory(600),
        params:
            **calls("draw_figure", f"figures.{function}"),
            arguments=verbatim(arguments),
        script:
            "../scripts/draw_figure.py"
