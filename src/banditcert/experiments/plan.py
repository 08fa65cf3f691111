"""Which runs each table needs. A study is a list of training jobs for each dataset, with labels for their rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np

from banditcert.experiments.config import PAPER_BOUNDS, Config, Study
from banditcert.experiments.leaderboard.entries import ENTRIES, Entry, bound_entry, held_out_entry
from banditcert.experiments.training_job import TrainingJob, file_name
from banditcert.learning.methods import BOUNDS, METHODS, is_bound, is_objective, is_own, objective_class
from banditcert.policies.choice import NOISY_FAMILIES

PROTOCOLS: dict[str, dict[str, Any]] = {
    "released": {"lambda_rule": "released", "mixed_logit_noise": "shared", "london_complexity": "released"},
    "printed": {"lambda_rule": "printed", "mixed_logit_noise": "independent", "london_complexity": "printed"},
}
# Unless the config says otherwise, the leaderboard takes the logs whose η0 are nearest to these.
LEADERBOARD_ETAS = (0, 0.11, 0.33, 1)


@dataclass(frozen=True)
class Run:
    job: TrainingJob | None  # None for a learner that `learn` trains and certifies in one call
    labels: dict[str, Any]  # columns of the table: dataset, protocol, seed, method, policy, and the study's own

    @property
    def name(self) -> str:
        return self.job.name if self.job else file_name(self.labels["method"])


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

    def certified(self, method: str, policy: str | None = None) -> Run:
        """The same, for any method: one that has no bound of its own is certified on held-out rows."""
        if not is_objective(method):
            return Run(None, self._labels(method, "chosen") | {"certified_on": "held-out rows"})
        if is_bound(method):
            run = self.run(method, policy)
            has_posterior = run.job is not None and run.job.family in NOISY_FAMILIES
            return replace(run, labels=run.labels | {"certified_on": "the whole log" if has_posterior else "nothing"})
        return _with(self.run(method, policy, certified_on="held-out rows"), held_out=self.config.held_out)

    def _labels(self, method: str, policy: str) -> dict[str, Any]:
        where = {"dataset": self.dataset, "protocol": self.protocol, "seed": self.seed}
        return where | {"method": method, "policy": policy}


def _with(run: Run, **changes: Any) -> Run:
    assert run.job is not None
    return replace(run, job=replace(run.job, **changes))


def _comparison(setting: Setting) -> Iterator[Run]:
    for method in setting.config.methods:
        for policy in setting.config.policies[: None if is_objective(method) else 1]:
            yield setting.certified(method, policy)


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


class Plan:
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
        self.jobs = {run.name: run.job for table in self.tables.values() for run in table if run.job}


class LeaderboardPlan:
    """The leaderboard's jobs.

    Attributes:
        etas: the η0 of the logs that each job runs on.
        protocol: the one that the paper's bounds train under.
        not_run: the methods whose library is not installed.
        runs: the dataset, seed and method of each job.
    """

    def __init__(self, config: Config) -> None:
        self._config, study = config, config.leaderboard
        nearest = {min(config.etas, key=lambda eta: abs(eta - wanted)) for wanted in LEADERBOARD_ETAS}
        self.etas = sorted(study.etas or nearest)
        self.protocol = config.protocols[0]
        self.not_run = [method for method in study.methods if method in ENTRIES and not ENTRIES[method].is_installed()]
        methods = [method for method in study.methods if method not in self.not_run]
        jobs = product(config.datasets_for(study), config.seeds[: study.most_seeds], methods)
        self.runs = [{"dataset": dataset, "seed": seed, "method": method} for dataset, seed, method in jobs]

    def entry(self, method: str, dataset: str) -> Entry:
        """The entry for one of the config's `leaderboard.methods`. A bound has the settings that it has in Figure 2."""
        if method in ENTRIES:
            return ENTRIES[method]
        if not is_bound(method):
            return held_out_entry(method)
        job = Setting(self._config, dataset, self.protocol, seed=0).run(method, "gaussian").job
        assert job is not None
        options = {name: value for name, value in job.variants[0].items() if name != "delta"}
        optimiser = self._config.source(dataset).optimiser.model_dump()
        candidates = 1 if is_own(method) else sum(name in BOUNDS for name in self._config.leaderboard.methods)
        return bound_entry(method, options | {"optimiser": optimiser, "candidates": candidates})
