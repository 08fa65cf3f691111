"""Betting limits for a policy that was fixed before these rows were seen."""

import numpy as np

from banditcert.certification.betting import Outcomes
from banditcert.certification.limits import Limits
from banditcert.certification.targets import Play
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions


class Evidence:
    """A tally of independent units, each a row or a user's mean over their rows.

    With importance weights w, a row earns w·r and misses w·(1 - r). Where the policy plays actions that the logger
    cannot, both lose mass, which only widens the limits.
    """

    def __init__(self, rows: int, users: int | None = None) -> None:
        self._rows, self.units, self._sums = rows, 0, np.zeros(3)
        self._outcomes = [Outcomes() for _ in range(4)]
        self._by_user = np.zeros((4, users or 0))

    def add(self, decisions: Decisions, play: Play) -> None:
        # A cap only lowers the outcomes, so the limits stay true, and no single row can win the bet.
        weights, rewards = np.minimum(play.logged / decisions.propensities, self._rows), decisions.rewards
        outcomes = weights * rewards, weights * (1 - rewards), rewards
        if decisions.users is None:
            self._add_units(*outcomes)
        else:
            for sums, values in zip(self._by_user, (*outcomes, np.ones(len(rewards))), strict=True):
                np.add.at(sums, decisions.users, values)

    def finish(self) -> None:
        """Call this once, after the last batch."""
        seen = self._by_user[:, self._by_user[3] > 0]
        self._add_units(*(seen[:3] / seen[3]))

    @property
    def logging_value(self) -> float:
        return float(self._sums[2] / self.units)

    @property
    def estimate(self) -> float:
        """Self-normalised; the logger's value if no row has any weight."""
        earned, missed, _ = self._sums
        return float(earned / (earned + missed)) if earned + missed else self.logging_value

    def limits(self, delta: float) -> Limits:
        value, shortfall, gain, loss = (outcomes.lower_limit(delta) for outcomes in self._outcomes)
        return Limits(min(value, 1), max(1 - shortfall, 0), min(gain - 1, 1), max(1 - loss, -1))

    def _add_units(self, earned: Floats, missed: Floats, rewards: Floats) -> None:
        self.units += len(rewards)
        self._sums += earned.sum(), missed.sum(), rewards.sum()
        questions = earned, missed, earned + (1 - rewards), missed + rewards
        for tally, outcomes in zip(self._outcomes, questions, strict=True):
            tally.add(outcomes)
