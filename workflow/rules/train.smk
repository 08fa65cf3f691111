rule train_arm:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        logs=rules.log_feedback.output.logs,
    output:
        fits=f"{RESULTS}/fits/{{dataset}}/seed{{seed}}/{{arm}}.npz",
    log:
        f"{JOB_LOGS}/train_arm/{{dataset}}/seed{{seed}}/{{arm}}.log",
    benchmark:
        f"{BENCHMARKS}/train_arm/{{dataset}}/seed{{seed}}/{{arm}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500 + CUDA_MB, 2),
        runtime=arm_minutes,
        gpu=gpus,
    params:
        code=arm_digest("train_arm"),
        arm=arm_settings,
        source=source_settings("optimiser"),
        etas=settings.etas,
        # Every arm sees the same batches, which takes that noise out of their differences.
        seed=seed_for("training"),
        device=settings.device,
    script:
        "../scripts/train_arm.py"
