from banditcert.experiments.arms import Arm
from banditcert.experiments.data.features import load_features
from banditcert.experiments.evaluation import evaluate_arm
from banditcert.experiments.fits import load_fits
from banditcert.experiments.job import job
from banditcert.experiments.storage import load_arrays, save_json

with job(snakemake) as record:
    arm = Arm(**snakemake.params.arm)
    data = load_features(snakemake.input.features, snakemake.input.labels)
    (logger,) = load_arrays(snakemake.input.logger, "mean")
    fits = load_fits(snakemake.input.fits, arm.family)
    results = list(evaluate_arm(arm, fits, data, logger, snakemake.params.etas, snakemake.input.logs))
    save_json(snakemake.output.results, {"record": record, "results": results})
