"""The learners that are linear in one feature space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.losses import DoublyRobust, Likelihood, RewardModel
from banditcert.learning.auto.sample import Sample
from banditcert.learning.auto.solver import Solution, solve, tune
from banditcert.learning.auto.space import Space
from banditcert.models.links import sigmoid

# Each builds on those before it.
LEARNERS = ("reward-model", "likelihood", "blend", "doubly-robust")
STEPS = 20
DECISIVE_SPREAD = 3
# A candidate sees a sample of a log that holds more numbers than this; the last fit sees twice as many.
MOST_CELLS = 70_000_000


@dataclass(frozen=True)
class Family:
    """The learners on one feature space, each fitted on every fold."""

    space: Space
    model: Solution
    likelihood: Solution | None
    weights: dict[str, Floats]  # the mean over the folds
    scores: dict[str, Floats]  # (K, validation rows)

    @classmethod
    def tried(
        cls,
        features: Floats,
        space: Space,
        samples: Sequence[tuple[Sample, Sample]],
        learners: Sequence[str],
        shows_promise: Callable[[Floats], bool] = lambda predictions: True,
    ) -> Self:
        """Fit the `learners`, which are the first few of LEARNERS.

        `samples` has each fold's rows to fit on and rows to validate on. Those after the reward model are left out
        unless its (validation rows, K) predictions show promise.
        """
        parts = [[(space.design(features, each.rows), each) for each in fold] for fold in samples]

        def scored(by_fold: Floats) -> Floats:
            return np.hstack([own @ design.T for (_, (design, _)), own in zip(parts, by_fold, strict=True)])

        zero = np.zeros((len(parts), samples[0][0].action_count, space.width), np.float32)
        model = tune([(RewardModel(*fit), RewardModel(*held)) for fit, held in parts], space, 1.0, zero, STEPS)
        weights, likely = {"reward-model": model.weights}, None
        if "likelihood" in learners and shows_promise(sigmoid(scored(model.weights).T)):
            losses = [(Likelihood(*fit), Likelihood(*held)) for fit, held in parts]
            likely = tune(losses, space, model.spread, zero, STEPS)
            weights |= {"likelihood": likely.weights, "blend": model.weights + likely.weights}
        if likely and "doubly-robust" in learners:
            weights["doubly-robust"] = np.array(
                [
                    solve(_doubly_robust(*fit, predictor), space, likely.spread, start, STEPS)
                    for (fit, _), predictor, start in zip(parts, model.weights, weights["blend"], strict=True)
                ]
            )
        scores = {learner: scored(by_fold) for learner, by_fold in weights.items()}
        means = {learner: by_fold.mean(0) for learner, by_fold in weights.items()}
        return cls(space, model, likely, means, scores)

    @property
    def default(self) -> str:
        """The likelihood helps where contexts all but decide the reward, and only adds noise where they do not."""
        return "blend" if self.likelihood and self.model.spread >= DECISIVE_SPREAD else "reward-model"

    def spread(self, learner: str) -> float:
        return self.likelihood.spread if self.likelihood and learner != "reward-model" else self.model.spread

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


def most_rows(space: Space, action_count: int, cells: int) -> int:
    """How many rows a fit can take while it holds about this many numbers."""
    return cells // (space.width + 10 * action_count)


def _doubly_robust(design: Floats, sample: Sample, reward_model: Floats) -> DoublyRobust:
    return DoublyRobust(design, sample, sigmoid(reward_model @ design.T))
