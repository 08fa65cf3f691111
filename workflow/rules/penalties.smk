rule weigh_penalties:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        logs=logs_at(plan.penalty_etas),
        principles=table_files("principles")["csv"],
    output:
        **table_files("penalties/{dataset}/seed{seed}"),
    log:
        f"{JOB_LOGS}/weigh_penalties/{{dataset}}/seed{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/weigh_penalties/{{dataset}}/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500 + CUDA_MB, 2),
        runtime=minutes(10, 0.1),
        gpu=gpus,
    params:
        code=digest("weigh_penalties"),
        bounds=plan.penalty_bounds,
        source=source_settings("optimiser"),
        etas=plan.penalty_etas,
        seed=seed_for("training"),
        device=settings.device,
    script:
        "../scripts/weigh_penalties.py"
