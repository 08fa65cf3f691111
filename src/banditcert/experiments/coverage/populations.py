"""Finite populations, in which the value of any policy is a sum and so is known exactly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.seeds import derive_seed
from banditcert.logs.log import Log
from banditcert.policies.choice import draw, with_floor
from banditcert.serving.policy import Policy

CONTEXTS, FEATURES, ACTIONS, VISITS = 500, 12, 4, 5
ITEMS, ITEM_FEATURES = 60, 3


@dataclass(frozen=True)
class Population:
    contexts: Floats  # (CONTEXTS, FEATURES), equally likely
    means: Floats  # (CONTEXTS, ACTIONS): the chance of a reward
    logger: Floats  # (CONTEXTS, ACTIONS)
    items: Floats | None = None  # (ITEMS, ITEM_FEATURES), if those are the actions

    @property
    def candidates(self) -> list[Ints]:
        """For each context, the actions that the logger may take."""
        return [np.flatnonzero(row) for row in self.logger]

    def played_by(self, policy: Policy, candidates: list[Ints] | None = None) -> Floats:
        """The policy's probability of each action in each context."""
        if candidates is None:
            return policy.probabilities(self.contexts)
        played = np.zeros_like(self.logger)
        for row, listed, found in zip(
            played, candidates, policy.probabilities(self.contexts, candidates=candidates), strict=True
        ):
            row[listed] = found[: len(listed)]
        return played

    def value(self, probabilities: Floats) -> float:
        return float((probabilities * self.means).sum(1).mean())

    def rounds(self, count: int, rng: np.random.Generator, visits: int = 1) -> tuple[Array, ...]:
        """Context indices, actions, rewards and the logger's rows. A user's `visits` share a context and luck."""
        who, luck = rng.integers(CONTEXTS, size=count).repeat(visits)[:count], rng.random(count).repeat(visits)[:count]
        actions = draw(self.logger[who], rng)
        return who, actions, (luck < self.means[who, actions]).astype(float), self.logger[who]

    def always(self, action: int) -> Floats:
        """The probabilities of the policy that plays one action."""
        return np.tile(np.eye(ACTIONS)[action], (CONTEXTS, 1))

    def log(self, count: int, rng: np.random.Generator, known: str = "all", is_sorted: bool = False) -> Log:
        """`known` says which propensities it has: "all", those of the "taken" actions, or those and the "least"."""
        rounds = self.rounds(count, rng)
        order = np.argsort(-rounds[2]) if is_sorted else np.arange(count)
        who, actions, rewards, logger = (values[order] for values in rounds)
        if known == "all":
            return Log(self.contexts[who], actions, rewards, logger)
        least = float(self.logger.min()) if known == "least" else 0
        taken = logger[np.arange(count), actions]
        return Log(self.contexts[who], actions, rewards, taken, action_ids=range(ACTIONS), min_propensity=least or None)

    def log_with_candidates(self, count: int, rng: np.random.Generator, items: Floats | None) -> Log:
        who, actions, rewards, logger = self.rounds(count, rng)
        candidates, propensities = [np.flatnonzero(row) for row in logger], [row[row > 0] for row in logger]
        ids = range(ITEMS)
        return Log(
            self.contexts[who], actions, rewards, propensities, action_ids=ids, items=items, candidates=candidates
        )

    def log_of_users_who_leave(self, count: int, rng: np.random.Generator) -> Log:
        """Each visit has a context of its own. A user leaves at the first reward, or after VISITS visits."""
        who, *feedback = self.rounds(count - count % VISITS, rng)
        rewards = feedback[1].reshape(-1, VISITS)
        seen = np.flatnonzero(rewards.cumsum(1) == rewards)
        return Log(self.contexts[who[seen]], *(values[seen] for values in feedback), groups=seen // VISITS)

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


def _with_items(contexts: Floats, rng: np.random.Generator) -> Population:
    """Each context offers about a tenth of the items, and the logger has favourites among them."""
    items, taste = rng.standard_normal((ITEMS, ITEM_FEATURES)), rng.standard_normal((FEATURES, ITEM_FEATURES))
    is_offered = rng.random((CONTEXTS, ITEMS)) < 0.1
    is_offered[np.arange(CONTEXTS), rng.integers(ITEMS, size=CONTEXTS)] = True
    odds = is_offered * np.exp(0.5 * items[:, 0])
    return Population(contexts, expit(contexts @ taste @ items.T / 4), odds / odds.sum(1, keepdims=True), items)
