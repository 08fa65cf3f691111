"""This package's own entries, which call `learn` as a user does."""

from dataclasses import asdict
from typing import Any

from banditcert import learn
from banditcert.experiments.leaderboard.problem import HELD_OUT, Outcome, Problem, Stopwatch

_WARM_UP_ROWS = 500
_warmed_up: set[tuple[str, str | None]] = set()  # each method and effort that this process has run


def held_out(problem: Problem, method: str = "auto", **options: Any) -> Outcome:
    """A method whose policy is certified on the held-out rounds."""
    return _timed_learn(problem, method, delta=problem.delta, held_out=HELD_OUT, **options)


def bound(problem: Problem, method: str, candidates: int, optimiser: dict[str, Any], **options: Any) -> Outcome:
    """A bound as in Figure 2: a Gaussian policy around the logger's weights, trained and certified on the whole log.

    It is one of `candidates` bounds, which share δ so that the certificate of whichever is chosen still holds.
    """
    from banditcert.learning.pac_bayes.trainer import Optimiser  # it loads numba, which `auto` does without

    options |= asdict(Optimiser.suited_to(len(problem.actions), **optimiser))
    options |= {"policy": "gaussian", "prior": problem.logger_weights, "floor": 0, "device": "cpu"}
    return _timed_learn(problem, method, delta=problem.delta / candidates, **options)


def _timed_learn(problem: Problem, method: str, **arguments: Any) -> Outcome:
    # `learn` loads its libraries on first use. The other tools load theirs before the clock starts, too.
    if (kind := (method, arguments.get("effort"))) not in _warmed_up:
        learn(problem.log(slice(_WARM_UP_ROWS)), method, seed=problem.seed, **arguments)
        _warmed_up.add(kind)
    log, clock = problem.log(), Stopwatch()
    with clock.running():
        result = learn(log, method, seed=problem.seed, **arguments)
    return Outcome(result.policy.probabilities(problem.test_contexts), result.certificate, clock.seconds)
