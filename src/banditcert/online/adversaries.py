"""Adversaries that fix their moves in advance.

A move is a vector, and a sequence of moves is a (rounds, D) array. The same moves can serve as the points y of
kernel losses, the weights of linear losses, the delays on a graph's edges or the coefficients of quadratics.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.core.seeds import derive_seed
from banditcert.kernels import ExponentialDecay, Kernel, PolynomialDecay
from banditcert.kernels.functions import checked_kernel
from banditcert.online.graph import MAX_EDGES, Graph

__all__ = ["LowerBound", "drifting", "evasion", "iid", "kernel_losses", "lower_bound", "switching"]

_BLOCK_CELLS = 100_000  # losses are computed this many at a time, so a long game needs little memory


def iid(moves: ArrayLike, rounds: int, *, seed: int = 0) -> Floats:
    """Each round, one of `moves` at random. Repeat a move to make it likelier."""
    choices = as_points(moves, "moves")
    return choices[_generator("iid", seed).integers(len(choices), size=whole_number(rounds, "rounds"))]


def switching(moves: ArrayLike, rounds: int, *, period: int) -> Floats:
    """Each of `moves` in turn for `period` rounds, over and over."""
    choices = as_points(moves, "moves")
    return choices[np.arange(whole_number(rounds, "rounds")) // whole_number(period, "period") % len(choices)]


def drifting(waypoints: ArrayLike, rounds: int) -> Floats:
    """A steady glide from the first of `waypoints` to the last, with equal time between neighbours."""
    stops = as_points(waypoints, "waypoints")
    times = np.linspace(0, len(stops) - 1, whole_number(rounds, "rounds"))
    return np.column_stack([np.interp(times, np.arange(len(stops)), coordinate) for coordinate in stops.T])


def kernel_losses(points: ArrayLike, kernel: Kernel, moves: ArrayLike, *, weight: float = 1.0) -> Iterator[Floats]:
    """For each move y, the losses weight · K(a, y) of all `points`. A negative weight rewards being near y."""
    actions, centres, kernel = as_points(points), as_points(moves, "moves"), checked_kernel(kernel)
    weight = number_above(weight, "weight", -math.inf)
    block = max(1, _BLOCK_CELLS // len(actions))
    starts = range(0, len(centres), block)
    return (losses for start in starts for losses in weight * kernel(centres[start : start + block], actions))


def evasion(points: ArrayLike, kernel: Kernel, rounds: int, *, period: int = 50, seed: int = 0) -> Iterator[Floats]:
    """The evasion game: the loss is the closeness K(a, y) to an obstacle that makes for a new point every `period`."""
    stops = 1 + math.ceil(whole_number(rounds, "rounds") / whole_number(period, "period"))
    return kernel_losses(points, kernel, drifting(iid(points, stops, seed=seed), rounds))


@dataclass(frozen=True, eq=False)
class LowerBound:
    """A game on sign vectors, as a chain in which edge 2j sets sign j to +1 and edge 2j + 1 sets it to -1."""

    graph: Graph
    losses: Floats  # (rounds, edges)
    loss_range: tuple[float, float]
    regret: float  # what every bandit learner must suffer, on average over the seeds


def lower_bound(decay: PolynomialDecay | ExponentialDecay, rounds: int, *, seed: int = 0) -> LowerBound:
    """The hard instance for losses w·a on sign vectors a, with |w_j| ≤ μ_j.

    The first coordinate is noise. Each other with μ_j ≥ Δ = μ_1/(2π√rounds) hides a sign behind a gap of Δ, which
    is too small to find in time.
    """
    rng = _generator("lower bound", seed)
    eigenvalues = decay.eigenvalues(MAX_EDGES // 2 + 1)
    largest = float(eigenvalues[0])
    gap = largest / (2 * math.pi * math.sqrt(whole_number(rounds, "rounds")))
    hidden = int(np.count_nonzero(eigenvalues[1:] >= gap))
    if 2 * (hidden + 1) > MAX_EDGES:
        raise InputError(f"this instance has over {MAX_EDGES // 2:,} signs; use fewer rounds or a faster decay")
    weights = np.empty((rounds, hidden + 1))
    weights[:, 1:] = gap * rng.choice([-1, 1], hidden)
    # The arcsine of a semicircle-distributed number has the density cos².
    weights[:, 0] = largest * 2 / math.pi * np.arcsin(2 * rng.beta(1.5, 1.5, rounds) - 1)
    chain = Graph([(sign, sign + 1) for sign in range(hidden + 1) for _ in range(2)], 0, hidden + 1)
    reach = largest + hidden * gap
    return LowerBound(chain, np.kron(weights, [1, -1]), (-reach, reach), rounds * hidden * gap / 2)


def _generator(purpose: str, seed: int) -> np.random.Generator:
    # A learner given the same seed must not draw the same numbers as its adversary.
    return np.random.default_rng(derive_seed("adversary", purpose, whole_number(seed, "seed", least=0)))
