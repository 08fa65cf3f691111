"""The rounds of logging and learning, and which rows may certify when each logger depends on the rows before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from banditcert import Log, Policy, learn
from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import stream
from banditcert.experiments.data.dataset import Dataset
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import draw
from banditcert.policies.linear import LinearPolicy

# How a method uses the rows so far, and why its certificate holds:
# - in time order: it trains on the early rows, and bets on the late ones. Bets allow for a logger that adapts.
# - latest: a bound takes the last round alone, whose rows are independent given the earlier ones. Those reach it
#   through its prior, which is the policy that is deployed.
# - pooled: a bound takes them all, and keeps the first prior. Its proof must allow for a logger that adapts.
Scheme: TypeAlias = Literal["in time order", "latest", "pooled"]
_CHUNK_ROWS = 10_000


@dataclass(frozen=True)
class World:
    """Contexts are drawn with replacement from the `population`, some training rows. So a policy's value is exact."""

    data: Dataset
    population: Ints
    logger_weights: Floats  # (K, d) of the first logger, a softmax, which did not see the population

    def value(self, policy: Policy | LinearPolicy) -> float:
        chunks = np.split(self.population, range(_CHUNK_ROWS, len(self.population), _CHUNK_ROWS))
        total = sum(_rewards(policy, self.data.x_train[rows], self.data.y_train[rows]).sum() for rows in chunks)
        return float(total / len(self.population))

    def test_reward(self, policy: Policy) -> float:
        return float(_rewards(policy, self.data.x_test, self.data.y_test).mean())


def deploy(
    world: World, rounds: int, budget: int, delta: float, seed: int, method: str, scheme: Scheme, **options: Any
) -> Iterator[dict[str, Any]]:
    """A result for each round: the last policy logs its share of the budget, and the next is learned and certified.

    The rounds share δ, so all their certificates hold together, and one may stop at any of them.
    """
    drawn = stream(seed, "contexts").choice(world.population, budget)
    contexts, labels = world.data.x_train[drawn], world.data.y_train[drawn]
    actions, distribution = np.empty(budget, int), np.empty((budget, world.data.actions))
    policy: Policy | LinearPolicy = LinearPolicy("softmax", world.logger_weights)
    logging_reward, prior, rng = world.value(policy), world.logger_weights, stream(seed, "actions")
    for number in range(1, rounds + 1):
        start, stop = budget * (number - 1) // rounds, budget * number // rounds
        distribution[start:stop] = policy.probabilities(contexts[start:stop])
        actions[start:stop] = draw(distribution[start:stop], rng)
        rewards = (actions[:stop] == labels[:stop]).astype(float)

        rows = np.arange(start if scheme == "latest" else 0, stop)
        times = rows if scheme == "in time order" and number > 1 else False
        log = Log(contexts[rows], actions[rows], rewards[rows], distribution[rows], times=times, groups=False)
        as_a_bound: dict[str, Any] = {} if scheme == "in time order" else {"prior": prior, "policy": "gaussian"}
        policy = learn(log, method, delta=delta / rounds, seed=seed, **options | as_a_bound).policy
        if scheme == "latest":
            prior = _as_prior(policy)
        yield {
            "round": number,
            "rows": stop,
            "logging_reward": logging_reward,
            "earned": float(rewards.mean()),
            "value": world.value(policy),
            "reward": world.test_reward(policy),
            "certified_reward": policy.certificate.lower,
            "certified_by": policy.certificate.certified_by,
        }


def _as_prior(policy: Policy) -> Floats:
    """A prior has σ = 1. A Gaussian policy plays the same when its mean and its σ are scaled alike."""
    assert isinstance(policy.scorer, LinearScorer)
    return policy.scorer.weights / policy.rule.sigma


def _rewards(policy: Policy | LinearPolicy, contexts: Floats, labels: Ints) -> Floats:
    return policy.probabilities(contexts)[np.arange(len(labels)), labels]
