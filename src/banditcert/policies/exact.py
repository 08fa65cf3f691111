"""Propensities for certificates and for serving: deterministic, in float64, and accurate even when tiny.

Both noisy policies play the largest of their scores plus independent noise, with CDF F and density f. So
π_a = ∫ [Π_b F(t - s_b)] f(t - s_a)/F(t - s_a) dt, and on an even grid in t each factor is a slice of a table.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from banditcert.core.arrays import Floats, Ints
from banditcert.policies.grids import EXACT_GRID, Grid

# Smaller propensities are rounded up to this, so that no bound's variance term is ever understated.
SMALLEST = 1e-100
_FEW_ROWS = 64
_POWERS = np.arange(4)
LAGRANGE = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))  # from 1, u, u², u³ to the weights of these points


class NoiseTable(NamedTuple):
    """Entry [i, j] is at grid.low + grid.step × (j + (i - 1)/subdivisions), with spare rows to interpolate."""

    grid: Grid
    cdf: Floats
    ratio: Floats  # f/F
    windows: Floats  # [0, i, j] is cdf[i : i + 4, j : j + grid.nodes], and [1, i, j] the same of ratio


def tabulate(grid: Grid, reach: float, subdivisions: int, law: Callable[[Floats], tuple[Floats, Floats]]) -> NoiseTable:
    """Tabulate a noise's (CDF, density) for scores up to `reach` below the largest."""
    columns = np.arange(grid.nodes + math.ceil(reach / grid.step))
    cdf, density = law(grid.low + grid.step * (columns + np.arange(-1, subdivisions + 2)[:, None] / subdivisions))
    both = np.stack([cdf, np.divide(density, cdf, out=np.zeros_like(cdf), where=cdf > 0)])
    return NoiseTable(grid, both[0], both[1], sliding_window_view(both, (4, grid.nodes), axis=(1, 2)))


def standard_normal(z: Floats) -> tuple[Floats, Floats]:
    return np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2, np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def gaussian(scores: Floats, sigma: float) -> Floats:
    gaps = (scores.max(1, keepdims=True) - scores) / sigma
    if _is_for_numpy(gaps):
        return _integrate_in_numpy(gaps, gaussian_table())
    # No action has mass more than 6.5 (nine deviations) below minus half its gap, so most rows need fewer nodes.
    idle_nodes = (-gaps.max(1) / 2 - 6.5 - EXACT_GRID.low) / EXACT_GRID.step
    return _integrate(gaps, gaussian_table(), idle_nodes.clip(0).astype(np.int64) // 16 * 16)


def mixed_logit(scores: Floats, sigma: float) -> Floats:
    gaps = scores.max(1, keepdims=True) - scores
    if _is_for_numpy(gaps):
        return _integrate_in_numpy(gaps, mixed_logit_table(sigma))
    return _integrate(gaps, mixed_logit_table(sigma), np.zeros(len(scores), np.int64))


@lru_cache
def gaussian_table() -> NoiseTable:
    return tabulate(EXACT_GRID, 31, 32, standard_normal)


@lru_cache(maxsize=16)
def mixed_logit_table(sigma: float) -> NoiseTable:
    """The noise is a standard Gumbel plus σε. The trapezoid rule integrates ε out."""
    widest, spacing = 9 + min(sigma, 12), min(0.5, 0.25 / sigma)

    def law(z: Floats) -> tuple[Floats, Floats]:
        cdf, density = np.zeros_like(z), np.zeros_like(z)
        for epsilon in np.arange(-widest, widest, spacing):
            rate = np.exp(np.minimum(sigma * epsilon - z, 7))
            mass = np.exp(-rate - epsilon**2 / 2) * (spacing / math.sqrt(2 * math.pi))
            cdf += mass
            density += mass * rate
        return cdf, density

    low, step = -4 - sigma * widest, max(0.25, EXACT_GRID.step * sigma)
    grid = Grid(low, step, math.ceil((30 + 9 * sigma - low) / step))
    return tabulate(grid, 235 + 31 * sigma, 16, law)


def _integrate(gaps: Floats, table: NoiseTable, first_nodes: Ints) -> Floats:
    from banditcert.policies.compiled_mass import winning_mass

    steps = np.ascontiguousarray(gaps / table.grid.step, np.float64)
    return _normalised(winning_mass(steps, table.cdf, table.ratio, first_nodes, table.grid.nodes))


def _is_for_numpy(gaps: Floats) -> bool:
    """numba takes a second to load, which few rows would not repay, and a server need not install it."""
    return len(gaps) <= _FEW_ROWS or find_spec("numba") is None


def _integrate_in_numpy(gaps: Floats, table: NoiseTable) -> Floats:
    subdivisions, reach = len(table.cdf) - 3, table.cdf.shape[1] - table.grid.nodes
    mass = np.zeros(gaps.shape)
    for row, steps in enumerate(gaps.astype(np.float64) / table.grid.step):
        is_near = steps < reach
        fine_steps = steps[is_near] * subdivisions
        whole = fine_steps.astype(int)
        columns, first = np.divmod(whole, subdivisions)
        # Lagrange's cubic through four neighbouring rows of the table.
        weights = (fine_steps - whole)[:, None, None] ** _POWERS @ LAGRANGE
        cdf, ratio = (weights @ table.windows[:, first, columns])[:, :, 0]
        mass[row, is_near] = ratio @ cdf.prod(0)
    return _normalised(mass)


def _normalised(mass: Floats) -> Floats:
    return np.maximum(mass / mass.sum(1, keepdims=True), SMALLEST)
