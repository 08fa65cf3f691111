"""Choosing among the candidates, which are listed from the simplest to the most complex."""

from collections.abc import Sequence

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.validation import Validation
from banditcert.models.links import sigmoid

# A lead of fewer standard errors than this is a tie, which the simpler candidate wins.
_TIE = 1.0
# The standard errors by which a policy's value must beat the favourite's: in general, and where contexts seem not to
# matter. Many candidates get the chance, so one would often be lucky by less.
_UPSET, _UPSET_OF_SINGLE_ACTION = 1.5, 2.5


def most_accurate(validation: Validation, candidates: Sequence[Candidate]) -> ModelCandidate:
    """The candidate whose reward model has the least validation error."""
    models = [each for each in candidates if isinstance(each, ModelCandidate)]
    return min(models, key=lambda each: validation.error(each.predictions))


def choose(validation: Validation, candidates: Sequence[Candidate]) -> tuple[Candidate, list[float]]:
    """The winner, and each candidate's estimated value. The first candidate is the best single action.

    Predictions can be compared with far less noise than policies' values. So the favourite is the simplest reward
    model that predicts as well as any, and another candidate wins only if its policy is clearly worth more.
    """
    best = most_accurate(validation, candidates).predictions
    models = (each for each in candidates if isinstance(each, ModelCandidate))
    model = next(each for each in models if validation.lead(best, each.predictions) < _TIE)
    judge, single_action = Judge(validation.rows, model.predictions.T), candidates[0]
    # A model may predict well only because some contexts earn more whatever is played. That is no reason to follow it.
    flat = np.concatenate([_without_interactions(fold) for fold in validation.by_fold(model.predictions)])
    favourite: Candidate
    if model is not single_action and validation.lead(model.predictions, flat) >= _TIE:
        favourite, caution = model, _UPSET
    else:
        favourite, caution = single_action, _UPSET_OF_SINGLE_ACTION
    # The favourite goes first, so that it wins against a candidate that plays just as it does.
    ordered = sorted(candidates, key=lambda each: each is not favourite)
    winner = ordered[judge.choose([each.choices for each in ordered], favourite.choices, caution)]
    return winner, [judge.score(each.choices) for each in candidates]


def _without_interactions(predictions: Floats) -> Floats:
    """The nearest predictions whose logits are a context's effect plus an action's, so one action is always best."""
    clipped = predictions.astype(np.float64).clip(1e-9, 1 - 1e-9)
    logits = np.log(clipped / (1 - clipped))
    return sigmoid(logits.mean(1, keepdims=True) + logits.mean(0) - logits.mean())
