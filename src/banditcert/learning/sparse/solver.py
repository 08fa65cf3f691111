"""Fitting a problem under a Gaussian prior, and choosing that prior on validation rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from banditcert.core.arrays import Floats
from banditcert.core.matrices import cells_a_row
from banditcert.learning.auto.validation import Validation
from banditcert.learning.sparse.problems import Likelihood, Problem, RewardModel
from banditcert.models.sparse import SparseLinearScorer

# The prior's standard deviations for a score, from "contexts do not matter" to "they decide everything".
_SPREADS = (0.03, 0.15, 0.4, 1.0, 2.0, 4.0, 8.0, 16.0, 40.0)
_EVEN_SHARE = 0.3  # of a focused prior's variance, which every weight keeps


@dataclass(frozen=True)
class Work:
    """How much a search may do."""

    entries: int  # of the rows that a fit sees. The last fit sees twice as many
    steps: int  # of L-BFGS, in each fit
    focusings: int  # the most times that the prior is focused


@dataclass(frozen=True)
class Tuned:
    """A model with its prior, fitted on every fold."""

    kind: type[RewardModel | Likelihood]
    spread: float
    focusings: int
    weights: list[Floats]  # for each fold
    logits: Floats  # (validation rows, K)
    loss: float


def solve(problem: Problem, variances: Floats, start: Floats, steps: int) -> Floats:
    """At most `steps` of L-BFGS on the loss plus the prior's penalty, from the weights `start`."""
    precisions = (1 / variances).astype(np.float32)
    # The search runs in coordinates where the Hessian's diagonal is near 1, since features differ greatly in frequency.
    stretch = ((problem.curvatures + precisions) ** -0.5).astype(np.float32)

    def objective(point: Floats) -> tuple[float, Floats]:
        weights = start + stretch * point.astype(np.float32)
        value, gradient = problem.loss(weights)
        pull = precisions * weights
        penalty = float((pull * weights).sum(dtype=np.float64)) / 2
        return value + penalty, (stretch * (gradient + pull)).astype(np.float64)

    options = {"maxiter": steps, "maxfun": steps + 5, "ftol": 0, "gtol": 0.03, "maxcor": 4}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + stretch * found.x.astype(np.float32)


def focused(variances: Floats, weights: Floats) -> Floats:
    """Move the prior's variance towards the weights that came out large.

    That is a step of reweighted ridge regression towards an L1 penalty. It helps where few features matter.
    """
    sizes = np.abs(weights) / np.sqrt(variances)
    return variances * (_EVEN_SHARE + (1 - _EVEN_SHARE) * sizes / (sizes.mean() + 1e-12))


def tune(validation: Validation, kind: type[RewardModel | Likelihood], first_spread: float, work: Work) -> Tuned:
    """Walk along the spreads, and then focus the prior, each for as long as the validation loss falls."""
    features = validation.decisions.features
    problems = [kind(features, sample) for sample in validation.fitting(_most_rows(validation, work))]
    held = [features[sample.rows] for sample in validation.held]

    def fit(spread: float, focusings: int, starts: list[Floats]) -> Tuned:
        weights, by_fold = [], []
        for problem, start, rows in zip(problems, starts, held, strict=True):
            variances = focused(problem.variances(spread), start) if focusings else problem.variances(spread)
            weights.append(solve(problem, variances, start, work.steps))
            by_fold.append(problem.scorer(weights[-1]).scores(rows))
        logits = np.concatenate(by_fold, dtype=np.float32)
        return Tuned(kind, spread, focusings, weights, logits, kind.held_out_loss(logits, validation.rows))

    def walk(best: Tuned, priors: list[tuple[float, int]]) -> Tuned:
        for spread, focusings in priors:
            if (tuned := fit(spread, focusings, best.weights)).loss >= best.loss:
                break
            best = tuned
        return best

    first = _SPREADS.index(first_spread)
    best = fit(first_spread, 0, [problem.start for problem in problems])
    best = walk(best, [(spread, 0) for spread in _SPREADS[first + 1 :]])
    if best.spread == first_spread:
        best = walk(best, [(spread, 0) for spread in reversed(_SPREADS[:first])])
    return walk(best, [(best.spread, count + 1) for count in range(work.focusings)])


def refitted(validation: Validation, tuned: Tuned, work: Work) -> SparseLinearScorer:
    """The same model with the same prior, on all the training rows."""
    problem = tuned.kind(validation.decisions.features, validation.everything(2 * _most_rows(validation, work)))
    variances = problem.variances(tuned.spread)
    weights = solve(problem, variances, problem.start, 2 * work.steps)
    for _ in range(tuned.focusings):
        weights = solve(problem, focused(variances, weights), weights, work.steps)
    return problem.scorer(weights)


def _most_rows(validation: Validation, work: Work) -> int:
    return max(min(work.entries // cells_a_row(validation.decisions.features), validation.useful_rows), 2)
