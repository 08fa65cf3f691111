rule fetch_resnet:
    input:
        lambda wildcards: files_under(SOURCES[wildcards.dataset].weights_file),
    output:
        weights=f"{RESULTS}/features/{{dataset}}/resnet50.npz",
    log:
        f"{JOB_LOGS}/fetch_resnet/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(1500),
    params:
        code=digest("fetch_resnet"),
        source=source_settings("weights"),
    script:
        "../scripts/fetch_resnet.py"


rule embed_shard:
    input:
        data=rules.fetch_data.output.data,
        weights=rules.fetch_resnet.output.weights,
    output:
        shard=f"{RESULTS}/features/{{dataset}}/shards/{{shard}}.npz",
    log:
        f"{JOB_LOGS}/embed_shard/{{dataset}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/embed_shard/{{dataset}}/{{shard}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1500 + CUDA_MB, 2),
        runtime=minutes(10, 0.1),
        gpu=gpus,
    params:
        code=digest("embed_shard"),
        source=source_settings("shards", "precision", "image_size"),
        device=settings.device,
    script:
        "../scripts/embed_shard.py"


rule extract_features:
    input:
        data=rules.fetch_data.output.data,
        shards=embedded_shards,
    output:
        features=f"{RESULTS}/features/{{dataset}}/features.npy",
        labels=f"{RESULTS}/features/{{dataset}}/labels.npz",
    log:
        f"{JOB_LOGS}/extract_features/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(500, 14),
        runtime=minutes(5, 0.01),
    params:
        code=digest("extract_features"),
    script:
        "../scripts/extract_features.py"


rule encode_table:
    input:
        table=lambda wildcards: files_under(SOURCES[wildcards.dataset].path),
        data=rules.fetch_data.output.data,
    output:
        features=f"{RESULTS}/encoded/{{dataset}}/seed{{seed}}/features.npy",
        labels=f"{RESULTS}/encoded/{{dataset}}/seed{{seed}}/labels.npz",
    log:
        f"{JOB_LOGS}/encode_table/{{dataset}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000, 30),
        runtime=minutes(5, 0.01),
    params:
        code=digest("encode_table"),
        source=source_settings("path", "label_column", "categorical", "ignore"),
        fraction=lambda wildcards: SOURCES[wildcards.dataset].logger.fraction,
        seed=seed_for("logger"),
    script:
        "../scripts/encode_table.py"
