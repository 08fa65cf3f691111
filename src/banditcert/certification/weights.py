"""What a policy's importance weights show: how well the log covers it, and the usual estimates of its value."""

import math
from collections import Counter

import numpy as np

from banditcert import estimators
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints

_LISTED_WEIGHTS, _LOWEST_POWER = 5, -10


class Weights:
    """A tally over `rows` rows of a log with `action_count` actions. No limit depends on it."""

    def __init__(self, rows: int, action_count: int) -> None:
        self.rows, self.rewarded = rows, 0
        self.largest: list[tuple[float, int]] = []  # a weight, and its row's position
        self.powers: Counter[int] = Counter()  # rows, by the power of two just above their weight
        # In the rest, each row counts by its sampling weight.
        self._logged, self._played = np.zeros(action_count), np.zeros(0)
        self._totals: dict[str, float] = {}
        self._size = self._sum = 0.0
        self._squares = np.zeros(3)  # of the sampling weights, times the 0th, 1st and 2nd power of the others

    def add(self, batch: Played) -> None:
        decisions, play = batch.decisions, batch.policy
        weights = play.logged / decisions.propensities
        counts = np.ones(len(decisions)) if decisions.counts is None else decisions.counts
        means = _estimates(decisions.rewards * counts, play.logged, decisions.propensities, self.rows)
        for name, mean in means.items():
            self._totals[name] = self._totals.get(name, 0) + mean * len(decisions)
        counted = counts * weights
        self._size += float(counts.sum())
        self._sum += float(counted.sum())
        self._squares += counts @ counts, counts @ counted, counted @ counted
        self.rewarded += int(np.count_nonzero(decisions.rewards))
        np.add.at(self._logged, decisions.actions, counts)
        if (played := play.every if play.own is None else play.own) is not None:
            listed = decisions.candidates.listed if play.own is None else None
            if not len(self._played):
                self._played = np.zeros(played.shape[1] if listed is None else len(self._logged))
            if listed is None:
                self._played += counts @ played
            else:  # an empty place adds 0
                np.add.at(self._played, listed.ravel(), (played * counts[:, None]).ravel())
        self._note_sizes(weights, decisions.rows)

    @property
    def logged(self) -> Floats:
        """The logger's decisions that took each of the log's actions. They add up to `rows`."""
        return self._logged * (self.rows / self._size)

    @property
    def played(self) -> Floats | None:
        """The policy's total probability of each of its own actions, if that is known."""
        return self._played * (self.rows / self._size) if len(self._played) else None

    @property
    def estimates(self) -> dict[str, float]:
        ratio = self._totals["ips"] / self._sum if self._sum else 0.0
        return {name: total / self._size for name, total in self._totals.items()} | {"self-normalised": ratio}

    @property
    def effective_sample_size(self) -> float:
        return float(self._sum**2 / self._squares[2]) if self._squares[2] else 0.0

    @property
    def mean(self) -> float:
        return self._sum / self._size

    @property
    def standard_error(self) -> float:
        """Of the mean weight."""
        return math.sqrt(max(float(np.dot(self._squares, [self.mean**2, -2 * self.mean, 1])), 0)) / self._size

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
