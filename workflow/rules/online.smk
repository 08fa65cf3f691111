from banditcert.experiments.online.config import VW_EXPLORERS

# One job plays every game and one draws every figure: in a short run, starting a job costs more than a study does.
ONLINE_STUDIES = ["regret", "growth", "proxies", "rank", "exploration", "routing", "quadratic"]
VW_VERSION = libraries.version("vowpalwabbit")


rule play_online:
    output:
        **{f"{study}_csv": f"{RESULTS}/tables/online_{study}.csv" for study in ONLINE_STUDIES},
        **{f"{study}_record": f"{RESULTS}/tables/online_{study}.json" for study in ONLINE_STUDIES},
    log:
        f"{JOB_LOGS}/play_online.log",
    benchmark:
        f"{BENCHMARKS}/play_online.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
        runtime=minutes(30),
    params:
        code=digest("play_online"),
        studies=ONLINE_STUDIES,
        settings=settings.online.model_dump(exclude={"contextual", "learners"}),
    script:
        "../scripts/play_online.py"


rule play_own_online_learner:
    output:
        csv=f"{RESULTS}/tables/online_regret/{{learner}}.csv",
        record=f"{RESULTS}/tables/online_regret/{{learner}}.json",
    log:
        f"{JOB_LOGS}/play_own_online_learner/{{learner}}.log",
    benchmark:
        f"{BENCHMARKS}/play_own_online_learner/{{learner}}.tsv"
    wildcard_constraints:
        learner=any_of(settings.online.learners),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
        runtime=minutes(30),
    params:
        code=online_learner_digest,
        learner=lambda wildcards: method_of(wildcards.learner),
        settings=settings.online.model_dump(include={"actions", "switching", "adversaries"}),
    script:
        "../scripts/play_own_online_learner.py"


rule play_online_contextual:
    input:
        unpack(dataset_features),
    output:
        csv=f"{RESULTS}/tables/online_contextual/{{dataset}}.csv",
        record=f"{RESULTS}/tables/online_contextual/{{dataset}}.json",
    log:
        f"{JOB_LOGS}/play_online_contextual/{{dataset}}.log",
    benchmark:
        f"{BENCHMARKS}/play_online_contextual/{{dataset}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500, 10),
        runtime=minutes(30, 0.5),
    params:
        code=digest("play_online_contextual", "banditcert.experiments.online.vowpal_wabbit"),
        title=lambda wildcards: TITLES[wildcards.dataset],
        settings=settings.online.contextual.model_dump(exclude={"skip"}),
        explorers=VW_EXPLORERS if VW_VERSION else {},
        library=VW_VERSION,
    script:
        "../scripts/play_online_contextual.py"


rule draw_online:
    input:
        **{study: [rules.play_online.output[f"{study}_csv"]] for study in ONLINE_STUDIES if study != "regret"},
        regret=[
            rules.play_online.output.regret_csv,
            *expand(
                rules.play_own_online_learner.output.csv,
                learner=map(file_name, dict.fromkeys(settings.online.learners)),
            ),
        ],
        contextual=expand(
            rules.play_online_contextual.output.csv, dataset=settings.datasets_for(settings.online.contextual)
        ),
    output:
        **{
            f"{study}_{kind}": file
            for study in [*ONLINE_STUDIES, "contextual"]
            for kind, file in figure_files(f"online_{study}").items()
        },
    log:
        f"{JOB_LOGS}/draw_online.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(600),
    params:
        code=digest("draw_online"),
    script:
        "../scripts/draw_online.py"
