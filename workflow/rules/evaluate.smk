rule evaluate_arm:
    input:
        **rules.train_arm.input,
        fits=rules.train_arm.output.fits,
    output:
        results=f"{RESULTS}/evaluations/{{dataset}}/seed{{seed}}/{{arm}}.json",
    log:
        f"{JOB_LOGS}/evaluate_arm/{{dataset}}/seed{{seed}}/{{arm}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(600, 1),
        runtime=arm_minutes,
    params:
        code=arm_digest("evaluate_arm"),
        arm=arm_settings,
        etas=settings.etas,
        seed=seed_for("training"),
    script:
        "../scripts/evaluate_arm.py"


rule collect_table:
    input:
        lambda wildcards: [
            rules.evaluate_arm.output.results.format(arm=run.arm.name, **run.labels)
            for run in plan.tables[wildcards.table]
        ],
    output:
        csv=f"{RESULTS}/tables/{{table}}.csv",
        record=f"{RESULTS}/tables/{{table}}.json",
    log:
        f"{JOB_LOGS}/collect_table/{{table}}.log",
    wildcard_constraints:
        table="|".join(plan.tables),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("collect_table"),
        labels=lambda wildcards: [run.labels for run in plan.tables[wildcards.table]],
    script:
        "../scripts/collect_table.py"
