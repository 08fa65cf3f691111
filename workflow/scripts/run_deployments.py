from banditcert.experiments.data.features import load_features
from banditcert.experiments.deployments.loop import World, deploy
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays, save_results

with job(snakemake) as record:
    params, wildcards = snakemake.params, snakemake.wildcards
    data = load_features(snakemake.input.features, snakemake.input.labels)
    weights, unseen = load_arrays(snakemake.input.logger, "mean", "unseen")
    world = World(data, unseen, float(wildcards.eta) * weights)
    results = deploy(world, int(wildcards.rounds), params.budget, params.delta, params.seed, **params.arguments)
    save_results(snakemake.output.results, record, list(results))
