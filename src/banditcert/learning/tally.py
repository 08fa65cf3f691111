"""What a policy's importance weights show, gathered a batch of rows at a time."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from banditcert import estimators
from banditcert.arrays import Floats, Ints
from banditcert.bounds.betting import Outcomes
from banditcert.logs.log import Log

_LISTED_WEIGHTS, _LOWEST_POWER = 5, -10


@dataclass(frozen=True)
class Limits:
    """One-sided limits on a policy's value and on its gain over the logger, for rewards in [0, 1]."""

    lower: float = 0.0
    upper: float = 1.0
    gain_lower: float = -1.0
    gain_upper: float = 1.0


class Bets:
    """Betting limits from independent units, each a row or a user's mean over their rows.

    With importance weights w, `earned` is w·r and `missed` is w·(1 - r). Where the policy plays actions that the
    logger cannot, both lose mass, which only widens the limits.
    """

    def __init__(self) -> None:
        self.units, self.sums = 0, np.zeros(3)
        self._outcomes = [Outcomes() for _ in range(4)]

    def add(self, earned: Floats, missed: Floats, rewards: Floats) -> None:
        self.units += len(rewards)
        self.sums += earned.sum(), missed.sum(), rewards.sum()
        for tally, outcomes in zip(
            self._outcomes, (earned, missed, earned + (1 - rewards), missed + rewards), strict=True
        ):
            tally.add(outcomes)

    @property
    def logging_value(self) -> float:
        return float(self.sums[2] / self.units)

    @property
    def estimate(self) -> float:
        """Self-normalised; the logger's value if no row has any weight."""
        earned, missed, _ = self.sums
        return float(earned / (earned + missed)) if earned + missed else self.logging_value

    def limits(self, delta: float) -> Limits:
        """True for a policy that was fixed before these rows were seen."""
        value, shortfall, gain, loss = (outcomes.lower_limit(delta) for outcomes in self._outcomes)
        return Limits(min(value, 1), max(1 - shortfall, 0), min(gain - 1, 1), max(1 - loss, -1))


class Tally:
    """Takes each of `rows` rows of the log once."""

    def __init__(self, log: Log, rows: int) -> None:
        self.log, self.rows, self.rewarded = log, rows, 0
        self.logged = np.zeros(len(log.action_ids), np.int64)
        self.played: Floats | None = None  # the policy's total probability of each of its actions, if known
        self.largest: list[tuple[float, int]] = []  # weight, position
        self.weight_powers: Counter[int] = Counter()
        self._means: dict[str, float] = {}
        self._weight_sum = self._square_sum = 0.0
        self._bets, groups = Bets(), log.records.groups
        self._by_group = np.zeros((4, 0 if groups is None else groups.max() + 1))

    def add(self, positions: Ints, target: Floats, model: tuple[Floats, Floats] | None = None) -> None:
        """`target` is the policy's probability of each logged action. `model` is as `doubly_robust` takes it."""
        records = self.log.records
        rewards, logging = self.log.unit_rewards(positions), records.propensities[positions]
        weights = target / logging
        for name, mean in _estimates(rewards, target, logging, self.rows, model).items():
            self._means[name] = self._means.get(name, 0) + mean * len(positions) / self.rows
        self._weight_sum += float(weights.sum())
        self._square_sum += float(weights @ weights)
        self.rewarded += int(np.count_nonzero(rewards))
        self.logged += np.bincount(records.actions[positions], minlength=len(self.logged))
        top = np.argpartition(weights, -min(_LISTED_WEIGHTS, len(weights)))[-_LISTED_WEIGHTS:]
        listed = zip(weights[top].tolist(), positions[top].tolist(), strict=True)
        self.largest = sorted([*self.largest, *listed], reverse=True)[:_LISTED_WEIGHTS]
        powers, counts = np.unique(np.ceil(np.log2(weights.clip(2.0**_LOWEST_POWER)) - 1e-9), return_counts=True)
        self.weight_powers.update(dict(zip(powers.astype(int).tolist(), counts.tolist(), strict=True)))

        # A cap only lowers the outcomes, so the limits stay true, and no single row can win the bet.
        capped = np.minimum(weights, self.rows)
        outcomes = capped * rewards, capped * (1 - rewards), rewards
        if records.groups is None:
            self._bets.add(*outcomes)
        else:
            for sums, values in zip(self._by_group, (*outcomes, np.ones(len(rewards))), strict=True):
                np.add.at(sums, records.groups[positions], values)

    def add_played(self, probabilities: Floats) -> None:
        self.played = probabilities.sum(0) + (0 if self.played is None else self.played)

    def bets(self) -> Bets:
        if self.log.records.groups is None:
            return self._bets
        seen, bets = self._by_group[:, self._by_group[3] > 0], Bets()
        bets.add(*(seen[:3] / seen[3]))
        return bets

    @property
    def estimates(self) -> dict[str, float]:
        ratio = self._means["ips"] / self.mean_weight if self.mean_weight else 0.0
        return self._means | {"self-normalised": ratio}

    @property
    def effective_sample_size(self) -> float:
        return self._weight_sum**2 / self._square_sum if self._square_sum else 0.0

    @property
    def mean_weight(self) -> float:
        return self._weight_sum / self.rows

    @property
    def mean_weight_error(self) -> float:
        return math.sqrt(max(self._square_sum / self.rows - self.mean_weight**2, 0) / self.rows)


def _estimates(
    rewards: Floats, target: Floats, logging: Floats, rows: int, model: tuple[Floats, Floats] | None
) -> dict[str, float]:
    """The estimators that are means over rows, with settings that depend on the number of rows alone."""
    data, tau, root = (rewards, target, logging), rows**-0.25, math.sqrt(rows + 1)
    return {
        "ips": estimators.ips(*data),
        "ips-min": estimators.ips_min(*data, root),
        "ips-max": estimators.ips_max(*data, tau),
        "ips-alpha": estimators.ips_alpha(*data, 1 - tau),
        "ips-beta": estimators.ips_beta(*data, 1 - tau),
        "su": estimators.su(*data, root),
        "metelli": estimators.metelli(*data, 1 / root),
    } | ({"doubly-robust": estimators.doubly_robust(*data, *model)} if model else {})
