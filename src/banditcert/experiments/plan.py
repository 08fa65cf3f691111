"""Which runs each table needs. A study is a list of training jobs for each dataset, with labels for their rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from banditcert.experiments.as_typed import options_text
from banditcert.experiments.config import PAPER_BOUNDS, Config
from banditcert.experiments.config_types import Study
from banditcert.experiments.leaderboard.entries import ENTRIES, Entry, bound_entry, held_out_entry
from banditcert.experiments.libraries import INSTALLED, Libraries
from banditcert.experiments.method_options import OPTIMISER_OPTIONS, Method, sweeps
from banditcert.experiments.training_job import TrainingJob
from banditcert.learning.methods import BOUNDS, METHODS, is_bound, is_objective, is_own, objective_class
from banditcert.policies.choice import NOISY_FAMILIES

PROTOCOLS: dict[str, dict[str, Any]] = {
    "released": {"lambda_rule": "released", "mixed_logit_noise": "shared", "london_complexity": "released"},
    "printed": {"lambda_rule": "printed", "mixed_logit_noise": "independent", "london_complexity": "printed"},
}
# Unless the config says otherwise, the leaderboard takes the logs whose η0 are nearest to these.
LEADERBOARD_ETAS = (0, 0.11, 0.33, 1)
_PENALTY_ETAS = (0.11, 0.33, 1)


@dataclass(frozen=True)
class LearnerJob:
    """A method that `learn` trains and certifies in one call."""

    name: str
    arguments: dict[str, Any]  # of `learn`


@dataclass(frozen=True)
class Run:
    job: TrainingJob | LearnerJob
    labels: dict[str, Any]  # columns of the table: dataset, protocol, seed, method, policy, and the study's own

    @property
    def name(self) -> str:
        return self.job.name


@dataclass(frozen=True)
class Setting:
    """One dataset, protocol and seed of a config."""

    config: Config
    dataset: str
    protocol: str
    seed: int

    def run(self, method: str, policy: str | None = None, *variants: dict[str, Any], **labels: str) -> Run:
        """A method under this protocol. Its objective gets only the settings that it has a field for."""
        objective = objective_class(method)
        policy = policy or objective.default_family
        shared = PROTOCOLS[self.protocol] | self.config.overrides.model_dump(exclude_none=True)
        chosen = [shared | {"delta": self.config.delta} | variant for variant in variants or [{}]]
        defaults = {field.name: field.default for field in fields(objective) if field.name != "rows"}
        if is_own(method):  # its other fields may hold anything, and its code's digest covers them
            defaults = {name: value for name, value in defaults.items() if any(name in choice for choice in chosen)}
        options = [{name: choice.get(name, default) for name, default in defaults.items()} for choice in chosen]
        # Noise that all actions share cancels, which leaves a softmax.
        family = "softmax" if policy == "mixed-logit" and chosen[0]["mixed_logit_noise"] == "shared" else policy
        return Run(
            TrainingJob(method, METHODS.get(method, method), family, options), self._labels(method, policy) | labels
        )

    def certified(self, method: Method, policy: str | None = None) -> Run:
        """The same, for any method and its options. One that has no bound of its own is certified on held-out rows."""
        run = self._objective(method, policy) if is_objective(method.name) else self._learner(method)
        return _labelled(run, options=method.options) if method.options else run

    def _objective(self, method: Method, policy: str | None) -> Run:
        optimiser = {name: value for name, value in method.options.items() if name in OPTIMISER_OPTIONS}
        variant = {name: value for name, value in method.options.items() if name not in (*optimiser, "policy")}
        run = _with(self.run(method.name, method.options.get("policy", policy), variant), optimiser=optimiser)
        if not is_bound(method.name):
            return _labelled(_with(run, held_out=self.config.held_out), certified_on="held-out rows")
        has_posterior = isinstance(run.job, TrainingJob) and run.job.family in NOISY_FAMILIES
        return _labelled(run, certified_on="the whole log" if has_posterior else "nothing")

    def _learner(self, method: Method) -> Run:
        arguments = self.config.model_dump(include={"delta", "held_out", "device"})
        arguments |= {"method": method.name} | _learner_options(method)
        labels = {"certified_on": "held-out rows", "own_features": not arguments["raw_contexts"]}
        return Run(LearnerJob(method.slug, arguments), self._labels(method.name, "chosen") | labels)

    def _labels(self, method: str, policy: str) -> dict[str, Any]:
        where = {"dataset": self.dataset, "protocol": self.protocol, "seed": self.seed}
        return where | {"method": method, "policy": policy}


def _learner_options(method: Method) -> dict[str, Any]:
    """On a bound's terms: no floor, and the paper's features, except that `auto` and `rules` make their own."""
    return {"floor": 0.0, "raw_contexts": is_own(method.name)} | method.options


def _with(run: Run, **changes: Any) -> Run:
    return replace(run, job=replace(run.job, **changes))


def _labelled(run: Run, **labels: Any) -> Run:
    return replace(run, labels=run.labels | labels)


def _with_each_policy(setting: Setting, method: Method) -> Iterator[Run]:
    if is_objective(method.name) and "policy" not in method.options:
        for policy in setting.config.policies:
            yield setting.certified(method, policy)
    else:  # it chooses its own, or its options name one
        yield setting.certified(method)


def _comparison(setting: Setting) -> Iterator[Run]:
    for method in setting.config.methods:
        yield from _with_each_policy(setting, method)


def _swept(option: str, methods: list[Method], setting: Setting) -> Iterator[Run]:
    """The runs of Figure 2 that set this option, with labels that tell it apart from their other settings."""
    for method in methods:
        others = {name: value for name, value in method.options.items() if name not in (option, "policy")}
        for run in _with_each_policy(setting, method):
            shows_policy = is_objective(method.name) and option != "policy"
            unswept = ", ".join(filter(None, [options_text(others), run.labels["policy"] if shows_policy else ""]))
            yield _labelled(run, swept=options_text({option: method.options[option]}), unswept=unswept or method.name)


def _paper_comparison(setting: Setting) -> Iterator[Run]:
    """What the paper's claims are about, whichever methods the config compares."""
    for method, policy in product(PAPER_BOUNDS, ("gaussian", "mixed-logit")):
        yield setting.run(method, policy)


