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
    benchmark:
        f"{BENCHMARKS}/learn_own_log/{{own_log}}/{{method}}.tsv"
    wildcard_constraints:
        method=any_of(method.key for own in settings.logs.values() for method in own.methods),
    conda:
        ENVIRONMENT
    # Only a large log is worked on by several cores.
    threads: lambda wildcards, input: min(1 + int(input.size_mb // 500), 8)
    resources:
        mem_mb=memory(3000 + CUDA_MB, 1),
        runtime=minutes(20, 0.05),
        gpu=gpus,
    params:
        code=lambda wildcards: digest("learn_own_log", *modules_of(own_log_method(wildcards).name)),
        method=lambda wildcards: own_log_method(wildcards).name,
        arguments=own_log_arguments,
        source=lambda wildcards: settings.logs[wildcards.own_log].model_dump(mode="json", exclude={"methods"}),
        # Shared among the methods, so that the best of them can be picked by its certificate.
        delta=lambda wildcards: settings.delta / len(settings.logs[wildcards.own_log].methods),
        seed=settings.seeds[0],
    script:
        "../scripts/learn_own_log.py"


rule compare_own_logs:
    input:
        [
            rules.learn_own_log.output.row.format(own_log=name, method=method.slug)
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
        labels=verbatim(
            [{"log": name, "options": method.options} for name, own in settings.logs.items() for method in own.methods]
        ),
    script:
        "../scripts/compare_own_logs.py"
