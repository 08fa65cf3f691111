"""The linear candidates: solving a problem under a Gaussian prior, and choosing that prior on validation rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import cells_a_row, is_sparse
from banditcert.learning.auto.problems import NARROWEST, WIDEST, Likelihood, Problem, RewardModel, blended
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.models.linear import LinearScorer
from banditcert.models.links import sigmoid
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SparseLinearScorer

_STEPS = 15  # of L-BFGS, in a fit that starts from the last
_WIDENING = 2.5  # from one spread to the next
_MOST_FOCUSINGS = 3
_EVEN_SHARE = 0.3  # of a focused prior's variance, which every weight keeps
_REFIT_SCALE = 4  # the last fit may see this many times the rows of the others


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearCandidate(Candidate):
    """The reward model, with its prior's spreads and what each fold made of it."""

    spreads: tuple[float, ...]
    weights: list[Floats]
    scorers: list[Scorer]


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

    options = {"maxiter": steps, "maxfun": steps + 5, "ftol": 0, "gtol": 0.03, "maxcor": 5}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return start + stretch * found.x.astype(np.float32)


def reward_model(validation: Validation, cells: int, item_intercept: int = 0) -> LinearCandidate:
    """Widen or narrow each spread in turn, and then focus the prior, each for as long as the validation loss falls.

    Each fit sees a sample of the rows that holds about `cells` numbers.
    """
    most_rows = cells // _row_cost(validation.decisions)
    problems = [RewardModel(sample, item_intercept) for sample in validation.fitting(most_rows)]

    def fit(spreads: tuple[float, ...], focusings: int, starts: list[Floats]) -> LinearCandidate:
        def refit() -> Scorer:
            problem = RewardModel(validation.everything(_REFIT_SCALE * most_rows), item_intercept)
            return _afresh(problem, spreads, focusings)

        weights = []
        for problem, start in zip(problems, starts, strict=True):
            variances = problem.variances(spreads)
            weights.append(solve(problem, _focused(variances, start) if focusings else variances, start, _STEPS))
        scorers = [problem.scorer(own) for problem, own in zip(problems, weights, strict=True)]
        name = "interaction" if validation.has_items else "reward-model"
        predictions, penalty = scorers[0].as_rewards(validation.scores(scorers)), spreads[0] ** -2
        return LinearCandidate(name, predictions, refit, penalty, spreads=spreads, weights=weights, scorers=scorers)

    def walk(best: LinearCandidate, priors: list[tuple[tuple[float, ...], int]]) -> LinearCandidate:
        for prior in priors:
            if validation.cross_entropy(found := fit(*prior, best.weights)) >= validation.cross_entropy(best):
                break
            best = found
        return best

    best = fit(problems[0].first_spreads, 0, [problem.start for problem in problems])
    for part in range(len(best.spreads)):
        wider = walk(best, [(spreads, 0) for spreads in _onward(best.spreads, part, _WIDENING)])
        narrower = [(spreads, 0) for spreads in _onward(best.spreads, part, 1 / _WIDENING)]
        best = walk(best, narrower) if wider is best else wider
    return walk(best, [(best.spreads, count + 1) for count in range(_MOST_FOCUSINGS)])


def blends(validation: Validation, model: LinearCandidate, cells: int) -> list[Candidate]:
    """Where contexts all but decide the reward, the sum of the model and the likelihood. Elsewhere that adds noise."""
    most_rows, spreads = cells // _row_cost(validation.decisions), (_WIDENING * model.spreads[0],)
    samples = validation.fitting(most_rows)
    if model.spreads[0] < _WIDENING or not all(sample.rewards.any() for sample in samples):
        return []
    likelihoods = [_afresh(Likelihood(sample), spreads) for sample in samples]
    logits = validation.scores(model.scorers) + validation.scores(likelihoods)
    slope, shift = validation.calibration(logits, "sigmoid")

    def refit() -> Scorer:
        likelihood = _afresh(Likelihood(validation.everything(_REFIT_SCALE * most_rows)), spreads)
        return blended(model.refit(), likelihood, slope, shift)

    return [Candidate("blend", sigmoid(slope * logits + shift), refit, model.penalty)]


def imitation(validation: Validation, cells: int) -> Candidate:
    """A softmax of the logged actions, whatever they earned. Its predictions only rank the actions."""
    most_rows = cells // _row_cost(validation.decisions)

    def fitted(sample: Decisions) -> Scorer:
        ones = np.ones(len(sample), np.float32)
        scorer = _afresh(Likelihood(replace(sample, rewards=ones, propensities=ones)), (_WIDENING,))
        assert isinstance(scorer, LinearScorer | SparseLinearScorer)
        return replace(scorer, unit="rank")

    predictions = validation.scores([fitted(sample) for sample in validation.fitting(most_rows)])
    return Candidate("imitation", predictions, lambda: fitted(validation.everything(_REFIT_SCALE * most_rows)))


def _afresh(problem: Problem, spreads: tuple[float, ...], focusings: int = 0) -> Scorer:
    weights = solve(problem, problem.variances(spreads), problem.start, 2 * _STEPS)
    for _ in range(focusings):
        weights = solve(problem, _focused(problem.variances(spreads), weights), weights, _STEPS)
    return problem.scorer(weights)


def _onward(spreads: tuple[float, ...], part: int, factor: float) -> list[tuple[float, ...]]:
    """These spreads, with one of them multiplied by `factor` again and again."""
    found, spread = [], spreads[part]
    while NARROWEST <= (spread := spread * factor) <= WIDEST:
        found.append((*spreads[:part], spread, *spreads[part + 1 :]))
    return found


def _focused(variances: Floats, weights: Floats) -> Floats:
    """Move the prior's variance towards the weights that came out large.

    That is a step of reweighted ridge regression towards an L1 penalty. It helps where few features matter.
    """
    sizes = np.abs(weights) / np.sqrt(variances)
    return variances * (_EVEN_SHARE + (1 - _EVEN_SHARE) * sizes / (sizes.mean() + 1e-12))


def _row_cost(decisions: Decisions) -> int:
    """The time that a row takes, in dense cells. A sparse cell is slower, and a matrix product's far quicker."""
    cells, sides = cells_a_row(decisions.features), decisions.candidates.features
    side_width = 0 if sides is None else sides.shape[2]
    return cells * (4 if is_sparse(decisions.features) else 1) + side_width + cells * side_width // 30 + 20
