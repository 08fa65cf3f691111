"""`auto`'s reward model on its own, for a caller that needs expected rewards and not only the best action."""

from dataclasses import replace

import numpy as np

from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.choice import most_accurate
from banditcert.learning.auto.effects import constant_model, linear_model
from banditcert.learning.auto.lineup import flexible_models
from banditcert.learning.auto.single_action import single_action
from banditcert.learning.auto.validation import Validation
from banditcert.learning.items.search import fit_items
from banditcert.learning.sparse import problems, solver
from banditcert.learning.sparse.lineup import most_sparse_rows
from banditcert.learning.training_data import TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.models.scorer import Scorer

_SPARSE_WORK = solver.Work(entries=1_500_000, steps=8, focusings=2)


def fit_reward_model(training: TrainingData, seed: int, effort: str) -> Scorer:
    """Fit the model that predicts the validation rows' rewards best.

    It is meant to be called again and again, so it leaves out the slowest of `auto`'s candidates.
    """
    if training.has_item_features or len(training.action_ids) > MAX_ACTIONS:
        return fit_items(training, seed, with_trees=effort == "default").scorer
    rng = np.random.default_rng(seed)
    if training.encoding.is_sparse:
        validation = Validation(training.decisions(most=most_sparse_rows(training.encoding)), rng)
        tuned = solver.tune(validation, problems.RewardModel, 1.0, _SPARSE_WORK)
        return replace(solver.refitted(validation, tuned, _SPARSE_WORK), unit="logit")
    validation = Validation(training.decisions(), rng)
    models: list[ModelCandidate] = [replace(single_action(validation), refit=lambda: constant_model(validation))]
    if training.encoding.features:
        models += [linear_model(validation), *flexible_models(validation, training, with_trees=effort == "default")]
    return most_accurate(validation, models).refit()
