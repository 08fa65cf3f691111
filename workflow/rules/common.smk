import os
import re
import sys
from dataclasses import asdict
from functools import cache
from glob import escape, glob
from itertools import product
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.io import is_flagged
from snakemake.settings.types import DeploymentMethod

from banditcert.core.errors import InputError
from banditcert.experiments.as_typed import with_spellings
from banditcert.experiments.config import load_config
from banditcert.experiments.libraries import Libraries
from banditcert.experiments.plan import LeaderboardPlan, Plan
from banditcert.experiments.provenance import code_digest
from banditcert.experiments.training_job import file_name, method_of
from banditcert.learning.methods import LEARNERS, modules_of
from banditcert.core.seeds import derive_seed

# Any --config replaces all of a profile's, which would lose the device that profiles/gpu names. Its resources remain.
if "gpu" in workflow.resource_settings.resources:
    config.setdefault("device", "cuda")


def check_before_any_job(settings):
    """What the config alone cannot show. Each import is slow, so only a config that needs it pays for it."""
    for method in settings.every_own_method:
        from banditcert.experiments.trial_run import try_out

        try_out(method.name, settings.delta, **method.options)
    for learner in settings.online.learners:
        from banditcert.experiments.online.own_learners import try_out

        try_out(learner, settings.online)
    for dataset in settings.datasets:
        source = settings.source(dataset)
        if source.reference and source.features == "resnet50":
            from banditcert.experiments.published import require_same_image_size

            require_same_image_size(dataset, str(source.reference), source.image_size)


try:
    given = workflow.config_settings
    settings = load_config(with_spellings(config, given.configfiles, given.config_args))
    if workflow.is_main_process:
        check_before_any_job(settings)
except InputError as error:
    raise WorkflowError(str(error)) from None

RESULTS = f"results/{settings.name}"
JOB_LOGS = f"{RESULTS}/job-logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
ENVIRONMENT = "../../envs/banditcert.yaml"
CUDA_MB = 2500 if settings.device == "cuda" else 0  # of the host's memory, for its libraries
SOURCES = {dataset: settings.source(dataset) for dataset in settings.datasets}
TITLES = {dataset: source.title for dataset, source in SOURCES.items()}
REFERENCES = {dataset: str(source.reference) for dataset, source in SOURCES.items() if source.reference}
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
libraries = Libraries(Path(workflow.source_path(ENVIRONMENT)) if USES_CONDA else None)
plan = Plan(settings)
board = LeaderboardPlan(settings, libraries)


def any_of(methods):
    """For `wildcard_constraints`."""
    return "|".join(re.escape(file_name(method)) for method in methods) or "(?!)"


wildcard_constraints:
    dataset=r"[^/]+",
    # In rules and paths, an arm is one training job: a method and policy, for every η0.
    arm=r"[^/]+\.[0-9a-f]{8}",
    seed=r"\d+",
    shard=r"\d+",


def digest(script, *modules):
    """For `params.code`: reruns a rule when its script, or package code that the script reaches, changes."""
    return lambda wildcards: cached_digest(script, *modules)  # so that only the rules of this run pay for theirs


@cache
def cached_digest(script, *modules):
    return code_digest(workflow.source_path(f"../scripts/{script}.py"), *modules)


def calls(script, function, *modules):
    """For `params`, where a script calls a function of banditcert.experiments by name: that name, and the digest."""
    name = f"banditcert.experiments.{function}"
    return {"code": digest(script, name.partition(":")[0], *modules), "function": name}


def arm_digest(script):
    return lambda wildcards: digest(script, plan.jobs[wildcards.arm].module)


def fetch_digest(wildcards):
    if SOURCES[wildcards.dataset].is_table:
        return digest("fetch_data", "banditcert.experiments.data.labelled_table")
    return digest("fetch_data")


def own_log_method(wildcards):
    return {method.slug: method for method in settings.logs[wildcards.own_log].methods}[wildcards.method]


def own_log_arguments(wildcards):
    """Unless the config sets them, the CPU trains, and `learn` chooses `held_out` for the kind of log."""
    shared = {"device": "cpu"} | settings.model_dump(include={"device", "held_out"}, exclude_unset=True)
    return shared | own_log_method(wildcards).options


def learner_digest(wildcards):
    return digest("run_learner", *modules_of(plan.learners[wildcards.learner].arguments["method"]))


def online_learner_digest(wildcards):
    return digest("play_own_online_learner", method_of(wildcards.learner).partition(":")[0])


def arm_settings(wildcards):
    return asdict(plan.jobs[wildcards.arm])


def logs_at(etas):
    """For `input`: the logs of some of the config's η0."""
    return [rules.log_feedback.output.logs[settings.etas.index(eta)] for eta in etas]


def entry_of(wildcards):
    return board.entry(method_of(wildcards.entry), wildcards.dataset)


def entry_digest(wildcards):
    entry = entry_of(wildcards)
    return digest("run_entry", entry.function.partition(":")[0], *modules_of(entry.method))


