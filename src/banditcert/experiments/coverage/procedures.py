"""How often each kind of certificate is wrong, with the whole procedure run on fresh logs of known populations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from banditcert import Always, Log, compare, evaluate, learn
from banditcert.api.learn import Result
from banditcert.core.seeds import derive_seed
from banditcert.experiments.coverage.populations import Population, population
from banditcert.experiments.coverage.rates import normal_limit, verdicts
from banditcert.experiments.coverage.worlds import Rng
from banditcert.learning.methods import BOUNDS
from banditcert.serving.policy import Policy

HELD_OUT = 0.3
NAIVE = "naive interval on the training rows"
LEARNERS: dict[str, dict[str, Any]] = {
    "auto": {},
    "rules": {"method": "rules"},
    **{method: {"method": method} for method in BOUNDS},
    "exp-smoothing, any-lambda": {"method": "exp-smoothing", "certificate": "any-lambda"},
    "exp-smoothing, any-alpha": {"method": "exp-smoothing", "certificate": "any-alpha", "alpha": 0.9},
    "exp-smoothing, adaptive alpha": {"method": "exp-smoothing", "alpha": "adaptive"},
    "bernstein, control variate": {"method": "bernstein", "xi": -0.5},
    "log-smoothing, mixed-logit": {"method": "log-smoothing", "policy": "mixed-logit"},
    "metelli, held out": {"method": "metelli"},
}
ERRORS = [
    "lower_missed",
    "upper_missed",
    "improvement_missed",
    "improvement_upper_missed",
    "false_better",
    "false_worse",
]
_CLAIMS = ("lower", "upper", "improvement_lower", "improvement_upper", "verdict")

Row = dict[str, Any]


def trials(scenario: str, logs: int, rows: int, delta: float) -> pd.DataFrame:
    """A row for each log and kind of certificate, with the true values beside what was claimed."""
    world, found = population(scenario), []
    claims = _claims_among_candidates if world.lists_candidates else _claims
    for index in range(logs):
        rng = np.random.default_rng(derive_seed("coverage", scenario, index))
        labels = {"scenario": scenario, "log": index}
        found += [labels | {"certificate": kind} | row for kind, row in claims(world, rows, delta, rng)]
    return pd.DataFrame(found)


def beside_truth(world: Population, result: Result, baseline_action: int | None = None) -> Row:
    """What a certificate claims, with its policy's true value and its true gain on the logger or on one action."""
    certificate = result.certificate
    # A certificate from a log with the logger's zeros covers the policy as restricted by them, unless by a bound.
    is_restricted = world.lists_candidates or any("ruled out" in each for each in certificate.assumptions)
    value = world.value(world.played_by(result.policy, is_restricted))
    baseline = world.value(world.logger) if baseline_action is None else world.means[:, baseline_action].mean()
    truth = {"value": value, "improvement": value - baseline, "withheld": certificate.certified_by == "nothing"}
    return truth | {name: getattr(certificate, name) for name in _CLAIMS}


def _learned(log: Log, delta: float, rng: Rng, **settings: Any) -> Result:
    return learn(log, delta=delta, seed=int(rng.integers(2**31)), held_out=HELD_OUT, device="cpu", **settings)


def _judged(log: Log, policy: Policy, delta: float, rng: Rng, anytime: bool = False) -> Result:
    return Result(policy, evaluate(log, policy, delta=delta, seed=int(rng.integers(2**31)), anytime=anytime))


