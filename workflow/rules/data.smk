rule fetch_data:
    input:
        lambda wildcards: files_under(SOURCES[wildcards.dataset].path),
    output:
        data=f"{RESULTS}/data/{{dataset}}.npz",
    log:
        f"{JOB_LOGS}/fetch_data/{{dataset}}.log",
    # Compute nodes often have no network.
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(2000, 4),
    params:
        code=fetch_digest,
        source=source_settings("path", "label_column", "test_fraction"),
        encoded=lambda wildcards: SOURCES[wildcards.dataset].features == "encoded",
        downloads=verbatim(str(settings.downloads)),
    script:
        "../scripts/fetch_data.py"
