"""Finite populations, in which the value of any policy is a sum and so is known exactly."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import derive_seed
from banditcert.experiments.coverage.worlds import Rng, feedback, until_first
from banditcert.logs.log import Log
from banditcert.policies.choice import with_floor
from banditcert.serving.policy import Policy

CONTEXTS, FEATURES, ACTIONS, VISITS = 500, 12, 4, 5
ITEMS, ITEM_FEATURES = 60, 3

Rounds = tuple[Ints, Ints, Floats, Floats]  # each row's context, action, reward, and the logger's probabilities


@dataclass(frozen=True)
class Population:
    contexts: Floats  # (CONTEXTS, FEATURES), equally likely
    means: Floats  # (CONTEXTS, K): the chance of a reward
    logger: Floats  # (CONTEXTS, K)
    lists_candidates: bool = False  # its logs list the actions that the logger may take
    items: Floats | None = None  # (K, ITEM_FEATURES)

    def played_by(self, policy: Policy, is_restricted: bool) -> Floats:
        """The policy's probability of each action in each context: among all, or those that the logger may take."""
        if not is_restricted:
            return policy.probabilities(self.contexts, candidates=list(policy.actions))
        found = policy.probabilities(self.contexts, candidates=[np.flatnonzero(row) for row in self.logger])
        played, is_offered = np.zeros_like(self.logger), self.logger > 0
        played[is_offered] = found[np.arange(found.shape[1]) < is_offered.sum(1, keepdims=True)]
        return played

    def value(self, probabilities: Floats) -> float:
        return float((probabilities * self.means).sum(1).mean())

    def log(self, count: int, rng: Rng, known: str = "all", is_sorted: bool = False) -> Log:
        """`known` says which propensities it has: "all", those of the "taken" actions, or those and the "least"."""
        who, actions, rewards, logger = self._rounds(count, rng)
        order = np.argsort(-rewards) if is_sorted else np.arange(count)
        least = (float(self.logger.min()) or None) if known == "least" else None
        propensities = logger if known == "all" else logger[np.arange(count), actions]
        return self._as_log(*(each[order] for each in (who, actions, rewards, propensities)), min_propensity=least)

    def log_of_users_who_leave(self, count: int, rng: Rng) -> Log:
        """Each visit has a context of its own. A user leaves at the first reward, or after VISITS visits."""
        rounds = self._rounds(count - count % VISITS, rng)
        seen = until_first(rounds[2], VISITS)
        return self._as_log(*(values[seen] for values in rounds), groups=seen // VISITS)

    def log_of_repeat_users(self, count: int, rng: Rng) -> Log:
        """A user's visits share a context, and their luck."""
        return self._as_log(*self._rounds(count, rng, VISITS), groups=np.arange(count) // VISITS)

    def log_that_adapts(self, early: int, late: int, rng: Rng) -> tuple[Log, Self]:
        """After its early rows, the logger leans to the actions that earned most. Also returns it as it then is."""
        first = _, actions, rewards, logger = self._rounds(early, rng)
        odds = self.logger * np.exp(np.bincount(actions, rewards, logger.shape[1]) / (1 + rewards.sum()))
        adapted = replace(self, logger=odds / odds.sum(1, keepdims=True))
        rounds = map(np.concatenate, zip(first, adapted._rounds(late, rng), strict=True))
        return self._as_log(*rounds, times=np.arange(early + late)), adapted

    def _rounds(self, count: int, rng: Rng, visits: int = 1) -> Rounds:
        who = rng.integers(CONTEXTS, size=count).repeat(visits)[:count]
        return who, *feedback(self.logger[who], self.means[who], rng, visits), self.logger[who]

    def _as_log(self, who: Any, actions: Any, rewards: Any, propensities: Any, **options: Any) -> Log:
        if self.lists_candidates:
            options |= {"candidates": [np.flatnonzero(row) for row in self.logger[who]], "items": self.items}
            propensities = [row[row > 0] for row in propensities] if propensities.ndim == 2 else propensities
        return Log(self.contexts[who], actions, rewards, propensities, action_ids=range(self.means.shape[1]), **options)


def population(scenario: str) -> Population:
    rng = np.random.default_rng(derive_seed("population"))
    contexts = rng.standard_normal((CONTEXTS, FEATURES))
    if scenario == "changing-candidates":
        return _with_items(contexts, rng)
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
        "already-best": (means, with_floor(_best(means), 0.01)),
        "one-right-action": (_best(merit), with_floor(_best(merit + whim / 2), 0.2)),
    }[scenario]
    return Population(contexts, means, logger)


def _best(scores: Floats) -> Floats:
    """1 for each context's highest score, and 0 for the others."""
    return np.eye(ACTIONS)[scores.argmax(1)]


def _with_items(contexts: Floats, rng: Rng) -> Population:
    """Each context offers about a tenth of the items, and the logger has favourites among them."""
    items, taste = rng.standard_normal((ITEMS, ITEM_FEATURES)), rng.standard_normal((FEATURES, ITEM_FEATURES))
    is_offered = rng.random((CONTEXTS, ITEMS)) < 0.1
    is_offered[np.arange(CONTEXTS), rng.integers(ITEMS, size=CONTEXTS)] = True
    odds, means = is_offered * np.exp(0.5 * items[:, 0]), expit(contexts @ taste @ items.T / 4)
    return Population(contexts, means, odds / odds.sum(1, keepdims=True), lists_candidates=True, items=items)
