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
        runtime=minutes(20, 0.1),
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
        **table_files("leaderboard", typeset=True),
        **{f"runs_{kind}": file for kind, file in table_files("leaderboard-runs").items()},
    log:
        f"{JOB_LOGS}/tabulate_leaderboard.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("tabulate_leaderboard"),
        labels=verbatim([run | {"options": settings.method(run["method"]).options} for run in board.runs]),
        titles=verbatim(TITLES),
        not_run=board.not_run,
        delta=settings.delta,
        protocol=board.protocol,
    script:
        "../scripts/tabulate_leaderboard.py"
