"""The candidates that are linear in the plain features or in a kernel's."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.kernels.pca import KernelPCA
from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.family import MOST_CELLS, Family, most_rows
from banditcert.learning.auto.space import Space
from banditcert.learning.auto.validation import Validation
from banditcert.models.kernel import KernelScorer
from banditcert.models.linear import LinearScorer
from banditcert.models.links import sigmoid
from banditcert.models.scorer import Scorer

_HOPELESS = 1.5  # standard errors


def linear_candidates(
    validation: Validation, proxy: KernelPCA | None, learners: Sequence[str], cells: int, rival: Floats | None = None
) -> list[Candidate]:
    """One candidate for each of the `learners`, tried on a sample of the log that holds at most `cells` numbers.

    If the reward model clearly trails the `rival` predictions, it is the only one.
    """
    features, action_count = validation.decisions.features, validation.decisions.action_count
    space = Space.survey(features, np.arange(len(features)), proxy, validation.rng, cells // 8)
    samples = validation.fitting(most_rows(space, action_count, cells))

    def shows_promise(predictions: Floats) -> bool:
        return rival is None or validation.lead(rival, predictions) < _HOPELESS

    family = Family.tried(features, space, list(zip(samples, validation.held, strict=True)), learners, shows_promise)

    def refit(learner: str) -> Scorer:
        sample = validation.everything(most_rows(space, action_count, 2 * MOST_CELLS))
        return _scorer(space, family.refitted(learner, features, sample))

    def candidate(learner: str) -> Candidate:
        penalty, choices = family.spread(learner) ** -2, family.scores[learner].argmax(0)
        policy = learner, space.name, penalty, choices, partial(refit, learner)
        if learner == family.default:  # the family's reward model speaks for the learner that is likeliest to win
            return ModelCandidate(*policy, sigmoid(family.scores["reward-model"].T))
        return Candidate(*policy)

    return [candidate(learner) for learner in family.scores]


def _scorer(space: Space, weights: Floats) -> Scorer:
    mean = space.policy_mean(weights)
    if space.proxy is None:
        return LinearScorer(mean)
    # Folding the projection into the weights saves serving a product with it.
    return KernelScorer(space.proxy.kernel, space.proxy.landmarks, mean @ space.proxy.projection.T.astype(np.float64))
