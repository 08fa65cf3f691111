"""Small logs with a known true value, each made to test one thing that a limit must survive."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates, Decisions
from banditcert.policies.choice import draw

Rng = np.random.Generator
TABLE_ROWS, TRAP_ROWS = 6000, 1000


@dataclass(frozen=True)
class World:
    """A `DecisionSource`, and the question that is asked of the policy that always plays action 0.

    Attributes:
        truth: the true mean of that question's outcomes.
        deviation: the standard deviation of its plain importance-weighted outcome, where slack is measured.
    """

    decisions: Decisions
    truth: float
    question: str = "value"
    deviation: float = np.nan
    times: Floats | None = None

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        yield self.decisions[rows]

    @property
    def plain_outcomes(self) -> Floats:
        """Importance-weighted, with no reward model."""
        rewards = self.decisions.rewards
        earned = (self.decisions.actions == 0) / self.decisions.propensities * rewards
        return earned if self.question == "value" else earned + 1 - rewards

    def in_order(self, order: Ints) -> "World":
        """Just these rows, renumbered."""
        decisions = replace(self.decisions[order], rows=np.arange(len(order)))
        return replace(self, decisions=decisions, times=None if self.times is None else self.times[order])


def feedback(logger: Floats, means: Floats, rng: Rng, visits: int = 1) -> tuple[Ints, Floats]:
    """An action from each row of the logger, (n, K), and a reward of 1 at the chance in `means`.

    Each run of `visits` rows shares its luck.
    """
    actions, luck = draw(logger, rng), rng.random(len(logger)).repeat(visits)[: len(logger)]
    return actions, (luck < np.broadcast_to(means, logger.shape)[np.arange(len(logger)), actions]).astype(float)


def until_first(leaves: Floats, visits: int) -> Ints:
    """The rows that are seen if each user has a run of `visits` rows, and leaves at the first that is marked 1."""
    by_user = leaves.reshape(-1, visits)
    return np.flatnonzero(by_user.cumsum(1) == by_user)


def _logged(logger: Floats, means: Floats, rng: Rng, features: Floats | None = None, known: bool = True) -> Decisions:
    rows, (actions, rewards) = np.arange(len(logger)), feedback(logger, means, rng)
    return Decisions(
        rows=rows,
        features=np.ones((len(rows), 1), np.float32) if features is None else features.astype(np.float32),
        candidates=Candidates(logger.shape[1]),
        actions=actions,
        propensities=logger[rows, actions],
        rewards=rewards,
        distribution=logger if known else None,
    )


def _uniform(rows: int, actions: int) -> Floats:
    return np.full((rows, actions), 1 / actions)


def _ips(actions: int, value: float) -> Callable[[Rng], World]:
    def world(rng: Rng) -> World:
        decisions = _logged(_uniform(TABLE_ROWS, actions), np.array(value), rng, known=False)
        return World(decisions, value, deviation=np.sqrt(actions * value - value**2))

    return world


def _gain(rng: Rng) -> World:
    decisions = _logged(_uniform(TABLE_ROWS, 3), np.array([0.4, 0.3, 0.2]), rng, known=False)
    return World(decisions, 1.1, "gain", np.sqrt((4 * 0.4 + 0.3 + 0.2) / 3 - 0.1**2))


def _log_normal(rng: Rng) -> World:
    scale = 1e-3  # which keeps rewards under 1, but for a chance of 2e-12
    decisions = _logged(_uniform(TABLE_ROWS, 1), np.array(0.0), rng, known=False)
    decisions = replace(decisions, rewards=np.minimum(scale * rng.lognormal(size=TABLE_ROWS), 1))
    return World(decisions, scale * np.exp(0.5), deviation=scale * np.sqrt(np.e**2 - np.e))


OUTCOME_KINDS = {
    "IPS with ten actions, value 0.95": _ips(10, 0.95),
    "a fair coin": _ips(1, 0.5),
    "IPS with eight actions, 4% clicks": _ips(8, 0.04),
    "the gain over a logger of three arms": _gain,
    "log-normal": _log_normal,
}


def steady(rng: Rng) -> World:
    """Two even arms. A feature moves the rewards, so that a reward model has something to learn."""
    x = rng.uniform(-1, 1, (TRAP_ROWS, 1))
    return World(_logged(_uniform(TRAP_ROWS, 2), np.array([0.5, 0.4]) + 0.4 * x, rng, x), 0.5)


def sorted_by_reward(rng: Rng) -> World:
    world = steady(rng)
    return world.in_order(np.argsort(-world.decisions.rewards, kind="stable"))


def drifting(rng: Rng) -> World:
    """The reward falls from 0.35 to 0.05. The truth is its average."""
    means = np.linspace(0.35, 0.05, TRAP_ROWS)[:, None]
    return World(_logged(_uniform(TRAP_ROWS, 2), means, rng), 0.2, times=np.arange(TRAP_ROWS, dtype=float))


def without_support(rng: Rng) -> World:
    """In a quarter of the contexts the logger never plays action 0, which earns 0.8 elsewhere and nothing there."""
    is_barred = rng.random((TRAP_ROWS, 1)) < 0.25
    return World(_logged(np.where(is_barred, [0, 1], 0.5), np.where(is_barred, [0, 0.8], 0.8), rng), 0.6)


def leaving_on_a_reward(rng: Rng) -> World:
    """Each user has up to ten visits. Action 0 converts 18% of them, and ends the user's visits when it does."""
    users, visits = TRAP_ROWS // 5, 10
    decisions = _logged(_uniform(users * visits, 2), np.array([0.18, 0.2]), rng)
    world = World(replace(decisions, users=decisions.rows // visits), 0.18)
    return world.in_order(until_first((decisions.actions == 0) * decisions.rewards, visits))


def adapting(rng: Rng) -> World:
    """The logger all but drops action 0 whenever its record so far looks better than it really is."""
    batches: list[Decisions] = []
    taken = earned = 0.0
    for _ in range(50):
        share = 0.02 if earned - 0.5 * taken > 0.6 * np.sqrt(taken) else 0.5
        batches.append(batch := _logged(np.tile([share, 1 - share], (TRAP_ROWS // 50, 1)), np.array(0.5), rng))
        taken, earned = taken + (batch.actions == 0).sum(), earned + (batch.actions == 0) @ batch.rewards
    decisions = replace(Decisions.joined(batches), rows=np.arange(TRAP_ROWS))
    return World(decisions, 0.5, times=np.arange(TRAP_ROWS, dtype=float))


def contexts_in_pairs(rng: Rng) -> World:
    """Row i and row i + n/2 share a context, which a flexible reward model would memorise."""
    contexts = np.tile(rng.standard_normal((TRAP_ROWS // 2, 1)), (2, 1))
    return World(_logged(_uniform(TRAP_ROWS, 2), np.array(0.95), rng, contexts), 0.95)
