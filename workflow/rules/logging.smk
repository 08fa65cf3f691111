rule fit_logger:
    input:
        unpack(dataset_features),
    output:
        logger=f"{RESULTS}/loggers/{{dataset}}/seed{{seed}}.npz",
    log:
        f"{JOB_LOGS}/fit_logger/{{dataset}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000, 1),
        runtime=minutes(5, 0.01),
    params:
        code=digest("fit_logger"),
        source=source_settings("logger"),
        seed=seed_for("logger"),
    script:
        "../scripts/fit_logger.py"


rule log_feedback:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
    output:
        logs=[f"{RESULTS}/logs/{{dataset}}/seed{{seed}}/eta{eta}.parquet" for eta in settings.etas],
    log:
        f"{JOB_LOGS}/log_feedback/{{dataset}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000, 2),
        runtime=minutes(5, 0.01),
    params:
        code=digest("log_feedback"),
        source=source_settings("rounds"),
        etas=settings.etas,
        seed=seed_for("feedback"),
    script:
        "../scripts/log_feedback.py"
