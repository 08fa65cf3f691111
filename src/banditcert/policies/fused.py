"""Training propensities and their gradients on a CPU, in float32. reference.py is what they must equal.

Scores are (rows, fits, K). A (row, fit) that is not `active` has no weight in the objective and is skipped.
`backward` takes W, the objective's gradient in the propensities, and gives its gradient in the scores and in ln σ.
"""

from typing import Protocol

import numpy as np

from banditcert.arrays import Array, Floats, Ints
from banditcert.compiled import inlined, kernel
from banditcert.policies import lanes
from banditcert.policies.exact import standard_normal, tabulate
from banditcert.policies.grids import TRAINING_GRID
from banditcert.policies.lanes import LANES, full, load, maximum, store, total

STEP = np.float32(TRAINING_GRID.step)
SUBDIVISIONS = 64
# Denormal floats are many times slower. These floors keep them out, and are far too small to move Adam.
SMALLEST_PRODUCT, SMALLEST_RATIO, SMALLEST_GRADIENT, LOWEST_LOGIT = 1e-25, 1e-12, 1e-15, -60

_table = tabulate(TRAINING_GRID, 15, SUBDIVISIONS, standard_normal)
CDF = _table.cdf[1:].astype(np.float32)
RATIO = np.where(_table.ratio > SMALLEST_RATIO, _table.ratio, 0)[1:].astype(np.float32)
STACK, MATRIX, ACTIVE = "f4[:, :, ::1]", "f4[:, ::1]", "b1[:, ::1]"


class Layer(Protocol):
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        """`positions` are the rows' places in their batch, which say where in `noise` their draws start."""

    @property
    def propensities(self) -> Floats: ...

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]: ...


class Gaussian:
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        self.inputs = (scores, sigma, active, CDF, RATIO)
        self.propensities, self.all_below = _gaussian_forward(*self.inputs)

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]:
        return _gaussian_backward(*self.inputs, self.all_below, upstream)


class MixedLogit:
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        # exp(s + σε) = exp(s) exp(σε), so the 32 × K terms of a row need no exponentials of their own.
        self.shifts = sigma[:, None, None] * noise
        self.inputs = (_softmax_forward(scores, active), np.exp(self.shifts), active, positions)
        self.propensities = _mixed_logit_forward(*self.inputs)

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]:
        return _mixed_logit_backward(*self.inputs, self.shifts, upstream)


class Softmax:
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        self.propensities = _softmax_forward(scores, active)

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]:
        return _softmax_backward(self.propensities, upstream), np.zeros(upstream.shape[1], np.float32)


LAYERS: dict[str, type[Layer]] = {"gaussian": Gaussian, "mixed-logit": MixedLogit, "softmax": Softmax}


@inlined
def _largest(scores: Floats, row: int, fit: int) -> Array:
    top = scores[row, fit, 0]
    for action in range(1, scores.shape[2]):
        top = max(top, scores[row, fit, action])
    return top


@inlined
def _locate(scores: Floats, row: int, fit: int, sigma: Array, width: int, offsets: Ints, fractions: Floats) -> Array:
    """Find where each action's slice of a table starts. Returns the largest score."""
    top, scale = _largest(scores, row, fit), np.float32(SUBDIVISIONS) / (STEP * sigma)
    limit = np.float32((width - LANES) * SUBDIVISIONS)
    for action in range(scores.shape[2]):
        position = (top - scores[row, fit, action]) * scale
        position = position if position < limit else limit  # also keeps NaN inside the table
        whole = np.int32(position)
        offsets[action] = whole % SUBDIVISIONS * width + whole // SUBDIVISIONS
        fractions[action] = position - np.float32(whole)
    return top


@inlined
def _interpolate(table: Floats, offset: int, fraction: Array) -> Array:
    below = load(table, offset)
    return below + fraction * (load(table, offset + table.shape[1]) - below)


@inlined
def _flushed(gradient: Array) -> Array:
    return np.float32(0) if abs(gradient) < np.float32(SMALLEST_GRADIENT) else gradient


@kernel(f"({STACK}, f4[::1], {ACTIVE}, {MATRIX}, {MATRIX})", lanes.__file__)
def _gaussian_forward(scores: Floats, sigma: Floats, active: Array, cdf: Floats, ratio: Floats) -> Array:
    rows, fits, actions = scores.shape
    propensities, all_below = np.zeros_like(scores), np.empty((rows, fits, LANES), np.float32)
    offsets, fractions = np.empty(actions, np.int32), np.empty(actions, np.float32)
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                _locate(scores, row, fit, sigma[fit], cdf.shape[1], offsets, fractions)
                product = full(STEP)
                for a in range(actions):
                    product = maximum(product * _interpolate(cdf, offsets[a], fractions[a]), SMALLEST_PRODUCT)
                store(all_below, (row * fits + fit) * LANES, product)
                for a in range(actions):
                    propensities[row, fit, a] = total(product * _interpolate(ratio, offsets[a], fractions[a]))
    return propensities, all_below


