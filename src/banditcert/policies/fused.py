"""Training propensities and their gradients on a CPU, in float32. reference.py is what they must equal.

Scores are (rows, fits, K). A (row, fit) that is not `active` has no weight in the objective and is skipped.
`backward` takes W, the objective's gradient in the propensities, and gives its gradient in the scores and in ln σ.
"""

from typing import Protocol

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.compiled import inlined, kernel
from banditcert.policies import lanes
from banditcert.policies.exact import standard_normal, tabulate
from banditcert.policies.grids import TRAINING_GRID
from banditcert.policies.lanes import LANES, full, load, maximum, store, total

STEP = np.float32(TRAINING_GRID.step)
SUBDIVISION_BITS = 5
SUBDIVISIONS = 2**SUBDIVISION_BITS
# Denormal floats are many times slower. These floors keep them out, and are far too small to move Adam.
SMALLEST_PRODUCT, SMALLEST_RATIO, SMALLEST_GRADIENT, LOWEST_LOGIT = 1e-25, 1e-12, 1e-15, -60

_table = tabulate(TRAINING_GRID, 15, SUBDIVISIONS, standard_normal)
CDF = _table.cdf[1:].astype(np.float32)
RATIO = np.where(_table.ratio > SMALLEST_RATIO, _table.ratio, 0)[1:].astype(np.float32)
STACK, MATRIX, ACTIVE = "f4[:, :, ::1]", "f4[:, ::1]", "b1[:, ::1]"
SLICES = f"i4[:, :, ::1], {STACK}, {ACTIVE}"


class Layer(Protocol):
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        """`positions` are the rows' places in their batch, which say where in `noise` their draws start."""

    @property
    def propensities(self) -> Floats: ...

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]: ...


class Gaussian:
    def __init__(self, scores: Floats, sigma: Floats, active: Array, noise: Floats, positions: Ints) -> None:
        gaps = _gaps(scores, sigma)
        slices = (*_table_slices(gaps, CDF.shape[1]), active)
        self.propensities, all_below = _gaussian_forward(*slices, CDF, RATIO)
        self.saved = (*slices, RATIO, all_below, gaps, sigma)

    def backward(self, upstream: Floats) -> tuple[Floats, Floats]:
        return _gaussian_backward(*self.saved, upstream)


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
        top = top if top > scores[row, fit, action] else scores[row, fit, action]
    return top


@inlined
def _interpolate(table: Floats, offset: int, fraction: Array) -> Array:
    below = load(table, offset)
    return below + fraction * (load(table, offset + table.shape[1]) - below)


@inlined
def _flushed(gradient: Array) -> Array:
    return np.float32(0) if abs(gradient) < np.float32(SMALLEST_GRADIENT) else gradient


@kernel(f"({STACK}, f4[::1])")
def _gaps(scores: Floats, sigma: Floats) -> Floats:
    """(max s - s)/σ."""
    gaps = np.empty_like(scores)
    for row in range(len(scores)):
        for fit in range(len(sigma)):
            top, scale = _largest(scores, row, fit), np.float32(1) / sigma[fit]
            for a in range(scores.shape[2]):
                gaps[row, fit, a] = (top - scores[row, fit, a]) * scale
    return gaps


@kernel(f"({STACK}, i4)")
def _table_slices(gaps: Floats, width: int) -> Array:
    """Where each action's 32 entries start in a table, and how far it is from them to those of the next row."""
    offsets, fractions = np.empty(gaps.size, np.int32), np.empty(gaps.size, np.float32)
    flat, scale, limit = gaps.ravel(), np.float32(SUBDIVISIONS) / STEP, np.float32((width - LANES) * SUBDIVISIONS)
    for i in range(gaps.size):
        position = flat[i] * scale
        position = position if 0 <= position < limit else limit  # also keeps NaN inside the table
        whole = np.int32(position)
        offsets[i] = np.int32(whole & (SUBDIVISIONS - 1)) * width + (whole >> SUBDIVISION_BITS)
        fractions[i] = position - np.float32(whole)
    return offsets.reshape(gaps.shape), fractions.reshape(gaps.shape)


@kernel(f"({SLICES}, {MATRIX}, {MATRIX})", lanes.__file__)
def _gaussian_forward(offsets: Ints, fractions: Floats, active: Array, cdf: Floats, ratio: Floats) -> Array:
    rows, fits, actions = offsets.shape
    propensities, all_below = np.zeros_like(fractions), np.empty((rows, fits, LANES), np.float32)
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                product = full(STEP)
                for a in range(actions):
                    below = _interpolate(cdf, offsets[row, fit, a], fractions[row, fit, a])
                    product = maximum(product * below, SMALLEST_PRODUCT)
                store(all_below, (row * fits + fit) * LANES, product)
                for a in range(actions):
                    r = _interpolate(ratio, offsets[row, fit, a], fractions[row, fit, a])
                    propensities[row, fit, a] = total(product * r)
    return propensities, all_below


@kernel(f"({SLICES}, {MATRIX}, {STACK}, {STACK}, f4[::1], {STACK})", lanes.__file__)
def _gaussian_backward(
    offsets: Ints,
    fractions: Floats,
    active: Array,
    ratio: Floats,
    all_below: Floats,
    gaps: Floats,
    sigma: Floats,
    upstream: Floats,
) -> Array:
    """∂(Σ_a W_a π_a)/∂(s_b/σ) = h Σ_j P_j r_jb (W_b Σ_a r_ja - Σ_a W_a r_ja)."""
    rows, fits, actions = gaps.shape
    gradient, sigma_gradient = np.zeros_like(gaps), np.zeros_like(sigma)
    ratios = np.empty((actions, LANES), np.float32)
    for row in range(rows):
        for fit in range(fits):
            if active[row, fit]:
                plain, weighted = full(0), full(0)
                for a in range(actions):
                    r = _interpolate(ratio, offsets[row, fit, a], fractions[row, fit, a])
                    store(ratios, a * LANES, r)
                    plain, weighted = plain + r, weighted + upstream[row, fit, a] * r
                product = load(all_below, (row * fits + fit) * LANES) * (np.float32(1) / sigma[fit])
                plain, weighted, widening = plain * product, weighted * product, np.float32(0)
                for a in range(actions):
                    gradient[row, fit, a] = total(load(ratios, a * LANES) * (upstream[row, fit, a] * plain - weighted))
                for a in range(actions):
                    gradient[row, fit, a] = _flushed(gradient[row, fit, a])
                    widening += gradient[row, fit, a] * gaps[row, fit, a]
                sigma_gradient[fit] += widening * sigma[fit]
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