def _claims(world: Population, rows: int, delta: float, rng: Rng) -> Iterator[tuple[str, Row]]:
    log, fresh = world.log(rows, rng), world.log(rows, rng)
    results = {kind: _learned(log, delta, rng, **settings) for kind, settings in LEARNERS.items()}
    for kind, other in {
        "auto, repeat users": world.log_of_repeat_users(rows, rng),
        "auto, the taken actions' propensities only": world.log(rows, rng, known="taken"),
    }.items():
        results[kind] = _learned(other, delta, rng, effort="fast")
    for kind, other in {
        "evaluate": fresh,
        "evaluate, anytime": fresh,
        "evaluate, a least propensity": world.log(rows, rng, known="least"),
        "evaluate, a file sorted by reward": world.log(rows, rng, is_sorted=True),
        "evaluate, users who leave on a reward": world.log_of_users_who_leave(rows, rng),
    }.items():
        results[kind] = _judged(other, results["auto"].policy, delta, rng, anytime=kind.endswith("anytime"))
    yield from ((kind, beside_truth(world, result)) for kind, result in results.items())

    # Where a log shows that actions were ruled out, this baseline is an order of actions, which no certificate gives.
    log = log if world.logger.all() else world.log(rows, rng, known="taken")
    result = _learned(log, delta, rng, baseline="best-action", effort="fast")
    yield "auto, against the best action", beside_truth(world, result, int(str(result.certificate.baseline_action)))

    policies = {name: results[name].policy for name in ("auto", "catoni")}
    name, winner = next(iter(compare(fresh, policies, baseline=Always(0), delta=delta).items()))
    yield "compare, its winner against one action", beside_truth(world, Result(policies[name], winner), 0)

    early = round(rows * (1 - HELD_OUT))
    log, adapted = world.log_that_adapts(early, rows - early, rng)
    result = _learned(log, delta, rng, method="metelli")
    yield "metelli, adaptive logger split by time", beside_truth(adapted, result)
    yield NAIVE, beside_truth(world, result) | _naive(log, result.policy, early, delta)


def _claims_among_candidates(world: Population, rows: int, delta: float, rng: Rng) -> Iterator[tuple[str, Row]]:
    for kind, items in (("auto, items with features", world.items), ("auto, candidates with no features", None)):
        world = replace(world, items=items)
        result = _learned(world.log(rows, rng), delta, rng)
        yield kind, beside_truth(world, result)
        yield f"evaluate of {kind}", beside_truth(world, _judged(world.log(rows, rng), result.policy, delta, rng))


def _naive(log: Log, policy: Policy, rows: int, delta: float) -> Row:
    """The control: a normal interval around IPS, on the rows that the policy was fitted to."""
    every = policy.probabilities(log.context_columns.table, candidates=list(policy.actions))
    played = every[np.arange(rows), log.actions[:rows]]
    earned = played / log.propensities[:rows] * log.rewards[:rows]
    lower, upper, gain_lower, gain_upper = (
        sign * normal_limit(sign * outcomes, delta)
        for outcomes in (earned, earned - log.rewards[:rows])
        for sign in (1, -1)
    )
    verdict = "better" if gain_lower > 0 else "worse" if gain_upper < 0 else "inconclusive"
    return dict(zip(_CLAIMS, (lower, upper, gain_lower, gain_upper, verdict), strict=True)) | {"withheld": False}


def summary(*scenarios: pd.DataFrame, delta: float) -> pd.DataFrame:
    """Each kind's rates of error: over all logs, then in each scenario. It passes if none is clearly above δ."""
    runs = pd.concat(scenarios)
    runs = runs.assign(
        lower_missed=runs.lower > runs.value,
        upper_missed=runs.upper < runs.value,
        improvement_missed=runs.improvement_lower > runs.improvement + 1e-12,
        improvement_upper_missed=runs.improvement_upper < runs.improvement - 1e-12,
        false_better=(runs.verdict == "better") & (runs.improvement <= 1e-12),
        false_worse=(runs.verdict == "worse") & (runs.improvement >= -1e-12),
        said_better=runs.verdict == "better",
        slack=runs.value - runs.lower,
    )
    groups = pd.concat([runs.assign(scenario="all"), runs]).groupby(["scenario", "certificate"], sort=False)
    table = groups[[*ERRORS, "said_better", "withheld", "slack"]].mean()
    table.insert(0, "logs", groups.size())
    return table.assign(verdict=verdicts(table[ERRORS].max(axis=1), table.logs, delta)).reset_index()
