"""How often the limits of `learn` and `evaluate` are wrong on guardrails, revenue, arms, rules, users, doses and lists.

Each kind draws one test with a known truth, and says which methods were wrong on it. The last method is its control.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from banditcert import Always, Certificate, Log, evaluate, learn, read_log
from banditcert.core.seeds import stream
from banditcert.experiments.coverage import carousels, doses
from banditcert.experiments.coverage.rates import normal_limit, verdicts
from banditcert.experiments.coverage.worlds import Rng

Misses = dict[str, bool]
_ROWS = 4000
_HARM, _MARGIN = 0.05, 0.0499  # how much more often the treated unsubscribe, and how much is allowed


def _test(rng: Rng, rows: int = _ROWS, arms: int = 2) -> pd.DataFrame:
    """Arm 0 is the control."""
    return pd.DataFrame({"x": rng.random(rows), "action": rng.integers(arms, size=rows), "propensity": 1 / arms})


def _drawn(chances: Any, test: pd.DataFrame, rng: Rng) -> Any:
    return rng.random(len(test)) < chances


def _judged(log: Log, delta: float, rng: Rng, **settings: Any) -> Certificate:
    return evaluate(log, Always(1), baseline=Always(0), delta=delta, seed=int(rng.integers(2**31)), **settings)


def _limits(lower: float, truth: float, upper: float) -> Misses:
    return {"lower limit": lower > truth, "upper limit": upper < truth}


def _mailing(rng: Rng, harmed_regions: int) -> Log:
    """Treatment plainly sells more. In some of the four regions its harm is just beyond the margin."""
    test, region = _test(rng), rng.integers(4, size=_ROWS)
    test["region"] = np.array(["north", "east", "south", "west"])[region]
    test["reward"] = _drawn(0.2 + 0.2 * test.action, test, rng)
    test["unsubscribed"] = _drawn(0.1 + _HARM * test.action * (region < harmed_regions), test, rng)
    return read_log(test)


def _guardrail(delta: float, rng: Rng) -> Misses:
    found = _judged(_mailing(rng, 4), delta, rng, guardrails=[f"unsubscribed <= {_MARGIN}"])
    return {"said better": found.verdict == "better", "the estimate alone": found.guardrails[0]["estimate"] <= _MARGIN}


def _guardrail_by_segment(delta: float, rng: Rng) -> Misses:
    log, guardrail = _mailing(rng, 1), f"unsubscribed <= {_MARGIN}"
    apart, pooled = (_judged(log, delta, rng, guardrails=[each]) for each in (f"{guardrail} by region", guardrail))
    return {
        "said better": apart.verdict == "better",
        "said that it holds there": next(each["holds"] for each in apart.guardrails if each["segment"] == "north"),
        "all segments pooled": pooled.verdict == "better",
    }


def _capped_revenue(delta: float, rng: Rng, buyers: float = 0.5, sigma: float = 2.0) -> Misses:
    test = _test(rng, 2 * _ROWS)
    test["reward"] = _drawn(buyers, test, rng) * rng.lognormal(0, sigma, len(test))
    found = _judged(read_log(test, clip="auto"), delta, rng)
    assert found.clip is not None
    whole, cut = buyers * np.exp(sigma**2 / 2), np.log(found.clip) / sigma
    capped = whole * ndtr(cut - sigma) + buyers * found.clip * ndtr(-cut)
    return _limits(found.lower, capped, found.upper) | {"the upper limit, as if uncapped": found.upper < whole}


def _best_arm(delta: float, rng: Rng) -> Misses:
    """All the arms are alike, so any win over the logger is false."""
    test, seed = _test(rng, arms=8), int(rng.integers(2**31))
    log = read_log(test := test.assign(reward=_drawn(0.5, test, rng)))
    found = learn(log, "rules", control=0, baseline="logger", delta=delta, seed=seed).certificate
    luckiest = evaluate(log, Always(int(test.groupby("action").reward.mean().argmax())), delta=delta, seed=seed)
    return {"said better": found.verdict == "better", "δ not shared": luckiest.verdict == "better"}


def _rule(delta: float, rng: Rng) -> Misses:
    """Treatment helps a tenth of the contexts, and harms the rest."""
    contexts, test = pd.DataFrame({"x": np.arange(100)}), _test(rng)
    means = np.where(contexts < 10, [0.1, 0.7], [0.6, 0.3])
    test["x"] = rng.integers(len(contexts), size=_ROWS)
    test["reward"] = _drawn(means[test.x, test.action], test, rng)
    result = learn(read_log(test), "rules", depth=1, delta=delta, seed=int(rng.integers(2**31)))
    found, played = result.certificate, result.policy.probabilities(contexts)
    rule = next(rule for rule in found.rules if rule["action"] == 1)
    played = played[:, np.argsort(result.policy.actions)]
    truth = (played * means).sum(1)[played.argmax(1) == 1].mean()
    borrowed = rule["value"] - (found.estimate - found.lower)
    return _limits(rule["lower"], truth, rule["upper"]) | {"the whole policy's margin of error": borrowed > truth}


def _with_and_without(test: pd.DataFrame, column: str, truth: float, delta: float, rng: Rng) -> Misses:
    """The log's structure is left to be found in this column, which the control lacks."""
    found, blind = (_judged(read_log(each), delta, rng) for each in (test, test.drop(columns=column)))
    return _limits(found.lower, truth, found.upper) | {f"without {column}": not blind.lower <= truth <= blind.upper}


