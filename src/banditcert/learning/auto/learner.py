"""`auto` as a method of `learn`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.learning.auto.choice import choose
from banditcert.learning.auto.effects import best_for_effects, effect_models
from banditcert.learning.auto.lineup import default_candidates, fast_candidates
from banditcert.learning.auto.reward_model import fit_reward_model
from banditcert.learning.auto.search import Trial
from banditcert.learning.auto.validation import Validation
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.sparse.lineup import most_sparse_rows, sparse_candidates
from banditcert.learning.training_data import TrainingData
from banditcert.logs.limits import MAX_ACTIONS

EFFORTS = {"fast": fast_candidates, "default": default_candidates}


class AutoLearner(Learner):
    """Tries several models, and keeps the one that does best on validation rows.

    Args:
        effort: "default", or "fast", which tries fewer and smaller models.
        model: a scikit-learn regressor or classifier, to use as the reward model in place of them all.
    """

    takes_sparse = True

    handles_spending = True

    def __init__(
        self, method: str, delta: float, device: str, effort: str = "default", model: Any = None, **options: Any
    ) -> None:
        super().__init__(method, delta, device, **options)
        require(isinstance(effort, str) and effort in EFFORTS, "effort", effort, " or ".join(map(repr, EFFORTS)))
        self._effort, self._model, self.is_explained = effort, None, effort != "fast"
        if model is not None:
            from banditcert.learning.auto.own_model import OwnModel  # it imports scikit-learn, which is slow

            self._model = OwnModel(model)

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        has_items = training.has_item_features or len(training.action_ids) > MAX_ACTIONS
        if training.spending is None or has_items or self._model is not None:
            return self._fit(training, seed)
        if training.encoding.is_sparse:
            return Fitted(fit_reward_model(training, seed, self._effort))
        return self._fit_rewards(training, seed)

    def _fit_rewards(self, training: TrainingData, seed: int) -> Fitted:
        """A model whose scores are expected rewards, so that they can be weighed against costs."""
        validation = Validation(training.decisions(), np.random.default_rng(seed))
        models = effect_models(validation, EFFORTS[self._effort](validation, training))
        winner = best_for_effects(
            validation, models, training.spending is not None and training.spending.caps is not None
        )
        trials = [
            {
                "learner": each.learner,
                "features": each.features,
                "penalty": each.penalty,
                "score": None,
                "chosen": each is winner,
            }
            for each in models
        ]
        return Fitted(winner.refit(), trials=trials)

    def _fit(self, training: TrainingData, seed: int) -> Fitted:
        if training.has_item_features or len(training.action_ids) > MAX_ACTIONS:
            if self._model is not None:
                raise InputError(
                    "model= fits one model for each action, so it cannot use items. Leave one of them out."
                )
            from banditcert.learning.items.search import fit_items  # most logs do without it

            return fit_items(training, seed, with_trees=self._effort == "default")
        if self._model is not None:
            return self._model.fit(training, seed)
        if training.encoding.is_sparse:
            decisions = training.decisions(most=most_sparse_rows(training.encoding))
            validation = Validation(decisions, np.random.default_rng(seed))
            candidates = sparse_candidates(validation, training, self._effort, EFFORTS[self._effort])
        else:
            validation = Validation(training.decisions(), np.random.default_rng(seed))
            candidates = EFFORTS[self._effort](validation, training)
        winner, values = choose(validation, candidates)
        trials = [
            asdict(Trial(each.learner, each.features, each.penalty, value, each is winner))
            for each, value in zip(candidates, values, strict=True)
        ]
        return Fitted(winner.refit(), trials=trials)
