"""Choosing among the candidates, which are listed from the simplest to the most complex."""

import math
from collections.abc import Sequence

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.validation import Validation
from banditcert.models.links import sigmoid

# A lead of fewer standard errors than this is a tie, which the simpler candidate wins.
_TIE = 1.0
# The lead that a flexible model needs on the actions' means, and the most that a linear one needs on its flat copy.
_CLEAR, _MOST_NEEDED = 2.0, 1.5
# The standard errors by which a policy's value must beat the favourite's: in general, and where contexts seem not to
# matter. Many candidates get the chance, so one would often be lucky by less.
_UPSET, _UPSET_OF_SINGLE_ACTION = 1.5, 3.5


def most_accurate(validation: Validation, candidates: Sequence[Candidate]) -> ModelCandidate:
    """The candidate whose reward model has the least validation error."""
    models = [each for each in candidates if isinstance(each, ModelCandidate)]
    return min(models, key=lambda each: validation.error(each.predictions))


def choose(validation: Validation, candidates: Sequence[Candidate]) -> tuple[Candidate, list[float]]:
    """The winner, and each candidate's estimated value. The first candidate is the best single action.

    Predictions can be compared with far less noise than policies' values. So the favourite is the simplest reward
    model that predicts as well as any, and another candidate wins only if its policy is clearly worth more.
    """
    models = [each for each in candidates if isinstance(each, ModelCandidate)]
    best = most_accurate(validation, models).predictions
    single_action, linear = models[0], models[min(1, len(models) - 1)]
    model = next(each for each in models if validation.lead(best, each.predictions) < _TIE)
    # Among many flexible models one is ahead by luck. So they need more evidence, or the linear one stands in.
    is_clear = validation.lead(best, single_action.predictions) >= _CLEAR
    if not (is_clear and _evidence_for_contexts(validation, model, single_action) > _TIE):
        model = linear
    favourite: Candidate
    if _evidence_for_contexts(validation, model, single_action) > 0:
        favourite, caution = model, _UPSET
    else:
        favourite, caution = single_action, _UPSET_OF_SINGLE_ACTION
    judge = Judge(validation.rows, model.predictions.T)
    # The favourite goes first, so that it wins against a candidate that plays just as it does.
    ordered = sorted(candidates, key=lambda each: each is not favourite)
    winner = ordered[judge.choose([each.choices for each in ordered], favourite.choices, caution)]
    return winner, [judge.score(each.choices) for each in candidates]


def _evidence_for_contexts(validation: Validation, model: ModelCandidate, single_action: ModelCandidate) -> float:
    """Above 0 if there is reason to think that the best action depends on the context. It is in standard errors.

    A model may predict well only because some contexts earn more whatever is played, so it must beat a copy of itself
    in which one action is always best. Following noise costs more, the more the actions' means differ, so the lead
    that it needs grows with the evidence that they do.
    """
    predictions, action_means = model.predictions, single_action.predictions
    if validation.lead(predictions, action_means) <= 0:
        return -math.inf
    flat = np.concatenate([_without_interactions(fold) for fold in validation.by_fold(predictions)])
    alike = np.broadcast_to(action_means.mean(1, keepdims=True), action_means.shape)
    needed = min(max(validation.lead(action_means, alike) / 2, 0), _MOST_NEEDED)
    return validation.lead(predictions, flat) - needed


def _without_interactions(predictions: Floats) -> Floats:
    """The nearest predictions whose logits are a context's effect plus an action's, so one action is always best."""
    clipped = predictions.astype(np.float64).clip(1e-9, 1 - 1e-9)
    logits = np.log(clipped / (1 - clipped))
    return sigmoid(logits.mean(1, keepdims=True) + logits.mean(0) - logits.mean())
