"""Finite populations, in which the value of any policy is a sum and so is known exactly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from banditcert.core.arrays import Array, Floats
from banditcert.core.seeds import derive_seed
from banditcert.logs.log import Log
from banditcert.policies.choice import draw, with_floor

CONTEXTS, FEATURES, ACTIONS, VISITS = 500, 12, 4, 5


@dataclass(frozen=True)
class Population:
    contexts: Floats  # (CONTEXTS, FEATURES), equally likely
    means: Floats  # (CONTEXTS, ACTIONS): the chance of a reward
    logger: Floats  # (CONTEXTS, ACTIONS)

    def value(self, probabilities: Floats) -> float:
        return float((probabilities * self.means).sum(1).mean())

    def rounds(self, count: int, rng: np.random.Generator, visits: int = 1) -> tuple[Array, ...]:
        """Context indices, actions, rewards and the logger's rows. A user's `visits` share a context and luck."""
        who, luck = rng.integers(CONTEXTS, size=count).repeat(visits)[:count], rng.random(count).repeat(visits)[:count]
        actions = draw(self.logger[who], rng)
        return who, actions, (luck < self.means[who, actions]).astype(float), self.logger[who]

    def log(self, count: int, rng: np.random.Generator) -> Log:
        who, *feedback = self.rounds(count, rng)
        return Log(self.contexts[who], *feedback)

    def log_of_repeat_users(self, count: int, rng: np.random.Generator) -> Log:
        who, *feedback = self.rounds(count, rng, VISITS)
        return Log(self.contexts[who], *feedback, groups=np.arange(count) // VISITS)

    def log_that_adapts(self, early: int, late: int, rng: np.random.Generator) -> tuple[Log, "Population"]:
        """After its early rows, the logger leans to the actions that earned most. Also returns it as it then is."""
        first = self.rounds(early, rng)
        odds = self.logger * np.exp(np.bincount(first[1], first[2], ACTIONS) / (1 + first[2].sum()))
        adapted = replace(self, logger=odds / odds.sum(1, keepdims=True))
        who, *feedback = map(np.concatenate, zip(first, adapted.rounds(late, rng), strict=True))
        return Log(self.contexts[who], *feedback, times=np.arange(early + late)), adapted


def population(scenario: str) -> Population:
    rng = np.random.default_rng(derive_seed("population"))
    contexts = rng.standard_normal((CONTEXTS, FEATURES))
    merit, whim = contexts @ rng.standard_normal((2, FEATURES, ACTIONS)) / np.sqrt(FEATURES)
    means, uniform = expit(1.5 * merit), np.full((CONTEXTS, ACTIONS), 1 / ACTIONS)
    # The logger never plays the best action in half of the contexts.
    barred = (means == means.max(1, keepdims=True)) & (contexts[:, :1] > 0)
    means, logger = {
        "uniform": (means, uniform),
        "sharp": (means, softmax(4 * (merit + whim), 1)),
        # The better an action, the less it is played, so that the value lies in rows with huge weights.
        "heavy-tailed": (means, softmax(-3 * merit, 1)),
        "support-deficient": (means, ~barred / (~barred).sum(1, keepdims=True)),
        "pure-noise": (np.full_like(means, 0.5), uniform),
        "already-best": (means, with_floor(np.eye(ACTIONS)[means.argmax(1)], 0.01)),
    }[scenario]
    return Population(contexts, means, logger)
