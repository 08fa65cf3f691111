"""Trying each candidate, choosing one, and refitting it on all the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.progress import progress
from banditcert.kernels.pca import KernelPCA
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.losses import DoublyRobust, Likelihood, RewardModel, sigmoid
from banditcert.learning.auto.sample import FOLDS, Sample, draw, folds, joined
from banditcert.learning.auto.solver import Solution, solve, tune
from banditcert.learning.auto.space import Space, gaussian_proxy
from banditcert.policies.linear import LinearPolicy

STEPS = 20
DECISIVE_SPREAD = 3
# Up to this many rows, one fold would be too noisy a judge, so all are used.
SMALL_LOG = 10_000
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
    def tried(cls, features: Floats, space: Space, samples: Sequence[tuple[Sample, Sample]], quick: bool) -> Self:
        """`samples` has each fold's rows to fit on and rows to validate on."""
        parts = [[(space.design(features, each.rows), each) for each in fold] for fold in samples]
        zero = np.zeros((len(parts), samples[0][0].action_count, space.width), np.float32)
        model = tune([(RewardModel(*fit), RewardModel(*held)) for fit, held in parts], space, 1.0, zero, STEPS)
        likely = tune([(Likelihood(*fit), Likelihood(*held)) for fit, held in parts], space, model.spread, zero, STEPS)
        weights = {"reward-model": model.weights, "likelihood": likely.weights, "blend": model.weights + likely.weights}
        if not quick:
            weights["doubly-robust"] = np.array(
                [
                    solve(_doubly_robust(*fit, predictor), space, likely.spread, start, STEPS)
                    for (fit, _), predictor, start in zip(parts, model.weights, weights["blend"], strict=True)
                ]
            )
        scores = {
            learner: np.hstack([own @ design.T for (_, (design, _)), own in zip(parts, by_fold, strict=True)])
            for learner, by_fold in weights.items()
        }
        means = {learner: by_fold.mean(0) for learner, by_fold in weights.items()}
        return cls(space, model, likely, means, scores)

    def spread(self, learner: str) -> float:
        return (self.model if learner == "reward-model" else self.likelihood).spread

    def refitted(self, learner: str, features: Floats, sample: Sample) -> Floats:
        space, design = self.space, self.space.design(features, sample.rows)
        model = solve(RewardModel(design, sample), space, self.model.spread, self.weights["reward-model"], STEPS)
        if learner == "reward-model":
            return model
        if learner == "doubly-robust":
            return solve(
                _doubly_robust(design, sample, model), space, self.spread(learner), self.weights[learner], STEPS
            )
        weights = solve(Likelihood(design, sample), space, self.spread(learner), self.weights["likelihood"], STEPS)
        return model + weights if learner == "blend" else weights


def _doubly_robust(design: Floats, sample: Sample, reward_model: Floats) -> DoublyRobust:
    return DoublyRobust(design, sample, sigmoid(reward_model @ design.T))


def search(decisions: Decisions, seed: int = 0, quick: bool = False) -> AutoFit:
    """The best policy found for these rows, which must not be the ones that certify it.

    `quick` leaves out the kernel, the doubly robust objective and all folds but one.
    """
    rng, features = np.random.default_rng(seed), decisions.features
    fold_count = 1 if quick or len(decisions) > SMALL_LOG else FOLDS
    splits = list(islice(folds(len(decisions), decisions.users, rng), fold_count))
    everything = np.arange(len(decisions))
    landmarks = min(MOST_LANDMARKS, max(32, len(decisions) // ROWS_PER_LANDMARK))
    proxy = None if quick else gaussian_proxy(features, everything, landmarks, rng)
    spaces = [Space.survey(features, everything, each, rng) for each in dict.fromkeys([None, proxy])]

    def sample(rows: Ints, space: Space, cells: int = MOST_CELLS) -> Sample:
        return draw(decisions, rows, cells // (space.width + 10 * decisions.action_count), rng)

    widest = max(spaces, key=lambda space: space.width)
    validating = [(rows, sample(held, widest)) for rows, held in splits]
    validation = joined([held for _, held in validating])
    families = [
        _Family.tried(features, space, [(sample(rows, space), held) for rows, held in validating], quick)
        for space in progress(spaces, "trying candidates")
    ]
    # Predicted rewards can be compared with far less noise than policies' values, so they name the favourite.
    favourite = min(families, key=lambda family: family.model.validation_loss)
    judge = Judge(validation, sigmoid(favourite.scores["reward-model"]))
    candidates = [(family, learner) for family in families for learner in family.scores]
    choices = [family.scores[learner].argmax(0) for family, learner in candidates]
    # The likelihood helps where contexts all but decide the reward, and only adds noise where they do not.
    default = "blend" if favourite.model.spread >= DECISIVE_SPREAD else "reward-model"
    winner = judge.choose(choices, favourite.scores[default].argmax(0))
    trials = tuple(
        Trial(learner, family.space.name, family.spread(learner) ** -2, judge.score(choices[index]), index == winner)
        for index, (family, learner) in enumerate(candidates)
    )
    family, learner = candidates[winner]
    weights = family.refitted(learner, features, sample(everything, family.space, 2 * MOST_CELLS))
    return AutoFit(LinearPolicy("greedy", family.space.policy_mean(weights)), family.space.proxy, trials)
