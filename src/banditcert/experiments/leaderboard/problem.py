"""What every entry is given and must return, and the rules that they share. `entries.py` has each one's settings.

Time is processor time on one thread. Imports, reading the log and playing the test set are not timed. This package's
entries are timed for the whole of `learn`. Another tool is timed while it chooses its setting, trains, and plays the
log's rounds, but not while it is certified. `evaluate` does that, and spends 1.5% of the held-out rounds on tuning its
bets, where `learn` uses training rounds.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert import Certificate, Log, evaluate
from banditcert.certification.splits import split
from banditcert.core.arrays import Floats, Ints

HELD_OUT = 0.3
VALIDATION = 0.25  # of the training rounds, on which another tool compares its settings


@dataclass(frozen=True)
class Problem:
    """A log of n rounds with K actions, and m test contexts. The test rewards are not here, so no entry can see them.

    Attributes:
        contexts: (n, d).
        actions: (n,) from 0 to K - 1.
        rewards: (n,) in [0, 1].
        distribution: (n, K) the logger's probability of every action.
        test_contexts: (m, d).
        delta: the chance that a certified reward is wrong.
        seed: decides the split of the log and every other random choice.
        logger_weights: (K, d) those of a softmax logger. Only the bounds use them, as their prior.
    """

    contexts: Floats
    actions: Ints
    rewards: Floats
    distribution: Floats
    test_contexts: Floats
    delta: float = 0.05
    seed: int = 0
    logger_weights: Floats | None = None

    @property
    def action_count(self) -> int:
        return self.distribution.shape[1]

    def log(self, rows: Ints | slice = slice(None)) -> Log:
        """These rounds, with the logger's whole distribution."""
        return Log(self.contexts[rows], self.actions[rows], self.rewards[rows], self.distribution[rows])

    def split(self) -> tuple[Ints, Ints]:
        """The training rounds and the held-out ones, as `learn` draws them with this seed."""
        return split(self.log().records, HELD_OUT, np.random.default_rng(self.seed))

    def certify(self, held_out: Ints, probabilities: Floats) -> Certificate:
        """The certificate of another tool's policy, from its (rounds, K) probabilities in the held-out rounds."""
        return evaluate(self.log(held_out), probabilities, delta=self.delta, seed=self.seed)


@dataclass(frozen=True)
class Outcome:
    """What an entry achieved.

    Attributes:
        test_probabilities: (m, K) its policy in the test contexts.
        certificate: what the log guarantees of that policy. Its `lower` is the certified reward.
        seconds: the processor time that it took.
        setting: the one that another tool chose.
    """

    test_probabilities: Floats
    certificate: Certificate
    seconds: float
    setting: str = ""

    def reward(self, test_rewards: Floats) -> float:
        """The policy's mean reward, given what each action earns in each test context, (m, K)."""
        return float((self.test_probabilities * test_rewards).sum(1).mean())


class Stopwatch:
    """Adds up the processor time of the blocks that it runs, each on one thread."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        with threadpool_limits(1):
            start = time.process_time()
            yield
            self.seconds += time.process_time() - start