def _sweep(setting: Setting) -> Iterator[Run]:
    values = np.linspace(0, 1, setting.config.sweep.values).round(5).clip(1e-5).tolist()
    yield setting.run("exp-smoothing", "gaussian", *({"alpha": value} for value in values), series="alpha")
    yield setting.run("bernstein", "gaussian", *({"tau": value} for value in values), series="tau")
    yield setting.run("exp-smoothing", "gaussian", {"alpha": "adaptive"}, series="adaptive")


def _principles(setting: Setting) -> Iterator[Run]:
    names = ("distance_weight", "variance_weight", "bias_weight")
    variants = [dict.fromkeys(names, weight) for weight in setting.config.principles.weights]
    yield setting.run("exp-smoothing")
    yield setting.run("smoothing-principle", None, *variants)
    yield setting.run("london-principle", None, *variants)
    yield from map(setting.certified, setting.config.own_methods)


def _corrections(setting: Setting) -> Iterator[Run]:
    study = setting.config.corrections
    yield setting.run("exp-smoothing")
    yield setting.run("ips")
    for method, strengths in (("su", study.su), ("metelli", study.metelli)):
        run = setting.run(method, None, *({"strength": float(strength)} for strength in strengths))
        yield _with(run, validation=study.validation)
    yield from map(setting.certified, setting.config.own_methods)


def _ablation(setting: Setting) -> Iterator[Run]:
    """Each setting on which the paper's text differs from its code, moved alone to the text's value."""
    study = setting.config.ablation
    changes = PROTOCOLS["printed"] | {"kl": "lemma-d1"}
    for method, policy in product(study.methods, setting.config.policies):
        baseline = setting.run(method, policy, changed="nothing")
        yield baseline
        changed = (setting.run(method, policy, {name: value}, changed=name) for name, value in changes.items())
        yield from (run for run in changed if run.job != baseline.job)
        yield _with(
            setting.run(method, policy, changed="learning_rate"), learning_rate_factor=study.learning_rate_factor
        )


def _certificates(setting: Setting) -> Iterator[Run]:
    for method in setting.config.certificates.methods:
        yield setting.certified(method)


