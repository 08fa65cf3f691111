"""What a policy's importance weights show: how well the log covers it, and the usual estimates of its value."""

import math

import numpy as np

from banditcert import estimators
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints
from banditcert.core.sums import Sums, added
from banditcert.logs.records import Records

_LISTED_WEIGHTS, _LOWEST_POWER = 5, -10


class Weights(Sums):
    """A tally over about `all_rows` rows of a log with `action_count` actions. No limit depends on it."""

    settings = ("_all_rows",)

    def __init__(self, all_rows: int, action_count: int) -> None:
        self._all_rows, self.rows, self.rewarded = all_rows, 0, 0
        self._heaviest: list[tuple[float, int]] = []  # a weight, and its row's position
        self._named: list[tuple[float, int, float]] = []
        self.powers: dict[int, int] = {}  # rows, by the power of two just above their weight
        # In the rest, each row counts by its sampling weight.
        self._logged = np.zeros(action_count)
        self._played: Floats | None = None
        self._totals = dict.fromkeys(_estimates(*np.ones((3, 1)), rows=1), 0.0)
        self.size = self._sum = 0.0
        self._squares = np.zeros(3)  # of the sampling weights, times the 0th, 1st and 2nd power of the others

    def add(self, batch: Played) -> None:
        decisions, play = batch.decisions, batch.policy
        weights = play.logged / decisions.propensities
        counts = np.ones(len(decisions)) if decisions.counts is None else decisions.counts
        if len(rewarded := np.flatnonzero(decisions.rewards != 0)):  # the others add nothing
            data = (each[rewarded] for each in (decisions.rewards * counts, play.logged, decisions.propensities))
            for name, mean in _estimates(*data, rows=self._all_rows).items():
                self._totals[name] += mean * len(rewarded)
        counted = counts * weights
        self.size += float(counts.sum())
        self._sum += float(counted.sum())
        self._squares += counts @ counts, counts @ counted, counted @ counted
        self.rows += len(batch)
        self.rewarded += len(rewarded)
        np.add.at(self._logged, decisions.actions, counts)
        if (played := play.every if play.own is None else play.own) is not None:
            listed = decisions.candidates.listed if play.own is None else None
            if self._played is None:
                self._played = np.zeros(played.shape[1] if listed is None else len(self._logged))
            if listed is None:
                self._played += counts @ played
            else:  # an empty place adds 0
                np.add.at(self._played, listed.ravel(), (played * counts[:, None]).ravel())
        self._note_sizes(weights, decisions.rows)

    def name_rows(self, records: Records) -> None:
        """Look the rows with the largest weights up, while their piece of the log is at hand."""
        self._named = [(each, int(records.in_source(row)), float(records.rewards[row])) for each, row in self._heaviest]

    @property
    def largest(self) -> list[tuple[float, int, float]]:
        """The largest few weights, each with its row's position in the source and its reward."""
        return sorted(self._named, reverse=True)[:_LISTED_WEIGHTS]

    @property
    def logged(self) -> Floats:
        """The logger's decisions that took each of the log's actions. They add up to `rows`."""
        return self._logged * (self.rows / self.size)

    @property
    def played(self) -> Floats | None:
        """The policy's total probability of each of its own actions, if that is known."""
        return None if self._played is None else self._played * (self.rows / self.size)

    @property
    def estimates(self) -> dict[str, float]:
        ratio = self._totals["ips"] / self._sum if self._sum else 0.0
        return {name: total / self.size for name, total in self._totals.items()} | {"self-normalised": ratio}

    @property
    def effective_sample_size(self) -> float:
        return float(self._sum**2 / self._squares[2]) if self._squares[2] else 0.0

    @property
    def mean(self) -> float:
        return self._sum / self.size

    @property
    def standard_error(self) -> float:
        """Of the mean weight."""
        return math.sqrt(max(float(np.dot(self._squares, [self.mean**2, -2 * self.mean, 1])), 0)) / self.size

    def _note_sizes(self, weights: Floats, rows: Ints) -> None:
        lightest = self._heaviest[-1][0] if len(self._heaviest) == _LISTED_WEIGHTS else 0
        top = np.flatnonzero(weights >= lightest)
        top = top[np.argsort(weights[top], kind="stable")[-_LISTED_WEIGHTS:]]
        listed = zip(weights[top].tolist(), rows[top].tolist(), strict=True)
        self._heaviest = sorted([*self._heaviest, *listed], reverse=True)[:_LISTED_WEIGHTS]
        counts = np.bincount(np.frexp(np.maximum(weights, 2.0**_LOWEST_POWER) * (1 - 1e-9))[1] - _LOWEST_POWER)
        self.powers = added(self.powers, {int(each) + _LOWEST_POWER: int(counts[each]) for each in counts.nonzero()[0]})


def _estimates(rewards: Floats, target: Floats, logging: Floats, *, rows: int) -> dict[str, float]:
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
