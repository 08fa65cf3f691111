"""What can be claimed of a policy, and the one number in each row on which a claim is tested.

Every claim is tested by a lower limit on a mean that is known to be at least 0. For the reward, that is the mean of

    at least    the policy's reward             with a baseline     1 + its reward - the baseline's
    at most     1 - the policy's reward                             1 - its reward + the baseline's

Let d(a) be the difference between two policies' probabilities, and c(a) any guess at the reward that was made before
the row was seen. With the logged action a_i, its propensity p and its reward r, the outcome

    Σ_a d(a) c(a) + d(a_i)/p · (r - c(a_i))

has the difference between their rewards as its mean. A good guess makes it far less noisy. The guess is clipped so that
the outcome is never more than a chosen depth below 0, which takes a known lower limit q(a) on the logger's
probabilities. Where q(a) is 0, the clip counts the action at its worst, so it is safe where the logger never goes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from banditcert.certification.targets import Play, Played
from banditcert.core.arrays import Floats, Mask
from banditcert.core.batching import RowBatch
from banditcert.core.decisions import Decisions
from banditcert.logs.log import Log

Finder: TypeAlias = Callable[[Log], Mask]


class Part(NamedTuple):
    """Some of a log's rows, and what finds the likes of them in any piece of it."""

    rows: Mask
    find: Finder

    @classmethod
    def of(cls, log: Log, find: Finder) -> Self:
        return cls(find(log), find)


def later_than(time: float) -> Finder:
    return lambda log: np.asarray(log.records.clock) > time


@dataclass(frozen=True)
class Guessed(RowBatch):
    """A batch with what is needed to guess at its rewards.

    Attributes:
        guesses: c, (n, places) in [0, 1].
        odds: q/(1 - q), as (n, places) or as one number.
        hidden_bias: Γ, if the logger's true odds of each action are only known to be within that factor of the log's.
    """

    played: Played
    guesses: Floats
    odds: Floats | float
    hidden_bias: float | None = None

    @property
    def has_only_weights(self) -> bool:
        """Whether all that is known of the policy, its baseline and the logger is the chance of the logged action."""
        baseline = self.played.baseline
        return (
            baseline is not None
            and baseline.every is None
            and self.played.policy.every is None
            and not np.any(self.odds)
        )

    @classmethod
    def of(
        cls, played: Played, guesses: Floats, least_propensity: Floats | float, hidden_bias: float | None = None
    ) -> Self:
        """q is the logger's distribution if the batch has it, and otherwise `least_propensity`."""
        decisions = played.decisions
        least = least_propensity if decisions.distribution is None else decisions.distribution
        if decisions.candidates.listed is not None:
            least = least * decisions.candidates.is_real
        return cls(played, guesses, least / (1 + 1e-9 - least), hidden_bias)

    def weighted(self, amounts: Floats) -> Floats:
        """(n,) amounts over their propensities. Under a hidden bias, each propensity is whichever makes that least."""
        propensities = self.played.decisions.propensities
        if self.hidden_bias is None:
            return amounts / propensities
        return amounts * (1 + (1 / propensities - 1) * np.where(amounts > 0, 1 / self.hidden_bias, self.hidden_bias))


@dataclass(frozen=True, eq=False)
class Claim:
    """That the policy's mean outcome is above a margin, or below it. Outcomes run from 0 to 1.

    Attributes:
        amounts: the outcome of each of the policy's actions, where the action alone decides it, as it does a cost.
            By default the outcome is the reward.
        is_upper: whether the mean is claimed to be below the margin, which takes an upper limit.
        has_baseline: whether it is about the mean reward less the baseline's.
        rows: for each row of the log, whether the claim covers it. By default it covers all that are certified.
        margin: what the limit must clear.
        hidden_bias: one to allow for, in place of the batch's.
        finders: they find its rows in each piece of a large log. It covers those that all of them do.
    """

    amounts: Floats | None = None
    is_upper: bool = False
    has_baseline: bool = False
    rows: Mask | None = None
    margin: float = 0.0
    hidden_bias: float | None = None
    finders: tuple[Finder, ...] = ()

    def holds(self, limit: float) -> bool:
        return limit < self.margin if self.is_upper else limit > self.margin

    def within(self, part: Part | None) -> Self:
        """The same claim, about only those of its rows that are in this part of the log."""
        if part is None:
            return replace(self)
        rows = part.rows if self.rows is None else part.rows & self.rows
        return replace(self, rows=rows, finders=(*self.finders, part.find))

    def limit(self, lowest: float) -> float:
        """The claim's own limit, from a lower limit on the mean of its `outcomes`."""
        if self.has_baseline:
            return max(1 - lowest, -1) if self.is_upper else min(lowest - 1, 1)
        return max(1 - lowest, 0) if self.is_upper else min(lowest, 1)

    def outcomes(self, batch: Guessed, depth: float) -> Floats:
        """(n,) outcomes that are never below -depth."""
        decisions, policy, baseline = batch.played.decisions, batch.played.policy, batch.played.baseline
        if self.hidden_bias is not None:
            batch = replace(batch, hidden_bias=self.hidden_bias)
        if self.amounts is not None:
            return _known(batch, policy, 1 - self.amounts if self.is_upper else self.amounts)
        if not self.has_baseline:
            return _reward(batch, policy, depth, self.is_upper)
        of_logger = decisions.distribution if batch.hidden_bias is None else None  # an estimate is not the logger
        theirs = of_logger if baseline is None else baseline.every
        if policy.every is not None and theirs is not None:
            # Where both play an action, its noise cancels.
            ahead, behind = (theirs, policy.every) if self.is_upper else (policy.every, theirs)
            return _difference(batch, ahead - behind, depth) + behind.sum(1)
        if baseline is None:
            logged = decisions.rewards if self.is_upper else 1 - decisions.rewards
            return _reward(batch, policy, depth, self.is_upper) + logged
        half = depth / 2
        apart = _reward(batch, policy, half, self.is_upper) + _reward(batch, baseline, half, not self.is_upper)
        if not batch.has_only_weights:
            return apart
        # A weight less 1 has a mean of at most 0. Where the logger mixes the two, it cancels the other's noise.
        return apart + depth * (batch.weighted((baseline if self.is_upper else policy).logged) - 1)