def nearest_etas(config: Config, wanted: Sequence[float]) -> list[float]:
    return sorted({min(config.etas, key=lambda eta: abs(eta - each)) for each in wanted})


class Plan:
    """The runs of a config.

    Attributes:
        tables: by name, the runs that each table gathers.
        sweeps: for each of those tables that is about one swept option, that option.
        penalty_etas, penalty_bounds: the logs of the table `penalties`, and the bound's options for each protocol.
        jobs, learners: by name, the jobs of all these runs.
    """

    def __init__(self, config: Config) -> None:
        def runs(
            choose: Callable[[Setting], Iterator[Run]],
            study: Study,
            protocols: Sequence[str] = config.protocols,
            most_datasets: int | None = None,
        ) -> list[Run]:
            settings = product(config.datasets_for(study)[:most_datasets], protocols, config.seeds[: study.most_seeds])
            return [run for where in settings for run in choose(Setting(config, *where))]

        self.tables = {
            "figure2": runs(_comparison, Study()),
            "paper-comparison": runs(_paper_comparison, Study()),
            "sweep": runs(_sweep, config.sweep),
            "first-sweep": runs(_sweep, config.sweep, most_datasets=1),
            "principles": runs(_principles, config.principles),
            "corrections": runs(_corrections, config.corrections),
            "ablation-runs": runs(_ablation, config.ablation, ["released"]),
            "certificates": runs(_certificates, config.certificates, config.protocols[:1]),
        }
        self.penalty_etas = nearest_etas(config, _PENALTY_ETAS)
        self.penalty_bounds = {
            run.labels["protocol"]: run.job.variants[0]
            for run in self.tables["principles"]
            if run.labels["method"] == "exp-smoothing" and isinstance(run.job, TrainingJob)
        }
        self.sweeps = {}
        for (method, option), methods in sweeps(config.methods).items():
            table = re.sub(r"\W", "_", f"sweep_{method}_{option}")
            self.sweeps[table], self.tables[table] = option, runs(partial(_swept, option, methods), Study())
        jobs = [run.job for table in self.tables.values() for run in table]
        self.jobs = {job.name: job for job in jobs if isinstance(job, TrainingJob)}
        self.learners = {job.name: job for job in jobs if isinstance(job, LearnerJob)}


class LeaderboardPlan:
    """The leaderboard's jobs.

    Attributes:
        etas: the η0 of the logs that each job runs on.
        protocol: the one that the paper's bounds train under.
        not_run: the methods whose library is not installed.
        runs: the dataset, seed and method of each job.
    """

    def __init__(self, config: Config, libraries: Libraries = INSTALLED) -> None:
        self._config, study = config, config.leaderboard
        self.etas = sorted(study.etas or nearest_etas(config, LEADERBOARD_ETAS))
        self.protocol = config.protocols[0]
        needs = {method: ENTRIES[method].library for method in study.methods if method in ENTRIES}
        self.not_run = [method for method, library in needs.items() if library and not libraries.version(library)]
        methods = [method for method in study.methods if method not in self.not_run]
        jobs = product(config.datasets_for(study), config.seeds[: study.most_seeds], methods)
        self.runs = [{"dataset": dataset, "seed": seed, "method": method} for dataset, seed, method in jobs]

    def entry(self, method: str, dataset: str) -> Entry:
        """The entry for one of the config's `leaderboard.methods`. A bound has the settings that it has in Figure 2."""
        if method in ENTRIES:
            return ENTRIES[method]
        chosen = self._config.method(method)
        if not is_bound(chosen.name):
            return held_out_entry(chosen.name, _learner_options(chosen))
        job = Setting(self._config, dataset, self.protocol, seed=0).certified(chosen, "gaussian").job
        assert isinstance(job, TrainingJob)
        options = {name: value for name, value in job.variants[0].items() if name != "delta"}
        optimiser = self._config.source(dataset).optimiser.model_dump() | job.optimiser
        candidates = 1 if is_own(method) else sum(name in BOUNDS for name in self._config.leaderboard.methods)
        return bound_entry(chosen.name, options | {"optimiser": optimiser, "candidates": candidates})
