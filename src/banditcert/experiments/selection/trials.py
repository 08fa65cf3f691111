"""Drawing logs from a finite population, in which every policy's value is known, and scoring a method's answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.seeds import stream
from banditcert.experiments.simulation import simulate_log

FAULTY_SHARE = 0.3  # of the actions


@dataclass(frozen=True)
class Population:
    """Its m rows are equally likely.

    Attributes:
        contexts: (m, d).
        labels: (m,) the action that earns 1. The others earn 0.
        policies: (k, m, K) the candidates' probabilities. The first is the logger, which therefore wins a tie.
    """

    contexts: Floats
    labels: Ints
    policies: Floats

    @classmethod
    def of(cls, contexts: Floats, labels: Ints, logger: Floats, guesses: Ints, confused: float) -> Self:
        """The candidates are the logger, each classifier's `guesses`, and those with the last actions mixed up.

        A peaked logger seldom shows that such a policy is wrong. The logger itself mixes up the first actions, a share
        `confused` of them, and there it seldom shows that a policy is right. Without these, any method picks well.
        """
        greedy = np.eye(logger.shape[1])[guesses]
        faulty = _mixed_up(greedy[..., ::-1], FAULTY_SHARE)[..., ::-1]
        return cls(contexts, labels, np.concatenate([[_mixed_up(logger, confused)], greedy, faulty]))

    @property
    def values(self) -> Floats:
        return self.policies[:, np.arange(len(self.labels)), self.labels].mean(1)

    def draw(self, rounds: int, rng: np.random.Generator) -> Decisions:
        rows = rng.integers(len(self.labels), size=rounds)
        return replace(simulate_log(rows, self.policies[0, rows], self.labels[rows], rng), features=self.contexts[rows])


def _mixed_up(probabilities: Floats, share: float) -> Floats:
    """Among the first actions, at least two unless the share is 0, each passes its probability on to the next."""
    actions = np.arange(probabilities.shape[-1])
    count = max(2, round(share * len(actions))) if share else 0
    return probabilities[..., np.append(np.roll(actions[:count], 1), actions[count:])]


@dataclass(frozen=True)
class Answer:
    """A method's (k,) `scores` for the candidates. They are estimates of their values, or lower limits."""

    scores: Floats
    is_limit: bool = False


# From a log, the candidates' (k, rounds, K) probabilities in it, and δ, to the answers of one or more methods.
Judge: TypeAlias = Callable[[Decisions, Floats, float], dict[str, Answer]]


def run_trials(
    judge: Judge, population: Population, rounds: int, logs: int, delta: float, seed: int
) -> Iterator[dict[str, Any]]:
    """A result for each log and method. The logs depend on the seed alone, so all methods get the same ones."""
    values = population.values
    for number in range(logs):
        log = population.draw(rounds, stream(seed, f"log {number}"))
        for method, answer in judge(log, population.policies[:, log.rows], delta).items():
            yield {"log": number, "method": method} | measures(answer, values)


def measures(answer: Answer, values: Floats) -> dict[str, float]:
    pick, errors = answer.scores.argmax(), answer.scores - values
    found = {
        "logging_reward": values[0],
        "best_reward": values.max(),
        "squared_error": np.square(errors).mean(),
        "regret": values.max() - values[pick],
        "is_worse": values[pick] < values[0],
    }
    if answer.is_limit:
        found |= {"width": -errors.mean(), "is_covered": (errors <= 0).all(), "picks_limit": answer.scores[pick]}
    return {name: float(value) for name, value in found.items()}
