"""Propensities for certificates and for serving: deterministic, in float64, and accurate even when tiny.

Both noisy policies play the largest of their scores plus independent noise, with CDF F and density f. So
π_a = ∫ [Π_b F(t - s_b)] f(t - s_a)/F(t - s_a) dt, and on an even grid in t each factor is a slice of a table.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.compiled import kernel
from banditcert.policies.grids import EXACT_GRID, Grid

# Smaller propensities are rounded up to this, so that no bound's variance term is ever understated.
SMALLEST = 1e-100


class NoiseTable(NamedTuple):
    """Entry [i, j] is at grid.low + grid.step × (j + (i - 1)/subdivisions), with spare rows to interpolate."""

    grid: Grid
    cdf: Floats
    ratio: Floats  # f/F


def tabulate(grid: Grid, reach: float, subdivisions: int, law: Callable[[Floats], tuple[Floats, Floats]]) -> NoiseTable:
    """Tabulate a noise's (CDF, density) for scores up to `reach` below the largest."""
    columns = np.arange(grid.nodes + math.ceil(reach / grid.step))
    cdf, density = law(grid.low + grid.step * (columns + np.arange(-1, subdivisions + 2)[:, None] / subdivisions))
    return NoiseTable(grid, cdf, np.divide(density, cdf, out=np.zeros_like(cdf), where=cdf > 0))


def standard_normal(z: Floats) -> tuple[Floats, Floats]:
    return np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2, np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def gaussian(scores: Floats, sigma: float) -> Floats:
    gaps = (scores.max(1, keepdims=True) - scores) / sigma
    # No action has mass more than 6.5 (nine deviations) below minus half its gap, so most rows need fewer nodes.
    idle_nodes = (-gaps.max(1) / 2 - 6.5 - EXACT_GRID.low) / EXACT_GRID.step
    return _integrate(gaps, _gaussian_table(), idle_nodes.clip(0).astype(np.int64) // 16 * 16)


def mixed_logit(scores: Floats, sigma: float) -> Floats:
    return _integrate(scores.max(1, keepdims=True) - scores, _mixed_logit_table(sigma), np.zeros(len(scores), np.int64))


@lru_cache
def _gaussian_table() -> NoiseTable:
    return tabulate(EXACT_GRID, 31, 32, standard_normal)


@lru_cache(maxsize=16)
def _mixed_logit_table(sigma: float) -> NoiseTable:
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
    steps = np.ascontiguousarray(gaps / table.grid.step, np.float64)
    mass = _winning_mass(steps, table.cdf, table.ratio, first_nodes, table.grid.nodes)
    return np.maximum(mass / mass.sum(1, keepdims=True), SMALLEST)


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], i8)")
def _winning_mass(gaps: Floats, cdf: Floats, ratio: Floats, first_nodes: Ints, nodes: int) -> Floats:
    subdivisions, reach = len(cdf) - 3, cdf.shape[1] - nodes
    mass, all_below = np.zeros_like(gaps), np.empty(nodes)
    for row in range(len(gaps)):
        all_below[:] = 1
        used = nodes - first_nodes[row]
        for second_pass in (False, True):
            table = ratio if second_pass else cdf
            for action in range(gaps.shape[1]):
                if not gaps[row, action] < reach:
                    continue
                column = int(gaps[row, action])
                within = (gaps[row, action] - column) * subdivisions
                first, column = int(within), column + first_nodes[row]
                # Lagrange's cubic through four neighbouring rows of the table.
                u = within - first
                w0, w1 = -u * (u - 1) * (u - 2) / 6, (u + 1) * (u - 1) * (u - 2) / 2
                w2, w3 = -(u + 1) * u * (u - 2) / 2, (u + 1) * u * (u - 1) / 6
                t0, t1 = table[first, column:], table[first + 1, column:]
                t2, t3 = table[first + 2, column:], table[first + 3, column:]
                if second_pass:
                    total = 0.0
                    for j in range(used):
                        total += all_below[j] * (w0 * t0[j] + w1 * t1[j] + w2 * t2[j] + w3 * t3[j])
                    mass[row, action] = total
                else:
                    for j in range(used):
                        product = all_below[j] * (w0 * t0[j] + w1 * t1[j] + w2 * t2[j] + w3 * t3[j])
                        all_below[j] = product if product > 1e-200 else 0.0  # denormals are slow
    return mass
