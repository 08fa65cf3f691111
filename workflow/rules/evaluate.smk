rule evaluate_arm:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        logs=rules.log_feedback.output.logs,
        fits=rules.train_arm.output.fits,
    output:
        results=f"{RESULTS}/evaluations/{{dataset}}/seed{{seed}}/{{arm}}.json",
    log:
        f"{JOB_LOGS}/evaluate_arm/{{dataset}}/seed{{seed}}/{{arm}}.log",
    benchmark:
        f"{BENCHMARKS}/evaluate_arm/{{dataset}}/seed{{seed}}/{{arm}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(600 + CUDA_MB, 1),
        runtime=arm_minutes,
        gpu=gpus,
    params:
        code=arm_digest("evaluate_arm"),
        arm=arm_settings,
        etas=settings.etas,
        device=settings.device,
    script:
        "../scripts/evaluate_arm.py"


rule run_learner:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
        logs=rules.log_feedback.output.logs,
    output:
        results=f"{RESULTS}/evaluations/{{dataset}}/seed{{seed}}/{{learner}}.json",
    log:
        f"{JOB_LOGS}/run_learner/{{dataset}}/seed{{seed}}/{{learner}}.log",
    benchmark:
        f"{BENCHMARKS}/run_learner/{{dataset}}/seed{{seed}}/{{learner}}.tsv"
    wildcard_constraints:
        learner=any_of(plan.learners),
    priority: 1  # These are the longest jobs: started late, one would run on alone while the other cores idle.
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500 + CUDA_MB, 3),
        runtime=minutes(20, 0.1),
        gpu=gpus,
    params:
        code=learner_digest,
        arguments=lambda wildcards: plan.learners[wildcards.learner].arguments,
        etas=settings.etas,
        seed=seed_for("auto"),
    script:
        "../scripts/run_learner.py"
