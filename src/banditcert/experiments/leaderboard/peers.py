"""What the other tools share: each chooses among a few of its settings, and never sees a held-out round."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import stream
from banditcert.experiments.leaderboard.problem import VALIDATION, Outcome, Problem, Stopwatch

Setting = TypeVar("Setting")
Play: TypeAlias = Callable[[Floats], Floats]  # from (rounds, d) contexts to (rounds, K) probabilities
Train: TypeAlias = Callable[[Setting, Ints], Play]  # from a setting and the rounds to learn on


def choose(problem: Problem, settings: Sequence[Setting], train: Train[Setting]) -> Setting:
    """The setting with the highest lower limit on a part of the training rounds, when trained on the others.

    An estimate would not do. Under a peaked logger it can favour a policy whose mistakes the log never shows.
    """
    training = stream(problem.seed, "validation").permutation(problem.split()[0])
    validation, fitting = np.split(training, [round(VALIDATION * len(training))])
    contexts = problem.contexts[validation]
    return max(settings, key=lambda setting: problem.certify(validation, train(setting, fitting)(contexts)).lower)


def outcome_of(problem: Problem, setting: Setting, train: Train[Setting], clock: Stopwatch) -> Outcome:
    """Train on all the training rounds, and certify on the rest. `train` and its policy run the `clock`."""
    training, held_out = problem.split()
    play = train(setting, training)
    certificate = problem.certify(held_out, play(problem.contexts[held_out]))
    seconds = clock.seconds  # before the test set is played
    return Outcome(play(problem.test_contexts), certificate, seconds, str(setting))
