"""A reward model for the doubly robust estimate, which never predicts a row that it has seen."""

from dataclasses import replace

import numpy as np

from banditcert.certification.targets import Play
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.sampling import thinned
from banditcert.estimators import doubly_robust
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.learning.auto.losses import RewardModel, sigmoid
from banditcert.learning.auto.sample import draw
from banditcert.learning.auto.solver import solve
from banditcert.learning.auto.space import Space
from banditcert.logs.log import Log

_MOST_ROWS, _MOST_CELLS = 200_000, 20_000_000
_SPREAD, _STEPS = 3.0, 30


class CrossFit:
    """Two logistic models of each action's reward. Each is fitted on one half of the log, and predicts the other."""

    def __init__(self, log: Log, encoding: Encoding, seed: int) -> None:
        self.estimate, self._rows, encoding = 0.0, len(log), replace(encoding, intercept=True)
        rng, groups, actions = np.random.default_rng(seed), log.records.groups, len(log.action_ids)
        halves = rng.integers(2, size=len(log) if groups is None else groups.max() + 1, dtype=np.int8)
        self._halves = halves if groups is None else halves[groups]
        rows = thinned(np.arange(len(log)), min(_MOST_ROWS, _MOST_CELLS // encoding.width), rng)
        decisions = EncodedLog(log, encoding).load(rows)
        features = decisions.features
        self._weights = np.zeros((2, actions, encoding.width))
        for half in range(2):
            if len(others := np.flatnonzero(self._halves[rows] != half)):
                sample = draw(decisions, others, len(others), rng)
                space = Space.survey(features, sample.rows, None, rng)
                loss = RewardModel(space.design(features, sample.rows), sample)
                start = np.zeros((actions, space.width), np.float32)
                self._weights[half] = space.policy_mean(solve(loss, space, _SPREAD, start, _STEPS))

    def add(self, decisions: Decisions, play: Play) -> None:
        features = decisions.features
        if features.shape[1] < self._weights.shape[2]:
            features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
        predictions = self.predict(decisions.rows, features)
        assert play.every is not None
        model = decisions.at_logged_action(predictions), np.einsum("ia,ia->i", play.every, predictions)
        mean = doubly_robust(decisions.rewards, play.logged, decisions.propensities, *model)
        self.estimate += mean * len(decisions) / self._rows

    def predict(self, rows: Ints, features: Floats) -> Floats:
        """(rows, the log's actions), in [0, 1]."""
        scores = np.empty((len(rows), self._weights.shape[1]))
        for half, weights in enumerate(self._weights):
            members = self._halves[rows] == half
            scores[members] = features[members] @ weights.T
        return sigmoid(scores)