VALUE, VALUE_AT_MOST = Claim(), Claim(is_upper=True)
BETTER, WORSE = Claim(has_baseline=True), Claim(has_baseline=True, is_upper=True)
ON_REWARD = (VALUE, VALUE_AT_MOST, BETTER, WORSE)


@dataclass(frozen=True)
class Limits:
    """Those of the claims `ON_REWARD`, in that order. The defaults claim nothing."""

    lower: float = 0.0
    upper: float = 1.0
    gain_lower: float = -1.0
    gain_upper: float = 1.0

    def claiming_no_verdict(self) -> Self:
        """Widening a limit keeps it true."""
        return replace(self, gain_lower=min(self.gain_lower, 0), gain_upper=max(self.gain_upper, 0))

    def ordered(self) -> Self:
        """A lower and an upper limit can cross, if one of them is wrong. Swapping them widens both."""
        return type(self)(*sorted((self.lower, self.upper)), *sorted((self.gain_lower, self.gain_upper)))


def divided(delta: float, limits: int) -> float:
    """The δ of each of several limits, if one of them is then picked by its result, or if they are added up.

    Claims that must all hold need no division: a wrong "all hold" takes one particular wrong limit.
    """
    return delta / limits


def doubly_robust(decisions: Decisions, probabilities: Floats, guesses: Floats) -> Floats:
    """The outcome of one policy's reward with no clip. It makes a good estimate, but no limit can rest on it."""
    guessed = probabilities * guesses
    return np.einsum("ia->i", guessed) + _surprise(decisions, probabilities, guessed) / decisions.propensities


def _known(batch: Guessed, play: Play, amounts: Floats) -> Floats:
    """Play that is not known counts as 0, which is its worst."""
    decisions = batch.played.decisions
    if play.own is not None:  # it may have actions that the log lacks
        return play.own @ amounts
    if play.every is None:
        return batch.weighted(play.logged * amounts[decisions.actions])
    return (play.every * amounts[decisions.candidates.numbers]).sum(1)


def _reward(batch: Guessed, play: Play, depth: float, is_shortfall: bool) -> Floats:
    decisions = batch.played.decisions
    if play.every is None or depth == 0:
        return batch.weighted(play.logged * (1 - decisions.rewards if is_shortfall else decisions.rewards))
    if is_shortfall:
        return _difference(batch, -play.every, depth) + play.every.sum(1)
    return _difference(batch, play.every, depth)


def _difference(batch: Guessed, difference: Floats, depth: float) -> Floats:
    # Let u be d·c where d > 0, and |d|(1 - c) where d < 0. The outcome is at least u - u/p for the logged action,
    # so it is enough to keep u under depth × q/(1 - q). For either sign, that is this one limit on d·c.
    room = depth / (batch.hidden_bias or 1) * batch.odds
    guessed = np.minimum(difference * batch.guesses, np.minimum(difference, 0) + room)
    return np.einsum("ia->i", guessed) + batch.weighted(_surprise(batch.played.decisions, difference, guessed))


def _surprise(decisions: Decisions, difference: Floats, guessed: Floats) -> Floats:
    return decisions.at_logged_action(difference) * decisions.rewards - decisions.at_logged_action(guessed)
