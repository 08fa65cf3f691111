from importlib.util import find_spec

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
            "banditcert.experiments.coverage.procedures",
            *(module for name in LEARNERS for module in modules_of(name)),
        ),
        function="banditcert.experiments.coverage.procedures:trials",
        arguments=lambda wildcards: {
            "scenario": wildcards.scenario,
            "delta": settings.delta,
            **settings.coverage.model_dump(include={"logs", "rows"}),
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
        code=digest("derive_table", "banditcert.experiments.coverage.procedures"),
        function="banditcert.experiments.coverage.procedures:summary",
        arguments={"delta": settings.delta},
    script:
        "../scripts/derive_table.py"


rule try_bets:
    output:
        **table_files("bets-{part}"),
    log:
        f"{JOB_LOGS}/try_bets/{{part}}.log",
    wildcard_constraints:
        part=r"\d+",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(600),
        runtime=minutes(5 + settings.coverage.repeats / 100),
    params:
        code=digest("derive_table", "banditcert.experiments.coverage.bets"),
        function="banditcert.experiments.coverage.bets:part_of_study",
        arguments=lambda wildcards: {
            "part": int(wildcards.part),
            "parts": BET_PARTS,
            "repeats": settings.coverage.repeats,
            "delta": settings.delta,
        },
        has_vw_estimators=find_spec("estimators") is not None,
    script:
        "../scripts/derive_table.py"


rule summarise_bets:
    input:
        tables=table_inputs(f"bets-{part}" for part in range(BET_PARTS)),
    output:
        **table_files("bets", typeset=True),
    log:
        f"{JOB_LOGS}/summarise_bets.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("derive_table", "banditcert.experiments.coverage.bets"),
        function="banditcert.experiments.coverage.bets:joined",
        arguments={},
    script:
        "../scripts/derive_table.py"


rule try_mistakes:
    output:
        **table_files("mistakes", typeset=True),
    log:
        f"{JOB_LOGS}/try_mistakes.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=minutes(5 + settings.coverage.logs / 5),
    params:
        code=digest("derive_table", "banditcert.experiments.coverage.mistakes", *modules_of("auto")),
        function="banditcert.experiments.coverage.mistakes:study",
        arguments={"logs": settings.coverage.logs, "delta": settings.delta},
    script:
        "../scripts/derive_table.py"