def _sampled(delta: float, rng: Rng) -> Misses:
    """Every click is kept, and one other row in five."""
    test = _test(rng, 2 * _ROWS)
    test["reward"] = _drawn(0.1, test, rng)
    test["sample_weight"] = np.where(test.reward, 1, 5)
    return _with_and_without(test[_drawn(1 / test.sample_weight, test, rng)], "sample_weight", 0.1, delta, rng)


def _totals(delta: float, rng: Rng) -> Misses:
    """Treated users come twice, and the others four times, for the same total. So any gain is false."""
    users = _test(rng, _ROWS // 3).rename_axis("user_id").reset_index()
    test = users.loc[users.index.repeat(np.where(users.action, 2, 4))]
    test = test.assign(x=rng.random(len(test)), reward=_drawn(np.where(test.action, 0.4, 0.2), test, rng))
    found = _judged(read_log(test), delta, rng)
    treated, others = (test.reward[test.action == arm].to_numpy(float) for arm in (1, 0))
    by_rows = normal_limit(treated, delta / 2) > -normal_limit(-others, delta / 2)
    return _limits(found.improvement_lower, 0, found.improvement_upper) | {"the mean of the rows": by_rows}


def _found_users(delta: float, rng: Rng, users: int = 100) -> Misses:
    """Each row has its own draw, but each user has their own rate of reward."""
    test = _test(rng).assign(user_id=rng.integers(users, size=_ROWS))
    test["reward"] = _drawn(rng.beta(0.3, 0.3, users)[test.user_id], test, rng)
    return _with_and_without(test, "user_id", 0.5, delta, rng)


def _hidden_cause(delta: float, rng: Rng, strength: float = 2.0) -> Misses:
    """Treatment does nothing. A trait that is not recorded raises the reward, and moves the odds by `strength`."""
    test, trait = _test(rng).drop(columns="propensity"), rng.choice([-1, 1], _ROWS)
    test["action"] = _drawn(expit(2 * test.x - 1 + np.log(strength) * trait), test, rng).astype(int)
    log = read_log(test.assign(reward=_drawn(0.3 + 0.2 * test.x + 0.3 * trait, test, rng)), estimated=True)
    found = _judged(log, delta, rng, hidden_bias=strength)
    return {"said better": found.verdict == "better", "no allowance for it": found.tolerance is not None}


KINDS: dict[str, Callable[[float, Rng], Misses]] = {
    "a guardrail just beyond its margin": _guardrail,
    "the same, in one segment of four": _guardrail_by_segment,
    "revenue under an automatic cap": _capped_revenue,
    "the best of 8 equal arms and a learned policy": _best_arm,
    "a rule's value": _rule,
    "sampling weights": _sampled,
    "the gain in users' totals": _totals,
    "users who come back": _found_users,
    "a dose, from a logger that heeds the context": doses.context_dependent_logger,
    "a rounded dose, at a drop in the reward": doses.rounded_doses,
    "a list whose positions are independent": carousels.independent_positions,
    "a trial of two lists whose items are rivals": carousels.trial_among_rivals,
    "a hidden cause of the declared strength": _hidden_cause,
}


def study(logs: int, delta: float, kinds: tuple[str, ...] = tuple(KINDS)) -> pd.DataFrame:
    """A row for each kind of log and method, with the share of the logs on which it was wrong."""
    rows = []
    for kind in kinds:
        rates = pd.DataFrame([KINDS[kind](delta, stream(index, kind)) for index in range(logs)]).mean()
        for method, missed in rates.items():
            role = "control" if method == rates.index[-1] else "ours"
            rows.append({"kind": kind, "method": method, "role": role, "logs": logs, "missed": missed})
    table = pd.DataFrame(rows)
    return table.assign(verdict=verdicts(table.missed, table.logs, delta))
