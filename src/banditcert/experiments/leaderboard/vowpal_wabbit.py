"""Vowpal Wabbit's contextual bandit learner."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from vowpalwabbit import Workspace

from banditcert.core.arrays import Floats, Ints
from banditcert.experiments.leaderboard.peers import Play, choose, outcome_of
from banditcert.experiments.leaderboard.problem import Outcome, Problem, Stopwatch

_DEFAULT_HASH_BITS = 18
_MOST_HASH_BITS = 26  # a table of 1 GB
_SLOTS_PER_WEIGHT = 16  # in its hash table, so that few weights collide
_PAIRS = "-q ::"


def run(problem: Problem, passes: int, estimator: str, rates: Sequence[float], most_paired: int) -> Outcome:
    """Train a greedy policy at its best learning rate, with pairs of features if they help and are few enough.

    The clock covers training and predicting the log's rounds, but not writing text.
    """
    settings = [f"--cb_type {estimator} -l {rate}" for rate in rates]
    if problem.contexts.shape[1] <= most_paired:
        settings += [f"{flags} {_PAIRS}" for flags in settings]
    clock = Stopwatch()
    train = partial(_train, problem, clock, passes)
    return outcome_of(problem, choose(problem, settings, train), train, clock)


def _train(problem: Problem, clock: Stopwatch, passes: int, flags: str, rows: Ints) -> Play:
    weights = problem.action_count * (problem.contexts.shape[1] + 1) ** (2 if _PAIRS in flags else 1)
    bits = np.clip(math.ceil(math.log2(_SLOTS_PER_WEIGHT * weights)), _DEFAULT_HASH_BITS, _MOST_HASH_BITS)
    learner = f"--cb_explore {problem.action_count} --epsilon 0 {flags} --bit_precision {bits}"
    schedule = f"--passes {passes} --cache --holdout_off"
    with TemporaryDirectory() as folder:
        data, model = Path(folder, "log.txt"), Path(folder, "model")
        with data.open("w", encoding="ascii") as file:
            file.writelines(_labelled_lines(problem, rows))
        with clock.running():
            files = ["--data", str(data), "--final_regressor", str(model)]
            Workspace(arg_list=["--quiet", *learner.split(), *schedule.split(), *files]).finish()
            policy = Workspace(arg_list=["--quiet", "--testonly", "--initial_regressor", str(model)])

    def play(contexts: Floats) -> Floats:
        lines = list(_feature_lines(contexts))
        with clock.running():
            return np.array([policy.predict(line) for line in lines])

    return play


def _feature_lines(contexts: Floats) -> Iterator[str]:
    for context in contexts:
        yield "| " + " ".join(f"f{index}:{value:.6g}" for index, value in enumerate(context.tolist()) if value)


def _labelled_lines(problem: Problem, rows: Ints) -> Iterator[str]:
    """Lines of `action:cost:propensity | features`, in which actions count from 1."""
    for row, features in zip(rows, _feature_lines(problem.contexts[rows]), strict=True):
        action = problem.actions[row]
        yield f"{action + 1}:{-problem.rewards[row]:.6g}:{problem.distribution[row, action]:.6g} {features}\n"
