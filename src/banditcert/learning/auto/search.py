"""The search among linear and kernel policies alone, which the PAC-Bayes prior uses."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.decisions import Decisions
from banditcert.core.progress import progress
from banditcert.kernels.pca import KernelPCA
from banditcert.learning.auto.family import LEARNERS, MOST_CELLS, Family, most_rows
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.sample import FOLDS, SMALL_LOG, Sample, draw, folds, joined
from banditcert.learning.auto.space import Space, gaussian_proxy
from banditcert.models.links import sigmoid
from banditcert.policies.linear import LinearPolicy

MOST_LANDMARKS = 1600


@dataclass(frozen=True)
class Trial:
    """One candidate, at the regularisation that suited it best."""

    learner: str
    features: str  # "plain", "kernel" or "none"
    penalty: float | None
    score: float  # its estimated reward on the validation rows, in [0, 1] but for noise
    chosen: bool


@dataclass(frozen=True)
class AutoFit:
    policy: LinearPolicy  # over proxy.transform(features), or over the features if there is no proxy
    proxy: KernelPCA | None
    trials: tuple[Trial, ...]


def search(decisions: Decisions, seed: int = 0, quick: bool = False) -> AutoFit:
    """The best policy found for these rows, which must not be the ones that certify it.

    `quick` leaves out the kernel, the doubly robust objective and all folds but one.
    """
    rng, features = np.random.default_rng(seed), decisions.features
    fold_count = 1 if quick or len(decisions) > SMALL_LOG else FOLDS
    splits = list(islice(folds(len(decisions), decisions.users, rng), fold_count))
    everything = np.arange(len(decisions))
    proxy = None if quick else gaussian_proxy(features, everything, MOST_LANDMARKS, rng)
    spaces = [Space.survey(features, everything, each, rng) for each in dict.fromkeys([None, proxy])]

    def sample(rows: Ints, space: Space, cells: int = MOST_CELLS) -> Sample:
        return draw(decisions, rows, most_rows(space, decisions.action_count, cells), rng)

    widest = max(spaces, key=lambda space: space.width)
    validating = [(rows, sample(held, widest)) for rows, held in splits]
    validation = joined([held for _, held in validating])
    learners = LEARNERS[:-1] if quick else LEARNERS
    families = [
        Family.tried(features, space, [(sample(rows, space), held) for rows, held in validating], learners)
        for space in progress(spaces, "trying candidates")
    ]
    # Predicted rewards can be compared with far less noise than policies' values, so they name the favourite.
    favourite = min(families, key=lambda family: family.model.validation_loss)
    judge = Judge(validation, sigmoid(favourite.scores["reward-model"]))
    candidates = [(family, learner) for family in families for learner in family.scores]
    choices = [family.scores[learner].argmax(0) for family, learner in candidates]
    winner = judge.choose(choices, favourite.scores[favourite.default].argmax(0))
    trials = tuple(
        Trial(learner, family.space.name, family.spread(learner) ** -2, judge.score(choices[index]), index == winner)
        for index, (family, learner) in enumerate(candidates)
    )
    family, learner = candidates[winner]
    weights = family.refitted(learner, features, sample(everything, family.space, 2 * MOST_CELLS))
    return AutoFit(LinearPolicy("greedy", family.space.policy_mean(weights)), family.space.proxy, trials)
