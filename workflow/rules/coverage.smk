SCENARIOS = [
    "uniform",
    "sharp",
    "heavy-tailed",
    "support-deficient",
    "pure-noise",
    "already-best",
    "one-right-action",
    "changing-candidates",
]
BET_PARTS = 4
LEARNER_MODULES = [module for name in LEARNERS for module in modules_of(name)]
# Tables that are derived from those of the rules below, as in tables.smk.
COVERAGE = {
    "coverage": ("coverage.procedures:summary", [f"coverage-{name}" for name in SCENARIOS], {"delta": settings.delta}),
    "bets": ("coverage.bets:joined", [f"bets-{part}" for part in range(BET_PARTS)], {}),
}


rule try_certificates:
    output:
        **table_files("coverage-{scenario}"),
    log:
        f"{JOB_LOGS}/try_certificates/{{scenario}}.log",
    benchmark:
        f"{BENCHMARKS}/try_certificates/{{scenario}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=minutes(5 + settings.coverage.logs * settings.coverage.rows / 10_000),
    params:
        **calls("derive_table", "coverage.procedures:trials", *LEARNER_MODULES),
        arguments=lambda wildcards: {
            "scenario": wildcards.scenario,
            "delta": settings.delta,
            **settings.coverage.model_dump(include={"logs", "rows"}),
        },
    script:
        "../scripts/derive_table.py"


rule try_bets:
    output:
        **table_files("bets-{part}"),
    log:
        f"{JOB_LOGS}/try_bets/{{part}}.log",
    benchmark:
        f"{BENCHMARKS}/try_bets/{{part}}.tsv"
    wildcard_constraints:
        part=r"\d+",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(600),
        runtime=minutes(5 + settings.coverage.repeats / 100),
    params:
        **calls("derive_table", "coverage.bets:part_of_study"),
        arguments=lambda wildcards: {
            "part": int(wildcards.part),
            "parts": BET_PARTS,
            "repeats": settings.coverage.repeats,
            "delta": settings.delta,
        },
        library=libraries.version("vw-estimators"),
    script:
        "../scripts/derive_table.py"


rule try_shipping:
    output:
        **table_files("shipping"),
    log:
        f"{JOB_LOGS}/try_shipping.log",
    benchmark:
        f"{BENCHMARKS}/try_shipping.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=minutes(5 + settings.coverage.logs / 5),
    params:
        **calls("derive_table", "coverage.shipping:study", *modules_of("rules")),
        arguments={"logs": settings.coverage.logs, "delta": settings.delta},
    script:
        "../scripts/derive_table.py"


rule try_mistakes:
    output:
        **table_files("mistakes", typeset=True),
    log:
        f"{JOB_LOGS}/try_mistakes.log",
    benchmark:
        f"{BENCHMARKS}/try_mistakes.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=minutes(5 + settings.coverage.logs / 5),
    params:
        **calls("derive_table", "coverage.mistakes:study", *modules_of("auto")),
        arguments={"logs": settings.coverage.logs, "delta": settings.delta},
    script:
        "../scripts/derive_table.py"
