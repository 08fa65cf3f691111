"""EconML's doubly robust policy forest.

EconML fits its own propensity and reward models, on the contexts followed by any controls W. The logger's distribution
goes in as W, from where the propensity model reads it back. The reward model and the forest see only the contexts.
"""

from typing import Self

import numpy as np
from econml.policy import DRPolicyForest
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.experiments.leaderboard.problem import Outcome, Problem, Stopwatch

_FEWEST_ROUNDS = 4  # of an action: LightGBM needs two in each of the two folds
_FEATURES_PER_BOOSTED_TREE = 100  # which keeps the reward model quick on images


def run(problem: Problem, trees: int, features_per_split: str, boosting_rounds: int) -> Outcome:
    """Train the forest. The clock covers training and predicting the held-out rounds."""
    training, held_out = problem.split()
    playable = np.flatnonzero(np.bincount(problem.actions[training]) >= _FEWEST_ROUNDS)
    if len(playable) < 2:
        raise InputError(f"EconML's forest needs two actions with at least {_FEWEST_ROUNDS} training rounds each.")
    training = training[np.isin(problem.actions[training], playable)]
    seed = problem.seed % 2**31
    forest = DRPolicyForest(
        model_propensity=_KnownPropensities(),
        model_regression=_BoosterForEachAction(len(playable), boosting_rounds, seed),
        n_estimators=trees,
        max_features=features_per_split,
        n_jobs=1,
        random_state=seed,
    )

    def probabilities(contexts: Floats) -> Floats:
        return np.eye(problem.action_count)[playable[forest.predict(contexts)]]

    clock = Stopwatch()
    with clock.running():
        controls = problem.distribution[training][:, playable]
        forest.fit(problem.rewards[training], problem.actions[training], X=problem.contexts[training], W=controls)
        on_held_out = probabilities(problem.contexts[held_out])
    certificate = problem.certify(held_out, on_held_out)
    return Outcome(probabilities(problem.test_contexts), certificate, clock.seconds)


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
