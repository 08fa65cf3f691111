"""The games that the experiments play. Only the learner's draws change with the seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.kernels import Gaussian, Kernel, Matern, Sobolev
from banditcert.online import Graph, QuadraticLoss, adversaries

GAUSSIAN = Gaussian(lengthscale=0.1)
# x² + xy - y²/2 - x/2 + y/2, the non-convex example of the source's slides, scaled to fit in [-1, 1] with noise.
SADDLE = QuadraticLoss(np.array([[1, 0.5], [0.5, -0.5]]) / 2, np.array([-0.5, 0.5]) / 2)


@dataclass(frozen=True)
class KernelGame:
    kernel: Kernel
    loss_range: tuple[float, float]
    losses: Callable[[Floats, int], Iterator[Any]]  # of the given points, for so many rounds
    reacts: bool = False  # to the learner, so that the regret bound does not hold


def _chase(moves: Callable[[int], Floats], kernel: Kernel = GAUSSIAN) -> KernelGame:
    return KernelGame(
        kernel, (-1, 0), lambda points, rounds: adversaries.kernel_losses(points, kernel, moves(rounds), weight=-1)
    )


def _wobbling_switches(rounds: int) -> Floats:
    wobble = 0.05 * np.sin(2 * np.pi * np.arange(rounds) / 1000)
    return adversaries.switching([0.25, 0.7, 0.25, 0.7, 0.7], rounds, period=50)[:, 0] + wobble


def _signed_sobolev(points: Floats, rounds: int) -> Iterator[Floats]:
    """min(a, 0.9) and -min(a, 0.4) at random. With one sign alone, an end of the line would always be best."""
    choices = Sobolev()([0.9, 0.4, 0.4], points) * [[1], [-1], [-1]]
    return (choices[int(choice)] for choice in adversaries.iid(range(3), rounds)[:, 0])


def _overtaking(points: Floats, rounds: int) -> Iterator[Floats]:
    """The best point stays as good as it was, so only exploring can show that another has become better."""
    steady, late = -GAUSSIAN([0.25, 0.7], points) * [[0.3], [0.7]]
    return (steady if round_ < rounds / 4 else steady + late for round_ in range(rounds))


def _at_random(rounds: int) -> Floats:
    return adversaries.iid([0.2, 0.2, 0.2, 0.5, 0.8, 0.8], rounds)


KERNEL_GAMES = {
    "switching": _chase(_wobbling_switches),
    "late switch": _chase(lambda rounds: np.where(np.arange(rounds) < 0.4 * rounds, 0.25, 0.7)),
    "i.i.d.": _chase(_at_random),
    "drifting": _chase(lambda rounds: adversaries.drifting([0.1, 0.9, 0.6], rounds)),
    "evasion": KernelGame(GAUSSIAN, (0, 1), lambda points, rounds: adversaries.evasion(points, GAUSSIAN, rounds)),
    "signed Sobolev": KernelGame(Sobolev(), (-1, 1), _signed_sobolev),
    "i.i.d., Matérn": _chase(_at_random, Matern(lengthscale=0.15)),
    "overtaking": KernelGame(GAUSSIAN, (-1, 0), _overtaking),
    "pursuit": KernelGame(
        GAUSSIAN, (0, 1), lambda points, rounds: adversaries.pursuit(points, GAUSSIAN, rounds), reacts=True
    ),
}


def lopsided_linear(rounds: int) -> tuple[Floats, Floats]:
    """Unit vectors and their losses. Nearly all lie close to one plane, and the best is one of the few that do not."""
    rng = np.random.default_rng(0)
    actions = np.vstack([rng.normal(size=(57, 5)) * [1, 1, 0.02, 0.02, 0.02], np.eye(5)[2:]])
    actions /= np.linalg.norm(actions, axis=1, keepdims=True)
    weights = np.array([0.1, 0, 0.2, 0.2, -0.5]) + rng.uniform(-0.15, 0.15, (rounds, 5))
    return actions, weights @ actions.T


def congested_grid(side: int, rounds: int) -> tuple[Graph, Floats]:
    """Each edge delays a packet by 1 with probability 0.7, but only 0.1 along one hidden route."""
    rng, graph = np.random.default_rng(0), Graph.grid(side, side)
    chances = np.full(len(graph.edges), 0.7)
    chances[list(graph.shortest_path(rng.random(len(chances))))] = 0.1
    return graph, (rng.random((rounds, len(chances))) < chances).astype(np.float64)


def noisy_saddle(rounds: int) -> list[QuadraticLoss]:
    pushes = np.random.default_rng(0).uniform(-0.1, 0.1, (rounds, 2))
    return [QuadraticLoss(SADDLE.matrix, SADDLE.vector + push) for push in pushes]
