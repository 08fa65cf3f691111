"""EconML's doubly robust policy forest.

EconML fits its own propensity and reward models, on the contexts followed by any controls W. The logger's distribution
goes in as W, from where the propensity model reads it back. The reward model and the forest see only the contexts.
It never plays an action with fewer than four training rounds.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from econml.policy import DRPolicyForest
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.experiments.leaderboard.peers import Play, choose, outcome_of
from banditcert.experiments.leaderboard.problem import Outcome, Problem, Stopwatch

_FEWEST_ROUNDS = 4  # of an action: LightGBM needs two in each of the two folds
_FEATURES_PER_BOOSTED_TREE = 100  # which keeps the reward model quick on images


@dataclass(frozen=True)
class _Setting:
    max_features: int
    honest: bool

    def __str__(self) -> str:
        return f"max_features={self.max_features} honest={self.honest}"


def run(problem: Problem, trees: int, boosting_rounds: int, most_per_split: int, trial_share: float) -> Outcome:
    """Train the forest with its best setting. The clock covers training and predicting the log's rounds."""
    features, clock = problem.contexts.shape[1], Stopwatch()
    per_split = min(features, most_per_split), math.isqrt(features)
    settings = [_Setting(count, honest) for count in per_split for honest in (True, False)]
    train_small = partial(_train, problem, clock, round(trial_share * trees), round(trial_share * boosting_rounds))
    train = partial(_train, problem, clock, trees, boosting_rounds)
    return outcome_of(problem, choose(problem, settings, train_small), train, clock)


def _train(problem: Problem, clock: Stopwatch, trees: int, boosting_rounds: int, setting: _Setting, rows: Ints) -> Play:
    playable = np.flatnonzero(np.bincount(problem.actions[rows]) >= _FEWEST_ROUNDS)
    if len(playable) < 2:
        raise InputError(f"EconML's forest needs two actions with at least {_FEWEST_ROUNDS} training rounds each.")
    rows = rows[np.isin(problem.actions[rows], playable)]
    seed = problem.seed % 2**31
    forest = DRPolicyForest(
        model_propensity=_KnownPropensities(),
        model_regression=_BoosterForEachAction(len(playable), boosting_rounds, seed),
        n_estimators=trees,
        max_features=setting.max_features,
        honest=setting.honest,
        n_jobs=1,
        random_state=seed,
    )
    with clock.running():
        controls = problem.distribution[rows][:, playable]
        forest.fit(problem.rewards[rows], problem.actions[rows], X=problem.contexts[rows], W=controls)

    def play(contexts: Floats) -> Floats:
        with clock.running():
            return np.eye(problem.action_count)[playable[forest.predict(contexts)]]

    return play


class _KnownPropensities(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Its inputs are the contexts, then the logger's K probabilities."""

    def fit(self, inputs: Floats, actions: Ints) -> Self:
        self.classes_ = np.unique(actions)
        return self

    def predict_proba(self, inputs: Floats) -> Floats:
        return inputs[:, -len(self.classes_) :]

    def predict(self, inputs: Floats) -> Ints:
        return self.classes_[self.predict_proba(inputs).argmax(1)]


class _BoosterForEachAction(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Its inputs are the contexts, the logger's K probabilities, then indicators of every action but the first."""

    def __init__(self, action_count: int, rounds: int, seed: int) -> None:
        self.action_count, self.rounds, self.seed = action_count, rounds, seed

    def fit(self, inputs: Floats, rewards: Floats) -> Self:
        contexts, actions = self._contexts_and_actions(inputs)
        share = min(1, _FEATURES_PER_BOOSTED_TREE / contexts.shape[1])
        self.boosters_ = []
        for action in range(self.action_count):
            booster = LGBMRegressor(
                n_estimators=self.rounds, colsample_bytree=share, n_jobs=1, random_state=self.seed, verbose=-1
            )
            self.boosters_.append(booster.fit(contexts[actions == action], rewards[actions == action]).booster_)
        return self

    def predict(self, inputs: Floats) -> Floats:
        contexts, actions = self._contexts_and_actions(inputs)
        predictions = np.empty(len(inputs))
        for action in np.unique(actions):
            predictions[actions == action] = self.boosters_[action].predict(contexts[actions == action], num_threads=1)
        return predictions

    def _contexts_and_actions(self, inputs: Floats) -> tuple[Floats, Ints]:
        indicators = inputs[:, -(self.action_count - 1) :]
        actions = (indicators @ np.arange(1, self.action_count)).astype(int)
        return inputs[:, : -(2 * self.action_count - 1)], actions
