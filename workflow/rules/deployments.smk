CONTESTANTS = settings.deployments.contestants()
DEPLOYMENTS = study_runs(settings.deployments, contestant=CONTESTANTS, rounds=sorted(settings.deployments.rounds))
DEPLOYMENT = "{dataset}/seed{seed}/eta{eta}/rounds{rounds}/{contestant}"


rule run_deployments:
    input:
        unpack(dataset_features),
        logger=rules.fit_logger.output.logger,
    output:
        results=f"{RESULTS}/deployments/{DEPLOYMENT}.json",
    log:
        f"{JOB_LOGS}/run_deployments/{DEPLOYMENT}.log",
    benchmark:
        f"{BENCHMARKS}/run_deployments/{DEPLOYMENT}.tsv"
    wildcard_constraints:
        contestant=any_of(CONTESTANTS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500, 5),
        runtime=minutes(10 + 5 * max(settings.deployments.rounds), 0.05),
    params:
        code=lambda wildcards: digest("run_deployments", *modules_of(CONTESTANTS[wildcards.contestant].method.name)),
        arguments=lambda wildcards: CONTESTANTS[wildcards.contestant].arguments(settings.deployments.floor),
        budget=settings.deployments.rows,
        delta=settings.delta,
        # The same for every method and number of rounds, so that they all meet the same contexts.
        seed=seed_for("deployments"),
    script:
        "../scripts/run_deployments.py"


rule tabulate_deployments:
    input:
        [rules.run_deployments.output.results.format(**run) for run in DEPLOYMENTS],
    output:
        **study_files("deployments"),
    log:
        f"{JOB_LOGS}/tabulate_deployments.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(400),
    params:
        **tabulates("deployments"),
        labels=verbatim([run | CONTESTANTS[run["contestant"]].labels() for run in DEPLOYMENTS]),
        summary=verbatim({"titles": TITLES}),
        caption={"delta": settings.delta, "floor": settings.deployments.floor},
    script:
        "../scripts/tabulate_runs.py"
