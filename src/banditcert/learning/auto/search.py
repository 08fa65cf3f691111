"""Trying each candidate, choosing one, and refitting it on all the training rows."""

from dataclasses import dataclass

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.errors import InputError
from banditcert.feedback import Feedback
from banditcert.kernels.pca import KernelPCA
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.losses import Likelihood, RewardModel, sigmoid
from banditcert.learning.auto.sample import Sample, draw, split
from banditcert.learning.auto.solver import Solution, solve, tune
from banditcert.learning.auto.space import Space, gaussian_proxy
from banditcert.policies.linear import LinearPolicy

STEPS = 20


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
class _Candidate:
    learner: str
    space: Space
    solution: Solution
    scores: Floats


def fit_auto(
    features: Floats,
    feedback: Feedback,
    action_count: int,
    seed: int = 0,
    groups: Ints | None = None,
    quick: bool = False,
) -> AutoFit:
    """The best policy found for these rows, which must not be the ones that certify it."""
    if features.ndim != 2 or not features.size or len(features) != len(feedback):
        raise InputError(f"auto needs features for each of its {len(feedback)} rows, not the shape {features.shape}.")
    rng = np.random.default_rng(seed)
    fitting_rows, validation_rows = split(len(feedback), groups, rng)
    landmarks = min(1200, max(32, len(feedback) // 40))
    most = 50_000_000 // (max(landmarks, features.shape[1]) + 10 * action_count)
    fitting = draw(feedback, fitting_rows, most, action_count, rng)
    validation = draw(feedback, validation_rows, most, action_count, rng)
    spaces = [Space.survey(features, fitting.rows, None, rng)]
    if not quick and (proxy := gaussian_proxy(features, fitting.rows, landmarks, rng)):
        spaces.append(Space.survey(features, fitting.rows, proxy, rng))
    candidates = [c for space in spaces for c in _candidates(features, space, fitting, validation)]
    model = min((c for c in candidates if c.learner == "reward-model"), key=lambda c: c.solution.validation_loss)
    judge = Judge(validation, sigmoid(model.scores))
    scores = [validation.mean(judge.outcomes(c.scores.argmax(0))) for c in candidates]
    best = candidates[int(np.argmax(scores))]
    everything = draw(feedback, np.arange(len(feedback)), 2 * most, action_count, rng)
    loss = {"reward-model": RewardModel, "likelihood": Likelihood}[best.learner]
    weights = solve(
        loss(best.space.design(features, everything.rows), everything),
        best.space,
        best.solution.spread,
        best.solution.weights,
        STEPS,
    )
    trials = tuple(
        Trial(c.learner, c.space.name, c.solution.spread**-2, score, c is best)
        for c, score in zip(candidates, scores, strict=True)
    )
    return AutoFit(LinearPolicy("greedy", best.space.policy_mean(weights)), best.space.proxy, trials)


def _candidates(features: Floats, space: Space, fitting: Sample, validation: Sample) -> list[_Candidate]:
    design, held = space.design(features, fitting.rows), space.design(features, validation.rows)
    zero = np.zeros((fitting.action_count, space.width), np.float32)
    model = tune(RewardModel(design, fitting), RewardModel(held, validation), space, 1.0, zero, STEPS)
    likely = tune(Likelihood(design, fitting), Likelihood(held, validation), space, model.spread, zero, STEPS)
    solutions = {"reward-model": model, "likelihood": likely}
    return [_Candidate(name, space, solution, solution.weights @ held.T) for name, solution in solutions.items()]
