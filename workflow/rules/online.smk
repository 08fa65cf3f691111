# One job plays every game and one draws every figure: in a short run, starting a job costs more than a study does.
ONLINE_STUDIES = ["regret", "growth", "proxies", "rank", "exploration", "routing", "quadratic"]


rule play_online:
    output:
        **{f"{study}_csv": f"{RESULTS}/tables/online_{study}.csv" for study in ONLINE_STUDIES},
        **{f"{study}_record": f"{RESULTS}/tables/online_{study}.json" for study in ONLINE_STUDIES},
    log:
        f"{JOB_LOGS}/play_online.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
        runtime=minutes(30),
    params:
        code=digest("play_online"),
        studies=ONLINE_STUDIES,
        settings=settings.online.model_dump(),
    script:
        "../scripts/play_online.py"


rule draw_online:
    input:
        **{study: rules.play_online.output[f"{study}_csv"] for study in ONLINE_STUDIES},
    output:
        **{
            f"{study}_{kind}": file
            for study in ONLINE_STUDIES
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
