"""The candidates that are linear in all the sparse features."""

from dataclasses import replace

import numpy as np

from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.validation import Validation
from banditcert.learning.sparse.problems import Likelihood, RewardModel
from banditcert.learning.sparse.solver import Tuned, Work, refitted, tune
from banditcert.models.links import sigmoid
from banditcert.models.sparse import SparseLinearScorer

# The likelihood helps where contexts all but decide the reward, and only adds noise where they do not.
_DECISIVE_SPREAD = 2


def linear_candidates(validation: Validation, work: Work) -> list[Candidate]:
    """The reward model; and where contexts matter much, the likelihood and the sum of the two."""
    model = tune(validation, RewardModel, 1.0, work)

    def candidate(learner: str, parts: list[Tuned], is_likeliest: bool) -> Candidate:
        def refit() -> SparseLinearScorer:
            first, *others = (refitted(validation, part, work) for part in parts)
            return replace(first, own=sum((each.own for each in others), first.own))

        choices = np.sum([part.logits for part in parts], 0).argmax(1)
        policy = learner, "sparse", parts[-1].spread ** -2, choices, refit
        # The reward model speaks for the learner that is likeliest to win.
        return ModelCandidate(*policy, sigmoid(model.logits)) if is_likeliest else Candidate(*policy)

    if model.spread < _DECISIVE_SPREAD:
        return [candidate("reward-model", [model], is_likeliest=True)]
    likelihood = tune(validation, Likelihood, model.spread, work)
    return [
        candidate("reward-model", [model], is_likeliest=False),
        candidate("likelihood", [likelihood], is_likeliest=False),
        candidate("blend", [model, likelihood], is_likeliest=True),
    ]
