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
_CLEAR = 2.0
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
    models = [each for each in candidates if isinstance(each, ModelCandidate)]
    best = most_accurate(validation, models).predictions
    single_action, model = models[0], next(each for each in models if validation.lead(best, each.predictions) < _TIE)
    if validation.lead(best, single_action.predictions) < _CLEAR:
        # Among many models one is ahead by luck. With so little to go on, only the linear one gets a hearing.
        model = models[min(1, len(models) - 1)]
    if _contexts_matter(validation, model.predictions, single_action.predictions):
        favourite, caution = model, _UPSET
    else:
        favourite, caution = single_action, _UPSET_OF_SINGLE_ACTION
    judge = Judge(validation.rows, model.predictions.T)
    # The favourite goes first, so that it wins against a candidate that plays just as it does.
    ordered = sorted(candidates, key=lambda each: each is not favourite)
    winner = ordered[judge.choose([each.choices for each in ordered], favourite.choices, caution)]
    return winner, [judge.score(each.choices) for each in candidates]


def _contexts_matter(validation: Validation, predictions: Floats, action_means: Floats) -> bool:
    """Whether there is reason to think that the best action depends on the context.

    A model may predict well only because some contexts earn more whatever is played, so it must also beat a copy of
    itself in which one action is always best. Following noise costs more, the more the actions' means differ, so the
    lead that it needs grows with the evidence that they do.
    """
    flat = np.concatenate([_without_interactions(fold) for fold in validation.by_fold(predictions)])
    alike = np.broadcast_to(action_means.mean(1, keepdims=True), action_means.shape)
    needed = np.clip(validation.lead(action_means, alike) / 2, 0, _TIE)
    return bool(validation.lead(predictions, action_means) > 0 and validation.lead(predictions, flat) > needed)


def _without_interactions(predictions: Floats) -> Floats:
    """The nearest predictions whose logits are a context's effect plus an action's, so one action is always best."""
    clipped = predictions.astype(np.float64).clip(1e-9, 1 - 1e-9)
    logits = np.log(clipped / (1 - clipped))
    return sigmoid(logits.mean(1, keepdims=True) + logits.mean(0) - logits.mean())
