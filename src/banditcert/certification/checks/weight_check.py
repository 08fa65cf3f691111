"""Checking the propensities against the weights of the policies that are being judged."""

from dataclasses import dataclass

import numpy as np

from banditcert.certification.checks.alarms import is_alarming, wealth_above_one
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.targets import Play, Played
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.sums import Sums
from banditcert.logs.log import Log

# The share of its due that a policy's weights must reach. If only they are known, it may play some unlogged actions.
_DUE, _DUE_IF_UNKNOWN = 0.99, 0.9


@dataclass
class WeightBets(Sums):
    """For the policy and any baseline: their weights' `totals`, and the wealth from betting `above` and `below`."""

    size: float
    totals: tuple[float, ...]
    above: tuple[Floats, ...]
    below: tuple[Floats, ...]

    def fault(self, log: Log) -> str | None:
        if log.spec.estimated:
            return None
        means, column = [total / self.size for total in self.totals], propensity_column(log)
        if is_alarming(list(map(Mixture().mixed, self.above))):
            return (
                f"The weights average {max(means):.3g}, where true propensities give at most 1. Check that the column "
                f"{column!r} holds the logger's own, unrounded, that no rows were filtered out, and that the policy "
                "was chosen without these rows and uses nothing that was recorded after the action."
            )
        if is_alarming([each for each in map(Mixture().mixed, self.below) if each > 0]):
            return (
                f"The weights average {min(means):.3g}: the policy agrees with the logged actions far less often than "
                f"the propensities in {column!r} say. It was probably trained on these rows, or uses something that "
                "was recorded after the action. Judge it on fresh rows. If it is given as the probability of each "
                "logged action and also plays actions outside the logger's support, give its probability of every "
                "action."
            )
        return None


class WeightCheck:
    """A tally that bets against the weights of policies that were fixed in advance.

    They average at most 1. Where the logger's support is known, so is the least that they can average.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._weights: list[list[Floats]] = []
        self._shortfalls: list[list[Floats]] = []
        self._users: list[Ints] = []
        self._counts: list[Floats] = []

    def add(self, batch: Played) -> None:
        decisions, plays = batch.decisions, [play for play in (batch.policy, batch.baseline) if play is not None]
        weights = [np.minimum(play.logged / decisions.propensities, 1e30) for play in plays]
        self._weights.append([each.astype(np.float32) for each in weights])
        if self._log.support.source != "unknown":
            self._shortfalls.append([self._shortfall(*each, decisions) for each in zip(plays, weights, strict=True)])
        if decisions.users is not None:
            self._users.append(decisions.users)
        if decisions.counts is not None:
            self._counts.append(decisions.counts)

    def bets(self) -> WeightBets:
        users = np.concatenate(self._users) if self._users else None
        counts = np.concatenate(self._counts) if self._counts else None
        heaviest = self._log.records.heaviest
        weights, shortfalls = (
            [*map(np.concatenate, zip(*each, strict=True))] for each in (self._weights, self._shortfalls)
        )
        return WeightBets(
            size=float(len(weights[0]) if counts is None else counts.sum()),
            totals=tuple(float(np.sum(each if counts is None else each * counts, dtype=float)) for each in weights),
            above=tuple(wealth_above_one(each, users, counts, heaviest) for each in weights),
            below=tuple(wealth_above_one(each, users, counts, heaviest) for each in shortfalls),
        )

    def _shortfall(self, play: Play, weights: Floats, decisions: Decisions) -> Floats:
        """1, plus how far each weight falls short of its due as a share of the largest that the row could have had."""
        least = self._log.support.least if decisions.distribution is None else decisions.distribution
        least = np.broadcast_to(least, (len(decisions), decisions.candidates.width))
        if play.every is None:
            is_full = ((least > 0) | ~(self._log.records.candidates(decisions.rows) >= 0)).all(1)
            due, largest = _DUE_IF_UNKNOWN * is_full, 1 / np.where(least > 0, least, 1).min(1)
        else:
            due = _DUE * np.einsum("ij,ij->i", play.every, least > 0)
            largest = (play.every / np.where(least > 0, least, np.inf)).max(1)
        return np.maximum(1 + (due - weights) / np.maximum(largest, 1), 0).astype(np.float32)


def propensity_column(log: Log) -> str:
    return log.spec.propensity or "p_<action>"
