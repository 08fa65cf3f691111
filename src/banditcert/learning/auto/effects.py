"""Choosing a reward model by how well it predicts the differences between actions, as costs and caps need."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.choice import most_accurate
from banditcert.learning.auto.family import LEARNERS
from banditcert.learning.auto.linear_candidates import linear_candidates
from banditcert.learning.auto.single_action import action_means
from banditcert.learning.auto.validation import Validation
from banditcert.models.linear import LinearScorer
from banditcert.models.mean import MeanScorer
from banditcert.models.network import NetworkScorer
from banditcert.models.scorer import Scorer

_LINEAR_CELLS, _MOST_ROWS = 30_000_000, 2_000_000
_FLEXIBLE = ("network", "trees", "network+trees")


def effect_models(validation: Validation, candidates: Sequence[Candidate]) -> list[ModelCandidate]:
    """From the simplest to the most complex, models whose scores are expected rewards."""
    constant = candidates[0]
    assert isinstance(constant, ModelCandidate)
    models = [replace(constant, refit=lambda: constant_model(validation))]
    if len(candidates) == 1:
        return models
    linear = linear_model(validation)
    flexible = [each for each in candidates if isinstance(each, ModelCandidate) and each.learner in _FLEXIBLE]
    return [*models, linear, *flexible, *(_mean(linear, each) for each in flexible)]


def best_for_effects(validation: Validation, models: list[ModelCandidate], has_cap: bool) -> ModelCandidate:
    """The model whose differences between actions are nearest to the doubly robust ones."""
    rows, reference = validation.rows, most_accurate(validation, models).predictions.astype(np.float64)
    logged = np.arange(len(rows)), rows.actions
    reference[logged] += rows.capped_weights() * (rows.rewards - reference[logged])

    def errors(model: ModelCandidate) -> Floats:
        return (model.predictions - reference).var(1)

    # Under a cap someone must be left out, and a weak ranking is no worse than a lottery.
    constant, best = models[0], min(models[1:] or models, key=lambda model: rows.mean(errors(model)))
    lead = errors(constant) - errors(best)
    return best if has_cap or rows.mean(lead) > rows.standard_error(lead) else constant


def linear_model(validation: Validation) -> ModelCandidate:
    """The linear reward model, with scores that are expected rewards and not their logits."""
    (linear,) = linear_candidates(validation, None, LEARNERS[:1], _LINEAR_CELLS)
    assert isinstance(linear, ModelCandidate)
    return replace(linear, refit=_with_sigmoid(linear.refit))


def constant_model(validation: Validation) -> Scorer:
    """Each action's mean reward, whatever the context."""
    weights = np.zeros((validation.decisions.action_count, validation.decisions.features.shape[1]))
    weights[:, -1] = action_means(validation.everything(_MOST_ROWS))  # the last feature is always 1
    return LinearScorer(weights, unit="reward")


def _with_sigmoid(refit: Callable[[], Scorer]) -> Callable[[], Scorer]:
    def refit_as_chances() -> Scorer:
        logits = refit()
        assert isinstance(logits, LinearScorer)
        return NetworkScorer(((logits.weights.T, np.zeros(len(logits.weights))),), "sigmoid")

    return refit_as_chances


def _mean(first: ModelCandidate, second: ModelCandidate) -> ModelCandidate:
    def refit() -> Scorer:
        return MeanScorer((first.refit(), second.refit()), np.full(2, 0.5))

    predictions = (first.predictions + second.predictions) / 2
    return ModelCandidate(f"linear+{second.learner}", "plain", None, predictions.argmax(1), refit, predictions)
