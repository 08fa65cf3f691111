"""Minimising a loss under a Gaussian prior, and choosing that prior's width on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from banditcert.core.arrays import Floats
from banditcert.learning.auto.losses import Loss
from banditcert.learning.auto.space import Space

# The prior's standard deviations for a score, from "contexts do not matter" to "they decide everything".
SPREADS = (0.01, 0.1, 0.25, 0.5, 1.0, 3.0, 10.0, 30.0, 100.0)
_INTERCEPT_SPREAD = 0.3
_SHARED_INTERCEPT_SPREAD = 10.0


@dataclass(frozen=True)
class Solution:
    weights: Floats  # (folds, K, the design's width)
    spread: float
    validation_loss: float


def solve(loss: Loss, space: Space, spread: float, start: Floats, steps: int) -> Floats:
    """At most `steps` of L-BFGS on the loss plus the prior's penalty, from the weights `start`.

    Weights are their mean over the actions plus deviations from it. Where the loss can see that mean, its prior is
    wider: what a context does to every action's reward is then learned once, from all the rows.
    """
    action_count = len(start)
    precision = np.full((2, space.width), spread**-2, np.float32)  # of the deviations, and of the mean
    precision[0, 0] = max(spread, _INTERCEPT_SPREAD) ** -2
    precision[1] = 1 / (1 / precision[0] + loss.has_shared_part * action_count * max(spread, 0.3) ** 2)
    precision[1, 0] = _SHARED_INTERCEPT_SPREAD**-2 / action_count

    # The search runs in coordinates where the Hessian is near the identity.
    on_axes = (loss.curvature * space.variances + spread**-2) ** -0.5
    elsewhere = on_axes.max()
    on_intercept = (loss.curvature + precision[0, 0]) ** -0.5

    def stretch(moves: Floats) -> Floats:
        stretched = moves * elsewhere
        stretched[:, 1:] += (moves[:, 1:] @ space.axes.T * (on_axes - elsewhere)) @ space.axes
        stretched[:, 0] = moves[:, 0] * on_intercept
        return stretched

    def weights_at(point: Floats) -> Floats:
        return start + stretch(point.astype(np.float32).reshape(start.shape))

    def objective(point: Floats) -> tuple[float, Floats]:
        weights = weights_at(point)
        value, gradient = loss(weights)
        shared = weights.sum(0) / action_count
        pull = (weights - shared) * precision[0] + shared * precision[1]
        return value + float(np.vdot(pull, weights)) / 2, stretch(gradient + pull).ravel().astype(np.float64)

    options = {"maxiter": steps, "maxfun": steps + 5, "ftol": 0, "gtol": 0.03, "maxcor": 8}
    return weights_at(minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x)


def tune(folds: Sequence[tuple[Loss, Loss]], space: Space, spread: float, start: Floats, steps: int) -> Solution:
    """Walk along SPREADS from `spread`, each fit starting at the last, for as long as the validation loss falls.

    A fold is a loss to fit and a loss to validate on.
    """

    def fit(index: int, start: Floats) -> Solution:
        weights = [solve(loss, space, SPREADS[index], own, steps) for (loss, _), own in zip(folds, start, strict=True)]
        total = sum(validation(own)[0] for (_, validation), own in zip(folds, weights, strict=True))
        return Solution(np.array(weights), SPREADS[index], total)

    first = SPREADS.index(spread)
    best = fit(first, start)
    for onward in (range(first + 1, len(SPREADS)), range(first - 1, -1, -1)):
        for index in onward:
            candidate = fit(index, best.weights)
            if candidate.validation_loss >= best.validation_loss:
                break
            best = candidate
        if best.spread != spread:
            break
    return best