def entry_library(wildcards):
    library = entry_of(wildcards).library
    return library and libraries.version(library)


def entry_results(wildcards):
    if not board.runs:
        raise WorkflowError("Nothing in leaderboard.methods is installed. Install the benchmarks extra, or add auto.")
    return [rules.run_entry.output.results.format(entry=file_name(run["method"]), **run) for run in board.runs]


def verbatim(value):
    """For `params` that hold a user's text. Snakemake would take braces in a plain value for wildcards."""
    return lambda wildcards: value


def feature_files(dataset, seed):
    """A table's encoding is fitted on the logger's rows, so each seed has its own."""
    maker = rules.encode_table if SOURCES[dataset].features == "encoded" else rules.extract_features
    return {name: file.format(dataset=dataset, seed=seed) for name, file in maker.output.items()}


def embedded_shards(wildcards):
    """For `input`: none, unless the dataset's features are those of the ResNet."""
    source = SOURCES[wildcards.dataset]
    if source.features != "resnet50":
        return []
    return expand(rules.embed_shard.output.shard, dataset=wildcards.dataset, shard=range(source.shards))


def dataset_features(wildcards):
    """For `unpack`. A rule with no seed gets those of the first."""
    return feature_files(wildcards.dataset, wildcards.get("seed", settings.seeds[0]))


def seed_for(purpose):
    return lambda wildcards: derive_seed(purpose, wildcards.dataset, int(wildcards.seed))


def source_settings(*keys):
    """For `params`: just those of the dataset's settings that the rule reads."""
    return lambda wildcards: SOURCES[wildcards.dataset].model_dump(mode="json", include=set(keys))


def files_under(path):
    """For `input`: a folder's time stamp misses a change to a file in it."""
    if path is None:
        return []
    if isinstance(path, list):
        return [file for each in path for file in files_under(each)]
    if path.is_file():
        return [str(path)]
    found = glob(f"{escape(str(path))}/**", recursive=True)  # it follows links, and skips hidden files
    return sorted(file for file in found if os.path.isfile(file))


def memory(base, per_input_mb=0):
    """For `resources.mem_mb`: grows with the job's inputs, and with each retry."""
    return lambda wildcards, input, attempt: int(attempt * (base + per_input_mb * input.size_mb))


def minutes(base, per_input_mb=0):
    """For `resources.runtime`, by the same rule."""
    return memory(base, per_input_mb)


def arm_minutes(wildcards, input, attempt):
    return minutes(10, 0.02 * len(plan.jobs[wildcards.arm].variants))(wildcards, input, attempt)


def gpus(wildcards):
    return int(settings.device == "cuda")


def figure_files(name, caption=None):
    """For `output`: a figure's PDF, PNG, data and record, with the PNG captioned in `snakemake --report`."""
    stem = f"{RESULTS}/figures/{name}"
    return {
        "pdf": f"{stem}.pdf",
        "png": report(
            f"{stem}.png", caption=f"../report/{caption or name}.rst", category="Figures", labels={"figure": name}
        ),
        "csv": f"{stem}.csv",
        "record": f"{stem}.json",
    }


def table_files(name, typeset=False):
    """For `output`: a table's CSV and record, and for one that people read, its Markdown and LaTeX too."""
    stem = f"{RESULTS}/tables/{name}"
    files = {"csv": f"{stem}.csv", "record": f"{stem}.json"}
    if typeset:
        files["csv"] = report(files["csv"], caption=f"../report/{name}.rst", category="Tables", labels={"table": name})
        files |= {"markdown": f"{stem}.md", "latex": f"{stem}.tex"}
    return files


def unless_reporting(*files):
    """For the default target's `input`. A report builds nothing, so it takes what has been built, by any target."""
    flags = {word.partition("=")[0] for word in sys.argv}  # Snakemake does not tell a workflow what it is loaded for
    if flags.isdisjoint({"--report", "--reporter"}) or "--report-after-run" in flags:
        return list(files)
    outputs = lambda: (file for rule in workflow.rules for file in rule.output)
    return lambda wildcards: [str(file) for file in outputs() if is_flagged(file, "report") and os.path.exists(file)]


def table_inputs(names):
    return [table_files(name)["csv"] for name in names]


def study_files(name):
    """For `output`: a study's table, and that of all its runs."""
    runs = {f"runs_{kind}": file for kind, file in table_files(f"{name}-runs").items()}
    return table_files(name, typeset=True) | runs


def tabulates(study):
    """For `params`: the module with the study's `summary` and `caption`, and the digest."""
    name = f"banditcert.experiments.{study}.table"
    return {"code": digest("tabulate_runs", name), "module": name}


def study_runs(study, **choices):
    """The wildcards of a study's jobs: each dataset, seed and η0, with every combination of the other `choices`."""
    seeds = settings.seeds[: study.most_seeds]
    choices = {"dataset": settings.datasets_for(study), "seed": seeds, "eta": sorted(study.etas), **choices}
    return [dict(zip(choices, values)) for values in product(*choices.values())]
