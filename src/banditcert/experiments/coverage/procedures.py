"""How often each kind of certificate is wrong, with the whole procedure run on fresh logs of known populations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from banditcert import Always, Certificate, Log, compare, evaluate, learn
from banditcert.api.learn import Result
from banditcert.core.arrays import Floats
from banditcert.core.seeds import derive_seed
from banditcert.experiments.coverage.populations import Population, population
from banditcert.experiments.coverage.rates import verdicts
from banditcert.learning.methods import BOUNDS

HELD_OUT = 0.3
NAIVE = "naive interval on the training rows"
LEARNERS: dict[str, dict[str, Any]] = {
    "auto": {},
    "rules": {"method": "rules"},
    **{method: {"method": method} for method in BOUNDS},
    "exp-smoothing, any-lambda": {"method": "exp-smoothing", "certificate": "any-lambda"},
    "exp-smoothing, any-alpha": {"method": "exp-smoothing", "certificate": "any-alpha", "alpha": 0.9},
    "exp-smoothing, adaptive alpha": {"method": "exp-smoothing", "alpha": "adaptive"},
    "log-smoothing, mixed-logit": {"method": "log-smoothing", "policy": "mixed-logit"},
    "metelli, held out": {"method": "metelli"},
}
ERRORS = ["lower_missed", "upper_missed", "improvement_missed", "false_better", "false_worse"]


def trials(scenario: str, logs: int, rows: int, delta: float) -> pd.DataFrame:
    """A row for each log and kind of certificate, with the true values beside what was claimed."""
    world, found = population(scenario), []
    claims = _claims if world.items is None else _claims_among_items
    for index in range(logs):
        rng = np.random.default_rng(derive_seed("coverage", scenario, index))
        found += [{"scenario": scenario, "log": index} | each for each in claims(world, rows, delta, rng)]
    return pd.DataFrame(found)


def _claims(world: Population, rows: int, delta: float, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    def learned(log: Log, **settings: Any) -> Result:
        return learn(log, delta=delta, seed=int(rng.integers(2**31)), held_out=HELD_OUT, device="cpu", **settings)

    def truth(kind: str, result: Result, baseline: Floats = world.logger) -> dict[str, Any]:
        # A certificate from a log with the logger's zeros covers the policy as restricted by them, unless by a bound.
        is_restricted = any("ruled out" in assumption for assumption in result.certificate.assumptions)
        candidates = world.candidates if is_restricted else None
        value = world.value(world.played_by(result.policy, candidates))
        return {"certificate": kind, "value": value, "improvement": value - world.value(baseline)}

    def judged(kind: str, log: Log, **settings: Any) -> dict[str, Any]:
        policy = results["auto"].policy
        result = Result(policy, evaluate(log, policy, delta=delta, seed=int(rng.integers(2**31)), **settings))
        return truth(kind, result) | _claimed(result.certificate)

    log = world.log(rows, rng)
    results = {kind: learned(log, **settings) for kind, settings in LEARNERS.items()}
    results["auto, repeat users"] = learned(world.log_of_repeat_users(rows, rng), effort="fast")
    results["auto, the taken actions' propensities only"] = learned(world.log(rows, rng, known="taken"), effort="fast")
    yield from (truth(kind, result) | _claimed(result.certificate) for kind, result in results.items())
    result = learned(log, baseline="best-action", effort="fast")
    best = next(action for action in log.action_ids if f"(always {action})" in result.certificate.baseline)
    yield truth("auto, against the best action", result, world.always(int(best))) | _claimed(result.certificate)

    yield judged("evaluate", fresh := world.log(rows, rng))
    yield judged("evaluate, anytime", fresh, anytime=True)
    yield judged("evaluate, a least propensity", world.log(rows, rng, known="least"))
    yield judged("evaluate, a file sorted by reward", world.log(rows, rng, is_sorted=True))
    yield judged("evaluate, users who leave on a reward", world.log_of_users_who_leave(rows, rng))
    policies = {"auto": results["auto"].policy, "catoni": results["catoni"].policy}
    name, winner = next(iter(compare(fresh, policies, baseline=Always(0), delta=delta).items()))
    yield truth("compare, its winner against one action", Result(policies[name], winner), world.always(0)) | _claimed(
        winner
    )

    early = round(rows * (1 - HELD_OUT))
    log, adapted = world.log_that_adapts(early, rows - early, rng)
    result = learned(log, method="metelli")
    yield truth("metelli, adaptive logger split by time", result, adapted.logger) | _claimed(result.certificate)
    yield truth(NAIVE, result) | _naive(log, result, early, delta)


def _claims_among_items(
    world: Population, rows: int, delta: float, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    for kind, items in (("auto, items with features", world.items), ("auto, candidates with no features", None)):
        policy = learn(world.log_with_candidates(rows, rng, items), delta=delta, seed=int(rng.integers(2**31))).policy
        value = world.value(world.played_by(policy, world.candidates))
        truth = {"value": value, "improvement": value - world.value(world.logger)}
        yield {"certificate": kind} | truth | _claimed(policy.certificate)
        fresh = evaluate(world.log_with_candidates(rows, rng, items), policy, delta=delta)
        yield {"certificate": f"evaluate of {kind}"} | truth | _claimed(fresh)


def _claimed(certificate: Certificate) -> dict[str, Any]:
    claims = {name: getattr(certificate, name) for name in ("lower", "upper", "improvement_lower", "verdict")}
    return claims | {"withheld": certificate.certified_by == "nothing"}


def _naive(log: Log, result: Result, rows: int, delta: float) -> dict[str, Any]:
    """The control: a normal interval around IPS, on the rows that the policy was fitted to."""
    played = result.policy.probabilities(log.context_columns.table)
    earned = (played[np.arange(rows), log.actions[:rows]] / log.propensities[:rows]) * log.rewards[:rows]
    (lower, upper), (gain_lower, gain_upper) = (
        values.mean() + np.array([1, -1]) * ndtri(delta) * values.std() / np.sqrt(rows)
        for values in (earned, earned - log.rewards[:rows])
    )
    verdict = "better" if gain_lower > 0 else "worse" if gain_upper < 0 else "inconclusive"
    return {"lower": lower, "upper": upper, "improvement_lower": gain_lower, "verdict": verdict, "withheld": False}


def summary(*scenarios: pd.DataFrame, delta: float) -> pd.DataFrame:
    """Each kind's rates of error: over all logs, then in each scenario. It passes if none is clearly above δ."""
    runs = pd.concat(scenarios)
    runs = runs.assign(
        lower_missed=runs.lower > runs.value,
        upper_missed=runs.upper < runs.value,
        improvement_missed=runs.improvement_lower > runs.improvement + 1e-12,
        false_better=(runs.verdict == "better") & (runs.improvement <= 1e-12),
        false_worse=(runs.verdict == "worse") & (runs.improvement >= -1e-12),
        said_better=runs.verdict == "better",
        slack=runs.value - runs.lower,
    )
    groups = pd.concat([runs.assign(scenario="all"), runs]).groupby(["scenario", "certificate"], sort=False)
    table = groups[[*ERRORS, "said_better", "withheld", "slack"]].mean()
    table.insert(0, "logs", groups.size())
    return table.assign(verdict=verdicts(table[ERRORS].max(axis=1), table.logs, delta)).reset_index()
