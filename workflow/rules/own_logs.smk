rule learn_own_log:
    input:
        lambda wildcards: files_under(settings.logs[wildcards.own_log].path),
        lambda wildcards: files_under(settings.logs[wildcards.own_log].baseline_policy),
        lambda wildcards: files_under(settings.logs[wildcards.own_log].items),
    output:
        # The policy's folder, beside this, is no output: Snakemake would delete it before it had one to put there.
        row=f"{RESULTS}/policies/{{own_log}}/{{method}}.json",
    log:
        f"{JOB_LOGS}/learn_own_log/{{own_log}}/{{method}}.log",
    wildcard_constraints:
        method=any_of([*LEARNERS, *settings.every_own_method]),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(3000, 1),
        runtime=minutes(20, 0.05),
    params:
        code=own_log_digest,
        method=lambda wildcards: method_of(wildcards.method),
        source=lambda wildcards: settings.logs[wildcards.own_log].model_dump(mode="json", exclude={"methods"}),
        # Shared among the methods, so that the best of them can be picked by its certificate.
        delta=lambda wildcards: settings.delta / len(settings.logs[wildcards.own_log].methods),
        seed=settings.seeds[0],
    script:
        "../scripts/learn_own_log.py"


rule compare_own_logs:
    input:
        [
            rules.learn_own_log.output.row.format(own_log=name, method=file_name(method))
            for name, own in settings.logs.items()
            for method in own.methods
        ],
    output:
        **table_files("logs", typeset=True),
    log:
        f"{JOB_LOGS}/compare_own_logs.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        code=digest("compare_own_logs"),
        labels=[{"log": name} for name, own in settings.logs.items() for _ in own.methods],
    script:
        "../scripts/compare_own_logs.py"
