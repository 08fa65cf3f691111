# name: (its function in banditcert.experiments, the tables that it reads, its other arguments)
SIMULATIONS = {
    "clipping": ("illustrations:clipping", [], {"seeds": settings.seeds}),
    "bias-variance": ("illustrations:bias_and_variance", [], {"seeds": settings.seeds}),
}
AUDIT = {
    "claims": ("audit:claims", ["paper-comparison", "sweep", "principles", "corrections"], {"titles": TITLES}),
    "ablation": ("audit:ablation", ["ablation-runs"], {"titles": TITLES}),
    "penalties": (
        "audit:penalties",
        [f"penalties/{dataset}/seed{settings.seeds[0]}" for dataset in settings.datasets_for(settings.principles)],
        {"titles": TITLES},
    ),
}
if REFERENCES:
    AUDIT["reference"] = (
        "audit:reference_distance",
        ["paper-comparison"],
        {"references": REFERENCES, "titles": TITLES},
    )


rule collect_table:
    input:
        lambda wildcards: [
            rules.evaluate_arm.output.results.format(arm=run.name, **run.labels)
            for run in plan.tables[wildcards.table]
        ],
    output:
        **table_files("{table}"),
    log:
        f"{JOB_LOGS}/collect_table/{{table}}.log",
    wildcard_constraints:
        table="|".join(plan.tables),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("collect_table"),
        labels=lambda wildcards: [run.labels for run in plan.tables[wildcards.table]],
    script:
        "../scripts/collect_table.py"


rule describe_datasets:
    input:
        features=[feature_files(dataset, settings.seeds[0])["features"] for dataset in settings.datasets],
        labels=[feature_files(dataset, settings.seeds[0])["labels"] for dataset in settings.datasets],
    output:
        **table_files("table1", typeset=True),
    log:
        f"{JOB_LOGS}/describe_datasets.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("describe_datasets"),
        titles=verbatim(list(TITLES.values())),
    script:
        "../scripts/describe_datasets.py"


for table, (function, tables, arguments) in (SIMULATIONS | AUDIT | COVERAGE).items():

    rule:
        name:
            f"derive_{table.replace('-', '_')}"
        input:
            tables=table_inputs(tables),
            references=list(arguments.get("references", {}).values()),
        output:
            **table_files(table, typeset=table not in SIMULATIONS),
        log:
            f"{JOB_LOGS}/derive_{table}.log",
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            mem_mb=memory(400),
        params:
            **calls("derive_table", function),
            arguments=verbatim(arguments),
        script:
            "../scripts/derive_table.py"
