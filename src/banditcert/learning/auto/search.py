"""Trying each candidate, choosing one, and refitting it on all the training rows."""

from dataclasses import dataclass

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.feedback import Feedback
from banditcert.kernels.pca import KernelPCA
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.losses import DoublyRobust, Likelihood, RewardModel, sigmoid
from banditcert.learning.auto.sample import Sample, draw, split
from banditcert.learning.auto.solver import Solution, solve, tune
from banditcert.learning.auto.space import Space, gaussian_proxy
from banditcert.policies.linear import LinearPolicy
from banditcert.progress import progress

STEPS = 20
MOST_LANDMARKS, ROWS_PER_LANDMARK = 1600, 25
# A candidate sees a sample of a log that holds more numbers than this; the last fit sees twice as many.
MOST_CELLS = 70_000_000


@dataclass(frozen=True)
class Trial:
    """One candidate, at the regularisation that suited it best."""

    learner: str
    features: str  # "plain" or "kernel"
    penalty: float
    score: float  # its estimated reward on the validation rows, in [0, 1] but for noise
    chosen: bool


@dataclass(frozen=True)
class AutoFit:
    policy: LinearPolicy  # over proxy.transform(features), or over the features if there is no proxy
    proxy: KernelPCA | None
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class _Family:
    """The learners on one feature space. The blend and the doubly robust one build on the first two."""

    space: Space
    model: Solution
    likelihood: Solution
    weights: dict[str, Floats]
    scores: dict[str, Floats]  # (K, validation rows)

    @classmethod
    def tried(cls, features: Floats, space: Space, fitting: Sample, validation: Sample, quick: bool) -> "_Family":
        design, held = space.design(features, fitting.rows), space.design(features, validation.rows)
        zero = np.zeros((fitting.action_count, space.width), np.float32)
        model = tune(RewardModel(design, fitting), RewardModel(held, validation), space, 1.0, zero, STEPS)
        likely = tune(Likelihood(design, fitting), Likelihood(held, validation), space, model.spread, zero, STEPS)
        weights = {"reward-model": model.weights, "likelihood": likely.weights, "blend": model.weights + likely.weights}
        if not quick:
            loss = DoublyRobust(design, fitting, sigmoid(model.weights @ design.T))
            weights["doubly-robust"] = solve(loss, space, likely.spread, weights["blend"], STEPS)
        return cls(space, model, likely, weights, {learner: each @ held.T for learner, each in weights.items()})

    def spread(self, learner: str) -> float:
        return (self.model if learner == "reward-model" else self.likelihood).spread

    def refitted(self, learner: str, features: Floats, sample: Sample) -> Floats:
        space, design = self.space, self.space.design(features, sample.rows)
        model = solve(RewardModel(design, sample), space, self.model.spread, self.model.weights, STEPS)
        if learner == "reward-model":
            return model
        loss = DoublyRobust(design, sample, sigmoid(model @ design.T)) if learner == "doubly-robust" else None
        start = self.likelihood.weights if loss is None else self.weights[learner]
        weights = solve(loss or Likelihood(design, sample), space, self.likelihood.spread, start, STEPS)
        return model + weights if learner == "blend" else weights


def fit_auto(
    features: Floats,
    feedback: Feedback,
    action_count: int,
    seed: int = 0,
    groups: Ints | None = None,
    quick: bool = False,
) -> AutoFit:
    """The best policy found for these rows, which must not be the ones that certify it.

    `quick` leaves out the kernel and the doubly robust objective.
    """
    rng = np.random.default_rng(seed)
    fitting_rows, validation_rows = split(len(feedback), groups, rng)
    landmarks = min(MOST_LANDMARKS, max(32, len(feedback) // ROWS_PER_LANDMARK))
    proxy = None if quick else gaussian_proxy(features, fitting_rows, landmarks, rng)
    spaces = [Space.survey(features, fitting_rows, each, rng) for each in dict.fromkeys([None, proxy])]

    def sample(rows: Ints, space: Space, cells: int = MOST_CELLS) -> Sample:
        return draw(feedback, rows, cells // (space.width + 10 * action_count), action_count, rng)

    validation = sample(validation_rows, max(spaces, key=lambda space: space.width))
    families = [
        _Family.tried(features, space, sample(fitting_rows, space), validation, quick)
        for space in progress(spaces, "trying candidates")
    ]
    # Predicted rewards can be compared with far less noise than policies' values, so they name the favourite.
    favourite = min(families, key=lambda family: family.model.validation_loss)
    judge = Judge(validation, sigmoid(favourite.scores["reward-model"]))
    candidates = [(family, learner) for family in families for learner in family.scores]
    outcomes = [judge.outcomes(family.scores[learner].argmax(0)) for family, learner in candidates]
    winner = judge.choose(outcomes, judge.outcomes(favourite.scores["blend"].argmax(0)))
    trials = tuple(
        Trial(
            learner, family.space.name, family.spread(learner) ** -2, validation.mean(outcomes[index]), index == winner
        )
        for index, (family, learner) in enumerate(candidates)
    )
    family, learner = candidates[winner]
    weights = family.refitted(learner, features, sample(np.arange(len(feedback)), family.space, 2 * MOST_CELLS))
    return AutoFit(LinearPolicy("greedy", family.space.policy_mean(weights)), family.space.proxy, trials)
