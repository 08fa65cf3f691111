JUDGES = settings.selection.judges()
JUDGINGS = study_runs(
    settings.selection, rows=settings.selection.rows, confused=settings.selection.confused, judge=JUDGES
)
JUDGING = "{dataset}/seed{seed}/eta{eta}/confused{confused}/rows{rows}/{judge}"


rule fit_candidates:
    input:
        unpack(dataset_features),
    output:
        guesses=f"{RESULTS}/selection/{{dataset}}/seed{{seed}}/candidates.npz",
    log:
        f"{JOB_LOGS}/fit_candidates/{{dataset}}/seed{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/fit_candidates/{{dataset}}/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000, 2),
        runtime=minutes(5, 0.02),
    params:
        code=digest("fit_candidates"),
        source=source_settings("logger"),
        shares=settings.selection.shares,
        seed=seed_for("candidates"),
    script:
        "../scripts/fit_candidates.py"


rule judge_candidates:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        guesses=rules.fit_candidates.output.guesses,
    output:
        results=f"{RESULTS}/selection/{JUDGING}.json",
    log:
        f"{JOB_LOGS}/judge_candidates/{JUDGING}.log",
    benchmark:
        f"{BENCHMARKS}/judge_candidates/{JUDGING}.tsv"
    wildcard_constraints:
        judge=any_of(JUDGES),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000, 2),
        runtime=minutes(10 + settings.selection.logs * max(settings.selection.rows) / 10_000),
    params:
        code=lambda wildcards: digest("judge_candidates", *JUDGES[wildcards.judge]["modules"]),
        function=lambda wildcards: JUDGES[wildcards.judge]["modules"][0] + ":judge",
        arguments=lambda wildcards: JUDGES[wildcards.judge]["arguments"],
        logs=settings.selection.logs,
        delta=settings.delta,
        seed=seed_for("selection"),
    script:
        "../scripts/judge_candidates.py"


rule tabulate_selection:
    input:
        [rules.judge_candidates.output.results.format(**run) for run in JUDGINGS],
    output:
        **study_files("selection"),
    log:
        f"{JOB_LOGS}/tabulate_selection.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400, 10),
    params:
        **tabulates("selection"),
        labels=verbatim([run | {"options": JUDGES[run["judge"]]["arguments"].get("options", {})} for run in JUDGINGS]),
        summary=verbatim({"titles": TITLES}),
        caption={"shares": settings.selection.shares, "delta": settings.delta},
    script:
        "../scripts/tabulate_runs.py"
