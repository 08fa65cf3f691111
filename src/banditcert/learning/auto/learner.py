"""`auto` as a method of `learn`."""

from dataclasses import asdict

import numpy as np

from banditcert.learning.auto.search import search
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.training_data import TrainingData
from banditcert.models.kernel import KernelScorer
from banditcert.models.linear import LinearScorer


class AutoLearner(Learner):
    """Tries several models, and keeps the one that does best on validation rows."""

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        best = search(training.decisions(), seed)
        trials = [asdict(trial) for trial in best.trials]
        if best.proxy is None:
            return Fitted(LinearScorer(best.policy.mean), trials=trials)
        # Folding the projection into the weights saves serving a product with it.
        weights = best.policy.mean @ best.proxy.projection.T.astype(np.float64)
        return Fitted(KernelScorer(best.proxy.kernel, best.proxy.landmarks, weights), trials=trials)