@kernel(f"({STACK}, f4[::1], {ACTIVE}, {MATRIX}, {MATRIX}, {STACK}, {STACK})", lanes.__file__)
def _gaussian_backward(
    scores: Floats, sigma: Floats, active: Array, cdf: Floats, ratio: Floats, all_below: Floats, upstream: Floats
) -> Array:
    """∂(Σ_a W_a π_a)/∂(s_b/σ) = h Σ_j P_j r_jb (W_b Σ_a r_ja - Σ_a W_a r_ja)."""
    rows, fits, actions = scores.shape
    gradient, sigma_gradient = np.zeros_like(scores), np.zeros_like(sigma)
    offsets, fractions = np.empty(actions, np.int32), np.empty(actions, np.float32)
    ratios = np.empty((actions, LANES), np.float32)
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                top = _locate(scores, row, fit, sigma[fit], cdf.shape[1], offsets, fractions)
                plain, weighted = full(0), full(0)
                for a in range(actions):
                    r = _interpolate(ratio, offsets[a], fractions[a])
                    store(ratios, a * LANES, r)
                    plain, weighted = plain + r, weighted + upstream[row, fit, a] * r
                product = load(all_below, (row * fits + fit) * LANES) * (np.float32(1) / sigma[fit])
                plain, weighted, widening = plain * product, weighted * product, np.float32(0)
                for a in range(actions):
                    slope = total(load(ratios, a * LANES) * (upstream[row, fit, a] * plain - weighted))
                    gradient[row, fit, a] = _flushed(slope)
                    widening += slope * (top - scores[row, fit, a])
                sigma_gradient[fit] += widening
    return gradient, sigma_gradient


@kernel(f"({STACK}, {ACTIVE})")
def _softmax_forward(scores: Floats, active: Array) -> Floats:
    rows, fits, actions = scores.shape
    propensities = np.zeros_like(scores)
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                top, normaliser = _largest(scores, row, fit), np.float32(0)
                for a in range(actions):
                    logit = scores[row, fit, a] - top
                    propensities[row, fit, a] = np.float32(0) if logit < LOWEST_LOGIT else np.exp(logit)
                    normaliser += propensities[row, fit, a]
                for a in range(actions):
                    propensities[row, fit, a] /= normaliser
    return propensities


@kernel(f"({STACK}, {STACK})")
def _softmax_backward(propensities: Floats, upstream: Floats) -> Floats:
    rows, fits, actions = propensities.shape
    gradient = np.empty_like(propensities)
    for row in range(rows):
        for fit in range(fits):
            average = np.float32(0)
            for a in range(actions):
                average += propensities[row, fit, a] * upstream[row, fit, a]
            for a in range(actions):
                gradient[row, fit, a] = _flushed(propensities[row, fit, a] * (upstream[row, fit, a] - average))
    return gradient


@kernel(f"({STACK}, {STACK}, {ACTIVE}, i8[::1])", lanes.__file__)
def _mixed_logit_forward(odds: Floats, factors: Floats, active: Array, positions: Ints) -> Floats:
    rows, fits, actions = odds.shape
    propensities, width = np.zeros_like(odds), factors.shape[2]
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                start, normaliser = fit * actions * width + positions[row], full(0)
                for a in range(actions):
                    normaliser = normaliser + odds[row, fit, a] * load(factors, start + a * width)
                share = (1 / LANES) / normaliser
                for a in range(actions):
                    propensities[row, fit, a] = odds[row, fit, a] * total(share * load(factors, start + a * width))
    return propensities


@kernel(f"({STACK}, {STACK}, {ACTIVE}, i8[::1], {STACK}, {STACK})", lanes.__file__)
def _mixed_logit_backward(
    odds: Floats, factors: Floats, active: Array, positions: Ints, shifts: Floats, upstream: Floats
) -> Array:
    rows, fits, actions = odds.shape
    gradient, sigma_gradient, width = np.zeros_like(odds), np.zeros(fits, np.float32), factors.shape[2]
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                start, normaliser, weighted = fit * actions * width + positions[row], full(0), full(0)
                for a in range(actions):
                    term = odds[row, fit, a] * load(factors, start + a * width)
                    normaliser, weighted = normaliser + term, weighted + upstream[row, fit, a] * term
                share, average, widening = (1 / LANES) / normaliser, weighted / normaliser, full(0)
                for a in range(actions):
                    term = odds[row, fit, a] * load(factors, start + a * width)
                    slopes = share * term * (upstream[row, fit, a] - average)
                    gradient[row, fit, a] = _flushed(total(slopes))
                    widening = widening + slopes * load(shifts, start + a * width)
                sigma_gradient[fit] += total(widening)
    return gradient, sigma_gradient
