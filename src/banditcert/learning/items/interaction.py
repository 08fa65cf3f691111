"""Fitting the interaction model: a logistic regression under Gaussian priors whose widths are chosen on validation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from banditcert.core.arrays import Floats
from banditcert.core.matrices import as_dense, is_sparse
from banditcert.learning.items.chosen import Chosen
from banditcert.models.links import sigmoid
from banditcert.models.pairs import NO_EFFECT, Interaction

_STEPS = 25
_MOST_SLOPES = 300_000
_INTERCEPT_SPREAD = 10.0
# The values to try for each width, from the narrowest. The search stops as soon as one does no better.
_SHARED = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_OWN = (0.05, 0.15, 0.5, 1.5)
_OWN_SLOPES = (0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Spreads:
    """The priors' standard deviations: of an entry of W, of an item's own constant, and of its own slopes."""

    shared: float = _SHARED[0]
    own: float = 0.0
    own_slopes: float = 0.0


@dataclass(frozen=True)
class Problem:
    """`intercept` is the place of the item's intercept in a side. `effect_count` items may have an effect."""

    chosen: Chosen
    intercept: int
    effect_count: int

    def solve(self, spreads: Spreads, start: Interaction | None) -> Interaction:
        contexts, sides, rewards = self.chosen.contexts, self.chosen.sides, self.chosen.rewards.astype(np.float32)
        own = contexts if spreads.own_slopes else as_dense(contexts[:, -1:])
        rows = np.flatnonzero(self.chosen.effect_rows != NO_EFFECT) if spreads.own else np.empty(0, int)
        own, owners, count = own[rows], self.chosen.effect_rows[rows], self.effect_count if spreads.own else 0
        by_owner = csr_array((np.ones(len(rows), np.float32), (owners, np.arange(len(rows)))), (count, len(rows)))
        evidence, mean = self.chosen.evidence, float(np.clip(rewards.mean(), 1e-6, 1 - 1e-6))

        shared_prior = np.full((contexts.shape[1], sides.shape[1]), spreads.shared)
        shared_prior[-1] = shared_prior[:, self.intercept] = 3 * spreads.shared  # main effects are often the larger
        shared_prior[-1, self.intercept] = _INTERCEPT_SPREAD
        own_prior = np.full((count, own.shape[1]), spreads.own_slopes)
        own_prior[:, -1] = spreads.own
        precisions = np.append(shared_prior, own_prior) ** -2.0
        # The search runs in coordinates where the Hessian's diagonal is near 1.
        curvatures = np.append((contexts**2).T @ sides**2, by_owner @ own**2) * (evidence * mean * (1 - mean))
        scales = (curvatures + precisions) ** -0.5

        weights: Floats = np.zeros(shared_prior.shape)
        effects = np.zeros(own_prior.shape)
        weights[-1, self.intercept] = np.log(mean / (1 - mean))
        if start is not None:
            weights, known = start.weights, min(effects.shape[1], start.effects.shape[1])
            if len(start.effects) == count:
                effects[:, -known:] = start.effects[:, -known:]

        def model_at(point: Floats) -> Interaction:
            shared, each = np.split(point * scales, [shared_prior.size])
            return Interaction(shared.reshape(shared_prior.shape), each.reshape(own_prior.shape))

        def objective(point: Floats) -> tuple[float, Floats]:
            model = model_at(point)
            logits = np.einsum("ie,ie->i", contexts @ model.weights.astype(np.float32), sides)
            logits[rows] += np.einsum("id,id->i", own, model.effects.astype(np.float32)[owners])
            softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits).clip(max=30)))
            slopes = (sigmoid(logits) - rewards)[:, None]
            gradient = evidence * np.append(contexts.T @ (slopes * sides), by_owner @ (slopes[rows] * own))
            pull = precisions * point * scales
            value = evidence * (softplus - rewards * logits).sum(dtype=np.float64) + pull @ (point * scales) / 2
            return float(value), (gradient + pull) * scales

        options = {"maxiter": _STEPS, "maxfun": _STEPS + 5, "ftol": 0, "gtol": 0.05, "maxcor": 8}
        first = np.append(weights, effects) / scales
        return model_at(minimize(objective, first, jac=True, method="L-BFGS-B", options=options).x)


def logits_of(model: Interaction, chosen: Chosen) -> Floats:
    return model.logits(chosen.contexts, chosen.sides[:, None], chosen.effect_rows[:, None])[:, 0]


def tune(problem: Problem, held: Chosen) -> tuple[Spreads, Interaction]:
    """Widen each prior in turn for as long as the loss on the `held` rows falls."""
    spreads = Spreads()
    model = problem.solve(spreads, None)
    loss = held.losses(logits_of(model, held)).mean()
    paths: dict[str, tuple[float, ...]] = {"shared": _SHARED[1:]}
    if problem.effect_count:
        paths["own"] = _OWN
        contexts = problem.chosen.contexts
        if not is_sparse(contexts) and 1 < contexts.shape[1] <= _MOST_SLOPES / problem.effect_count:
            paths["own_slopes"] = _OWN_SLOPES
    for name, values in paths.items():
        for value in values:
            wider = replace(spreads, **{name: value})
            wider = replace(wider, own=max(wider.own, wider.own_slopes))
            candidate = problem.solve(wider, model)
            if (candidate_loss := held.losses(logits_of(candidate, held)).mean()) >= loss:
                break
            spreads, model, loss = wider, candidate, candidate_loss
    return spreads, model
