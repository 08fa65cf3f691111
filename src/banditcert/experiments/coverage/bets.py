"""The bets alone, repeated often enough to measure their rate of error, beside controls that fall into each trap."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from banditcert.certification.certify import Bets
from banditcert.certification.claims import BETTER, VALUE
from banditcert.certification.comparison import Comparison
from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.schedule import Schedule
from banditcert.certification.targets import SingleActionTarget
from banditcert.core.arrays import Floats
from banditcert.core.seeds import stream
from banditcert.experiments.coverage import worlds
from banditcert.experiments.coverage.rates import normal_limit, verdicts
from banditcert.experiments.coverage.worlds import Rng, World
from banditcert.logs.support import Support

LOOKS = (0.1, 0.2, 0.5, 1)  # the shares of a growing log at which it is judged
_RESAMPLES, _MOST_PEER_REPEATS = 500, 400


class Method(NamedTuple):
    """`role` is "ours", "control", "peer", or "not promised" for ours where its proof does not hold."""

    role: str
    lower_limit: Callable[[World, float, Rng], float]


def ours(world: World, delta: float, rng: Rng, timed: bool = False, anytime: bool = False) -> float:
    """The limit that `evaluate` gives, without its checks of the log."""
    decisions, seed = world.decisions, int(rng.integers(2**31))
    times = None
    if timed:
        times = decisions.rows.astype(float) if world.times is None else world.times
    schedule = Schedule.of(len(decisions), decisions.rows, seed, users=decisions.users, times=times, anytime=anytime)
    support = Support("unknown" if decisions.distribution is None else "distribution")
    comparison = Comparison(world, support, SingleActionTarget(0, range(decisions.action_count)))
    claim = VALUE if world.question == "value" else BETTER
    return Bets(comparison, decisions.rows, schedule, [claim]).lowest(claim, delta)


def _at_the_best_look(method: Callable[[World, float, Rng], float], world: World, delta: float, rng: Rng) -> float:
    return max(method(world.in_order(np.arange(round(share * len(world.decisions)))), delta, rng) for share in LOOKS)


def _aimed(outcomes: Floats, delta: float, floor: float = 0) -> float:
    return aimed.lower_limit(Outcomes(outcomes, floor), Outcomes(outcomes[:0], floor), delta)


def _in_file_order(world: World, delta: float, rng: Rng) -> float:
    return _aimed(world.plain_outcomes, delta)


def _any_rejected_mean(world: World, delta: float, rng: Rng) -> float:
    """What bisection may land on: a rejected mean with lower ones that are not."""
    outcomes = Outcomes(world.plain_outcomes)
    means = outcomes.mean + np.linspace(-3, 1, 400) * outcomes.spread / np.sqrt(len(outcomes))
    return float(means[aimed.rejects(means, aimed.in_batches(outcomes), outcomes, outcomes[:0], delta)].max(initial=0))


def _with_guesses(world: World, guesses: Floats, delta: float, rng: Rng) -> float:
    decisions = world.decisions
    weights = (decisions.actions == 0) / decisions.propensities
    return _aimed(rng.permutation(guesses + weights * (decisions.rewards - guesses)), delta, floor=-2)


def _cross_fitted(world: World, delta: float, rng: Rng) -> float:
    """Each half is guessed by a model that has memorised the other half."""
    earned = (world.decisions.actions == 0) * world.decisions.rewards
    return _with_guesses(world, np.roll(earned, len(earned) // 2), delta, rng)


def _unclipped_model(world: World, delta: float, rng: Rng) -> float:
    """The model is right wherever the logger goes, and is trusted where it does not."""
    return _with_guesses(world, np.full(len(world.decisions), 0.8), delta, rng)


def _mean_of_each_user(world: World, delta: float, rng: Rng) -> float:
    users = world.decisions.users
    assert users is not None
    return _aimed(np.bincount(users, world.plain_outcomes) / np.bincount(users), delta)


def _normal(world: World, delta: float, rng: Rng) -> float:
    return normal_limit(world.plain_outcomes, delta)


def _mean_of_the_arm(world: World, delta: float, rng: Rng) -> float:
    return normal_limit(world.decisions.rewards[world.decisions.actions == 0], delta)


def _bootstrap(world: World, delta: float, rng: Rng) -> float:
    values, counts = np.unique(world.plain_outcomes, return_counts=True)
    resampled = rng.multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES) @ values / counts.sum()
    return float(np.quantile(resampled, delta))


def _cressie_read(world: World, delta: float, rng: Rng) -> float:
    from estimators.bandits import cressieread

    if world.question != "value":
        return np.nan
    decisions, interval = world.decisions, cressieread.Interval()
    for row in zip(decisions.propensities.tolist(), decisions.rewards.tolist(), decisions.actions == 0, strict=True):
        interval.add_example(*map(float, row))
    return float(interval.get(2 * delta)[0])  # it is two-sided


def _methods_for_slack() -> dict[str, Method]:
    methods = {"default": Method("ours", ours), "normal interval": Method("peer", _normal)}
    methods["percentile bootstrap"] = Method("peer", _bootstrap)
    if find_spec("estimators"):
        methods["Cressie-Read, of vw-estimators"] = Method("peer", _cressie_read)
    return methods


_DEFAULT, _TIMED = Method("ours", ours), Method("ours", partial(ours, timed=True))
_UNSHUFFLED = Method("control", _in_file_order)
TRAPS: dict[str, tuple[Callable[[Rng], World], dict[str, Method]]] = {
    "a reward model": (
        worlds.steady,
        {"default": _DEFAULT, "any rejected mean": Method("not promised", _any_rejected_mean)},
    ),
    "memorised contexts": (
        worlds.contexts_in_pairs,
        {"default": _DEFAULT, "cross-fitting": Method("control", _cross_fitted)},
    ),
    "a sorted file": (
        worlds.sorted_by_reward,
        {"default": _DEFAULT, "--anytime": Method("ours", partial(ours, anytime=True)), "no shuffle": _UNSHUFFLED},
    ),
    "drift": (worlds.drifting, {"default": _DEFAULT, "--time": _TIMED, "no shuffle": _UNSHUFFLED}),
    "repeated looks": (
        worlds.steady,
        {
            "--anytime": Method("ours", partial(_at_the_best_look, partial(ours, anytime=True))),
            "--anytime --time": Method("ours", partial(_at_the_best_look, partial(ours, anytime=True, timed=True))),
            "one look's stakes": Method("control", partial(_at_the_best_look, _in_file_order)),
        },
    ),
    "missing support": (
        worlds.without_support,
        {"default": _DEFAULT, "an unclipped model": Method("control", _unclipped_model)},
    ),
    "users who leave on a reward": (
        worlds.leaving_on_a_reward,
        {"--group": _DEFAULT, "each user's mean": Method("control", _mean_of_each_user)},
    ),
    "an adapting logger": (
        worlds.adapting,
        {
            "--time": _TIMED,
            "no --time": Method("not promised", ours),
            "the arm's own mean": Method("control", _mean_of_the_arm),
        },
    ),
}
KINDS = [*worlds.OUTCOME_KINDS, *TRAPS]


def study(kinds: list[str], repeats: int, delta: float) -> pd.DataFrame:
    """A row for each kind of log and method: how often its lower limit was wrong, and its slack.

    Slack is the distance from the estimate to the limit, as a multiple of the normal interval's at the true σ.
    """
    rows: list[dict[str, Any]] = []
    for kind in kinds:
        make, methods = TRAPS[kind] if kind in TRAPS else (worlds.OUTCOME_KINDS[kind], _methods_for_slack())
        for name, method in methods.items():
            count = min(repeats, _MOST_PEER_REPEATS) if method.role == "peer" else repeats
            trials = [_trial(make(stream(repeat, kind)), method, delta, repeat) for repeat in range(count)]
            missed, slack = np.mean(trials, axis=0)
            if not (np.isnan(missed) and method.role == "peer"):  # a peer may not answer this question
                found = {"repeats": count, "missed": missed, "slack": slack}
                rows.append({"kind": kind, "method": name, "role": method.role} | found)
    table = pd.DataFrame(rows)
    return table.assign(verdict=verdicts(table.missed, table.repeats, delta))


def part_of_study(part: int, parts: int, repeats: int, delta: float) -> pd.DataFrame:
    """The study is divided among several jobs."""
    return study(np.array_split(KINDS, parts)[part].tolist(), repeats, delta)


def _trial(world: World, method: Method, delta: float, repeat: int) -> tuple[float, float]:
    limit = method.lower_limit(world, delta, stream(repeat, "method"))
    normal = -ndtri(delta) * world.deviation / np.sqrt(len(world.decisions))
    return np.nan if np.isnan(limit) else limit > world.truth, (world.plain_outcomes.mean() - limit) / normal


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables)
