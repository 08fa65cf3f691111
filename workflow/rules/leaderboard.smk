rule run_entry:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        logs=logs_at(board.etas),
    output:
        results=f"{RESULTS}/leaderboard/{{dataset}}/seed{{seed}}/{{entry}}.json",
    log:
        f"{JOB_LOGS}/run_entry/{{dataset}}/seed{{seed}}/{{entry}}.log",
    benchmark:
        f"{BENCHMARKS}/run_entry/{{dataset}}/seed{{seed}}/{{entry}}.tsv"
    wildcard_constraints:
        entry=any_of(settings.leaderboard.methods),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500, 10),
        runtime=minutes(30, 0.5),
    params:
        code=entry_digest,
        function=lambda wildcards: entry_of(wildcards).function,
        options=lambda wildcards: entry_of(wildcards).options,
        library=entry_library,
        etas=board.etas,
        delta=settings.delta,
        # The same for every entry, so that they split a log alike.
        seed=seed_for("auto"),
    script:
        "../scripts/run_entry.py"


rule tabulate_leaderboard:
    input:
        entry_results,
    output:
        **study_files("leaderboard"),
    log:
        f"{JOB_LOGS}/tabulate_leaderboard.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        **tabulates("leaderboard"),
        labels=verbatim([run | {"options": settings.method(run["method"]).options} for run in board.runs]),
        summary=verbatim({"titles": TITLES, "not_run": board.not_run}),
        caption={"not_run": board.not_run, "delta": settings.delta, "protocol": board.protocol},
    script:
        "../scripts/tabulate_runs.py"
