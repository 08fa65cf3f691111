"""Adversaries. All but `pursuit` fix their moves in advance.

A move is a vector, and a sequence of moves is a (rounds, D) array. The same moves can serve as the points y of
kernel losses, the weights of linear losses, the delays on a graph's edges or the coefficients of quadratics.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.core.seeds import derive_seed
from banditcert.kernels import ExponentialDecay, Kernel, PolynomialDecay
from banditcert.kernels.functions import checked_kernel
from banditcert.online.graph import MAX_EDGES, Graph

__all__ = ["LowerBound", "drifting", "evasion", "iid", "kernel_losses", "lower_bound", "pursuit", "switching"]

_BLOCK_CELLS = 100_000  # losses are computed this many at a time, so a long game needs little memory
_CACHED_CELLS = 2_000_000


def iid(moves: ArrayLike, rounds: int, *, seed: int = 0) -> Floats:
    """Draw one of some moves at random for each round.

    Args:
        moves: (M, D), or (M,) on a line. Repeat a move to make it likelier.
        rounds: the number of rounds.
        seed: decides the draws. They are independent of those of a learner with the same seed.

    Returns:
        (rounds, D) moves.

    Raises:
        InputError: a move is not finite, or a count or the seed is out of range.

    Example:
        >>> iid([0.25, 0.7, 0.7], rounds=100).shape
        (100, 1)
    """
    choices = as_points(moves, "moves")
    return choices[_generator("iid", seed).integers(len(choices), size=whole_number(rounds, "rounds"))]


def switching(moves: ArrayLike, rounds: int, *, period: int) -> Floats:
    """Play each of some moves in turn for a fixed time, and then start again.

    Args:
        moves: (M, D), or (M,) on a line.
        rounds: the number of rounds.
        period: the number of rounds that each move lasts.

    Returns:
        (rounds, D) moves.

    Raises:
        InputError: a move is not finite, or a count is below 1.

    Example:
        >>> switching([0, 1], rounds=5, period=2).ravel()
        array([0., 0., 1., 1., 0.])
    """
    choices = as_points(moves, "moves")
    return choices[np.arange(whole_number(rounds, "rounds")) // whole_number(period, "period") % len(choices)]


def drifting(waypoints: ArrayLike, rounds: int) -> Floats:
    """Move in straight lines from the first waypoint to the last, taking equal time between each two.

    Args:
        waypoints: (M, D), or (M,) on a line.
        rounds: the number of rounds.

    Returns:
        (rounds, D) moves.

    Raises:
        InputError: a waypoint is not finite, or there are no rounds.

    Example:
        >>> drifting([0, 1, 0], rounds=5).ravel()
        array([0. , 0.5, 1. , 0.5, 0. ])
    """
    stops = as_points(waypoints, "waypoints")
    times = np.linspace(0, len(stops) - 1, whole_number(rounds, "rounds"))
    return np.column_stack([np.interp(times, np.arange(len(stops)), coordinate) for coordinate in stops.T])


def kernel_losses(points: ArrayLike, kernel: Kernel, moves: ArrayLike, *, weight: float = 1.0) -> Iterator[Floats]:
    """Turn each move y into the losses weight · K(a, y) of all the points a, for `online.play`.

    Args:
        points: (N, D) the learner's actions.
        kernel: K.
        moves: (rounds, D).
        weight: a positive one penalises being near y, and a negative one rewards it.

    Returns:
        An iterator with an (N,) array for each round. It takes little memory, and can be played only once.

    Raises:
        InputError: a point, a move or the weight is not finite, or the kernel is not a `kernels.Kernel`.

    Example:
        >>> from banditcert.kernels import Linear
        >>> list(kernel_losses([0.0, 1.0], Linear(), moves=[0.5, 1.0]))
        [array([0. , 0.5]), array([0., 1.])]
    """
    actions, centres, kernel = as_points(points), as_points(moves, "moves"), checked_kernel(kernel)
    weight = number_above(weight, "weight", -math.inf)
    block = max(1, _BLOCK_CELLS // len(actions))
    starts = range(0, len(centres), block)
    return (losses for start in starts for losses in weight * kernel(centres[start : start + block], actions))


def evasion(points: ArrayLike, kernel: Kernel, rounds: int, *, period: int = 50, seed: int = 0) -> Iterator[Floats]:
    """Make the losses of the evasion game, in which a point a loses K(a, y) for its closeness to a moving obstacle y.

    Args:
        points: (N, D) the learner's actions. The obstacle drifts from one of them to another, chosen at random.
        kernel: K.
        rounds: the number of rounds.
        period: about how many rounds the obstacle takes to reach each new point.
        seed: decides the obstacle's route.

    Returns:
        An iterator with an (N,) array of losses for each round, as from `kernel_losses`.

    Raises:
        InputError: a point is not finite, a count or the seed is out of range, or the kernel is not a `kernels.Kernel`.
    """
    stops = 1 + math.ceil(whole_number(rounds, "rounds") / whole_number(period, "period"))
    return kernel_losses(points, kernel, drifting(iid(points, stops, seed=seed), rounds))


def pursuit(
    points: ArrayLike, kernel: Kernel, rounds: int, *, memory: int = 3
) -> Iterator[Callable[[Sequence[int]], Floats]]:
    """Make the losses of a game like `evasion`, whose obstacle reacts: it goes to where the learner has lately been.

    It never sees a round's action before it moves. The learners' `regret_bound` does not cover such losses.

    Args:
        points: (N, D) the learner's actions. The obstacle y starts at the first.
        kernel: K. A point a loses K(a, y).
        rounds: the number of rounds.
        memory: the obstacle goes to the point that would have cost most in this many of the latest rounds.

    Returns:
        An iterator for `online.play`, with a function for each round from the actions so far to (N,) losses.

    Raises:
        InputError: a point is not finite, a count is below 1, or the kernel is not a `kernels.Kernel`.

    Example:
        >>> from banditcert.kernels import Gaussian
        >>> losses = next(pursuit([0.0, 0.5, 1.0], Gaussian(0.1), rounds=1))
        >>> losses([2, 1, 2]).round()
        array([0., 0., 1.])
    """
    actions, kernel, memory = as_points(points), checked_kernel(kernel), whole_number(memory, "memory")

    @lru_cache(maxsize=max(memory + 1, _CACHED_CELLS // len(actions)))
    def closeness(point: int) -> Floats:
        return kernel(actions[[point]], actions)[0]

    def losses(played: Sequence[int]) -> Floats:
        return closeness(int(np.argmax(sum(map(closeness, played[-memory:]))))).copy()

    return repeat(losses, whole_number(rounds, "rounds"))


@dataclass(frozen=True, eq=False)
class LowerBound:
    """A game in which every bandit learner has a large regret, as `lower_bound` builds it for `PathExpWeights`.

    An action is a vector of signs. It is written as a path along a chain, in which edge 2j sets sign j to +1 and edge
    2j + 1 sets it to -1.

    Attributes:
        graph: the chain.
        losses: (rounds, edges), for `online.play`.
        loss_range: the lowest and highest loss of a path, to give to the learner.
        regret: the least regret that any bandit learner has, on average over the seeds.
    """

    graph: Graph
    losses: Floats
    loss_range: tuple[float, float]
    regret: float


def lower_bound(decay: PolynomialDecay | ExponentialDecay, rounds: int, *, seed: int = 0) -> LowerBound:
    """Build the hard game for a kernel's eigendecay μ_j: losses w·a on vectors a of signs, with |w_j| ≤ μ_j.

    The first weight is random noise in each round. Every other coordinate with μ_j ≥ Δ = μ_1/(2π√rounds) has the fixed
    weight +Δ or -Δ. Against that noise, Δ is too small for a learner to find the better sign in time.

    Args:
        decay: gives the μ_j.
        rounds: the number of rounds.
        seed: decides the signs and the noise.

    Returns:
        The game.

    Raises:
        InputError: the game would have over 1,000 signs, or the rounds or the seed are out of range.

    Example:
        >>> from banditcert.online import PathExpWeights, play
        >>> game = lower_bound(PolynomialDecay(beta=2), rounds=100)
        >>> run = play(PathExpWeights(game.graph, loss_range=game.loss_range), game.losses)
        >>> game.graph.n_paths, len(run.losses)
        (128, 100)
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
