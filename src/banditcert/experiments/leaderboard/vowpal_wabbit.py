"""Vowpal Wabbit's contextual bandit learner."""

import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from vowpalwabbit import Workspace

from banditcert.core.arrays import Floats, Ints
from banditcert.experiments.leaderboard.problem import Outcome, Problem, Stopwatch

_DEFAULT_HASH_BITS = 18
_SLOTS_PER_WEIGHT = 16  # in its hash table, so that few weights collide


def run(problem: Problem, passes: int, estimator: str) -> Outcome:
    """Train a greedy policy. The clock covers training and predicting the held-out rounds, but not writing text."""
    training, held_out = problem.split()
    weights = problem.action_count * (problem.contexts.shape[1] + 1)
    bits = max(_DEFAULT_HASH_BITS, math.ceil(math.log2(_SLOTS_PER_WEIGHT * weights)))
    learner = f"--cb_explore {problem.action_count} --epsilon 0 --cb_type {estimator} --bit_precision {bits}"
    schedule = f"--passes {passes} --cache --holdout_off"
    held_out_lines, clock = list(_feature_lines(problem.contexts[held_out])), Stopwatch()
    with TemporaryDirectory() as folder:
        data, model = Path(folder, "log.txt"), Path(folder, "model")
        with data.open("w", encoding="ascii") as file:
            file.writelines(_labelled_lines(problem, training))
        with clock.running():
            files = ["--data", str(data), "--final_regressor", str(model)]
            Workspace(arg_list=["--quiet", *learner.split(), *schedule.split(), *files]).finish()
            policy = Workspace(arg_list=["--quiet", "--testonly", "--initial_regressor", str(model)])
            on_held_out = np.array([policy.predict(line) for line in held_out_lines])
    on_test = np.array([policy.predict(line) for line in _feature_lines(problem.test_contexts)])
    policy.finish()
    return Outcome(on_test, problem.certify(held_out, on_held_out), clock.seconds)


def _feature_lines(contexts: Floats) -> Iterator[str]:
    for context in contexts:
        yield "| " + " ".join(f"f{index}:{value:.6g}" for index, value in enumerate(context.tolist()) if value)


def _labelled_lines(problem: Problem, rows: Ints) -> Iterator[str]:
    """Lines of `action:cost:propensity | features`, in which actions count from 1."""
    for row, features in zip(rows, _feature_lines(problem.contexts[rows]), strict=True):
        action = problem.actions[row]
        yield f"{action + 1}:{-problem.rewards[row]:.6g}:{problem.distribution[row, action]:.6g} {features}\n"
