"""Guesses at each action's reward, which take noise out of a certificate. A poor guess never makes one false."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix, column_spreads, dense_columns

_MOST_FEATURES, _MOST_ACTIONS = 16, 32
_FEWEST_ROWS = 8
_LARGEST_WEIGHT = 20
_PENALTIES = np.geomspace(1, 1e6, 7)
# The terms that every fit has are few and often decisive, so they are penalised this much less than the features.
_MAIN_SCALE = 10


class RewardModel(Protocol):
    def guesses(self, batch: Played) -> Floats:
        """(n, K), in [0, 1]."""


@dataclass(frozen=True)
class ConstantGuess:
    reward: float

    def guesses(self, batch: Played) -> Floats:
        return np.full((len(batch), batch.decisions.candidates.width), self.reward)


class NoGuess:
    """Where the logger's support is unknown, no outcome depends on a guess. This saves making one."""

    def guesses(self, batch: Played) -> Floats:
        return np.zeros((len(batch), 1))


@dataclass(frozen=True)
class RidgeGuess:
    """A ridge regression of the reward on what is known of a row and an action.

    That is the action, the probabilities that the policy and the baseline give it, the policy's score for it, and the
    most telling features, alone and times the policy's probability. A good policy's own choice says much of the reward.
    """

    columns: Ints  # of the features that it uses
    limits: Floats  # (2, columns): later rows are clipped to the range that the fit saw
    by_action: Floats  # (K,), or one number for lists of any length
    by_table: Floats  # one for each of `_tables`
    by_feature: Floats  # (columns, 2): alone, and times the policy's probability

    @classmethod
    def fit(cls, earlier: Played) -> Self | ConstantGuess:
        """Each row counts in proportion to the noise that an error in its guess would cause."""
        from sklearn.linear_model import RidgeCV  # slow to import, and many calls do without it

        decisions = earlier.decisions
        theirs = decisions.propensities if earlier.baseline is None else earlier.baseline.logged
        stakes = np.hypot(earlier.policy.logged, earlier.policy.logged - theirs) / decisions.propensities
        weights = np.minimum(stakes, _LARGEST_WEIGHT) ** 2 * (1 if decisions.counts is None else decisions.counts)
        used = np.flatnonzero(weights > 1e-3 * weights.max(initial=0))
        if len(used) < _FEWEST_ROWS or np.ptp(decisions.rewards[used]) == 0:
            return ConstantGuess(float(np.average(decisions.rewards[used], weights=weights[used])) if len(used) else 0)
        earlier, weights = earlier[used], weights[used] / weights[used].mean()
        decisions = earlier.decisions

        columns = _most_correlated(decisions.features, decisions.rewards, weights)
        features = dense_columns(decisions.features, columns).astype(np.float64)
        totals = np.bincount(decisions.places, weights, decisions.candidates.width)
        actions = np.argsort(-totals, kind="stable")[:_MOST_ACTIONS]
        if decisions.candidates.listed is not None:
            # A list may have been reordered after the choice, with the chosen action first. So places must not count.
            actions = actions[:0]
        tables = np.column_stack([decisions.at_logged_action(table) for table in _tables(earlier)])
        chosen = earlier.policy.logged[:, None]
        design = np.hstack([tables, features, features * chosen, decisions.places[:, None] == actions])
        spreads = design.std(0)
        scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-9)
        scales[: tables.shape[1]] *= _MAIN_SCALE
        ridge = RidgeCV(_PENALTIES).fit(design * scales, decisions.rewards, weights)

        ends = np.cumsum([tables.shape[1], 2 * len(columns)])
        by_table, by_feature, by_common_action = np.split(ridge.coef_ * scales, ends)
        by_action = np.full(decisions.candidates.width if len(actions) else 1, ridge.intercept_)
        by_action[actions] += by_common_action
        limits = np.stack([features.min(0), features.max(0)])
        return cls(columns, limits, by_action, by_table, by_feature.reshape(2, -1).T)

    def guesses(self, batch: Played) -> Floats:
        features = dense_columns(batch.decisions.features, self.columns)
        alone, if_chosen = (np.clip(features, *self.limits) @ self.by_feature).T
        policy, *others = _tables(batch)
        guesses = policy * (self.by_table[0] + if_chosen)[:, None]
        guesses += alone[:, None]
        guesses += self.by_action
        for table, slope in zip(others, self.by_table[1:], strict=True):
            guesses += slope * table
        return guesses.clip(0, 1, out=guesses)


def _tables(batch: Played) -> list[Floats]:
    """What is known of each action in each row, as (n, K) arrays. The policy's probabilities come first."""
    theirs = batch.decisions.distribution if batch.baseline is None else batch.baseline.every
    policy = batch.policy.every
    if policy is None:
        policy = np.zeros((len(batch), batch.decisions.candidates.width))
    # Scores are often log-odds, so this logistic function makes them proportional to the reward.
    scores = None if batch.policy.scores is None else np.tanh(batch.policy.scores.astype(np.float32) / 2)
    return [table for table in (policy, theirs, scores) if table is not None]


def _most_correlated(features: Matrix, rewards: Floats, weights: Floats) -> Ints:
    spreads = column_spreads(features)
    surprises = (weights * (rewards - np.average(rewards, weights=weights))).astype(features.dtype)
    varying = np.flatnonzero(spreads > 1e-6)
    strengths = np.abs(surprises @ features)[varying] / spreads[varying]
    return varying[np.argsort(-strengths, kind="stable")[:_MOST_FEATURES]]
