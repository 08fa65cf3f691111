SCENARIOS = ["uniform", "sharp", "heavy-tailed", "support-deficient", "pure-noise", "already-best"]


rule try_certificates:
    output:
        **table_files("coverage-{scenario}"),
    log:
        f"{JOB_LOGS}/try_certificates/{{scenario}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=minutes(5 + settings.coverage.logs * settings.coverage.rows / 10_000),
    params:
        code=digest(
            "derive_table",
            "banditcert.experiments.coverage",
            *(module for name in LEARNERS for module in modules_of(name)),
        ),
        function="banditcert.experiments.coverage:trials",
        arguments=lambda wildcards: {
            "scenario": wildcards.scenario,
            "delta": settings.delta,
            **settings.coverage.model_dump(),
        },
    script:
        "../scripts/derive_table.py"


rule summarise_coverage:
    input:
        tables=table_inputs(f"coverage-{scenario}" for scenario in SCENARIOS),
    output:
        **table_files("coverage", typeset=True),
    log:
        f"{JOB_LOGS}/summarise_coverage.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("derive_table", "banditcert.experiments.coverage"),
        function="banditcert.experiments.coverage:summary",
        arguments={"delta": settings.delta},
    script:
        "../scripts/derive_table.py"
