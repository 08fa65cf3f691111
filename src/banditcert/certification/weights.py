"""What a policy's importance weights show: how well the log covers it, and the usual estimates of its value."""

import math
from collections import Counter

import numpy as np

from banditcert import estimators
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions

_LISTED_WEIGHTS, _LOWEST_POWER = 5, -10


class Weights:
    """A tally over `rows` rows of a log with `action_count` actions. No limit depends on it."""

    def __init__(self, rows: int, action_count: int) -> None:
        self.rows, self.rewarded = rows, 0
        self.logged = np.zeros(action_count)  # the logger's decisions that took each of the log's actions
        self.played: Floats | None = None  # the policy's total probability of each of its own actions, if known
        self.largest: list[tuple[float, int]] = []  # a weight, and its row's position
        self.powers: Counter[int] = Counter()  # rows, by the power of two just above their weight
        self._means: dict[str, float] = {}
        self._sum = self._square_sum = 0.0

    def add(self, batch: Played) -> None:
        decisions, play = batch.decisions, batch.policy
        weights = play.logged / decisions.propensities
        for name, mean in _estimates(decisions.rewards, play.logged, decisions.propensities, self.rows).items():
            self._means[name] = self._means.get(name, 0) + mean * len(decisions) / self.rows
        self._sum += float(weights.sum())
        self._square_sum += float(weights @ weights)
        self.rewarded += int(np.count_nonzero(decisions.rewards))
        np.add.at(self.logged, decisions.actions, 1.0)
        if play.own is not None:
            self.played = play.own.sum(0) + (0 if self.played is None else self.played)
        elif play.every is not None:
            self._add_by_action(decisions, play.every)
        self._note_sizes(weights, decisions.rows)

    @property
    def estimates(self) -> dict[str, float]:
        ratio = self._means["ips"] / self.mean if self.mean else 0.0
        return self._means | {"self-normalised": ratio}

    @property
    def effective_sample_size(self) -> float:
        return self._sum**2 / self._square_sum if self._square_sum else 0.0

    @property
    def mean(self) -> float:
        return self._sum / self.rows

    @property
    def standard_error(self) -> float:
        """Of the mean weight."""
        return math.sqrt(max(self._square_sum / self.rows - self.mean**2, 0) / self.rows)

    def _add_by_action(self, decisions: Decisions, every: Floats) -> None:
        if self.played is None:
            self.played = np.zeros(len(self.logged))
        if decisions.candidates.listed is None:
            self.played += every.sum(0)
        else:  # an empty place adds 0
            np.add.at(self.played, decisions.candidates.listed.ravel(), every.ravel())

    def _note_sizes(self, weights: Floats, rows: Ints) -> None:
        top = np.argpartition(weights, -min(_LISTED_WEIGHTS, len(weights)))[-_LISTED_WEIGHTS:]
        listed = zip(weights[top].tolist(), rows[top].tolist(), strict=True)
        self.largest = sorted([*self.largest, *listed], reverse=True)[:_LISTED_WEIGHTS]
        powers, counts = np.unique(np.ceil(np.log2(weights.clip(2.0**_LOWEST_POWER)) - 1e-9), return_counts=True)
        self.powers.update(dict(zip(powers.astype(int).tolist(), counts.tolist(), strict=True)))


def _estimates(rewards: Floats, target: Floats, logging: Floats, rows: int) -> dict[str, float]:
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
    }
