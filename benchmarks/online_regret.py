"""Final regret of the default kernel bandit, of the same without its adviser, and of GP-UCB. Prints a Markdown table.

python benchmarks/online_regret.py [--rounds 10000] [--seeds 6]

The first games are those of the `online` target. The adviser was tuned on games like those, with other seeds. It was
not tuned on the rest, which change with the seed.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from banditcert import kernels, online
from banditcert.experiments.online.games import KERNEL_GAMES
from banditcert.online import adversaries

FIRST_SEED = 100
LINE = np.linspace(0, 1, 200)
SQUARE = np.stack(np.meshgrid(*[np.linspace(0, 1, 15)] * 2), axis=-1).reshape(-1, 2)

Losses = Callable[[int, np.random.Generator], Iterable[Any]]
Game = tuple[np.ndarray, kernels.Kernel, tuple[float, float], Losses]


def chase(points: np.ndarray, kernel: kernels.Kernel, moves: Callable[..., np.ndarray]) -> Game:
    """Five random places, among which `moves` goes."""

    def losses(rounds: int, rng: np.random.Generator) -> Iterable[Any]:
        return adversaries.kernel_losses(points, kernel, moves(rng.choice(points, 5), rounds), weight=-1)

    return points, kernel, (-1, 0), losses


def clicks(highest_rate: float) -> Game:
    kernel = kernels.Gaussian(0.15)

    def losses(rounds: int, rng: np.random.Generator) -> Iterable[Any]:
        rates = kernel(rng.random(4), LINE).mean(0)
        return (-1.0 * (rng.random() < highest_rate * rates / rates.max()) for _ in range(rounds))

    return LINE, kernel, (-1, 0), losses


def pursuit(points: np.ndarray, kernel: kernels.Kernel, memory: int) -> Game:
    return points, kernel, (0, 1), lambda rounds, _: adversaries.pursuit(points, kernel, rounds, memory=memory)


GAMES: dict[str, Game] = {
    name: (LINE, game.kernel, game.loss_range, lambda rounds, _, game=game: game.losses(LINE, rounds))
    for name, game in KERNEL_GAMES.items()
}
GAMES |= {
    "new: i.i.d., short lengthscale": chase(LINE, kernels.Gaussian(0.05), adversaries.iid),
    "new: i.i.d., square": chase(SQUARE, kernels.Gaussian(0.3), adversaries.iid),
    "new: clicks, up to 60%": clicks(0.6),
    "new: clicks, up to 5%": clicks(0.05),
    "new: slow switching, Matérn": chase(LINE, kernels.Matern(0.2, 1.5), partial(adversaries.switching, period=700)),
    "new: drifting, square": chase(SQUARE, kernels.Gaussian(0.3), adversaries.drifting),
    "new: pursuit, Matérn": pursuit(LINE, kernels.Matern(0.2), memory=2),
    "new: pursuit, square": pursuit(SQUARE, kernels.Gaussian(0.3), memory=1),
}


def regrets(game: Game, rounds: int, seed: int) -> list[float]:
    points, kernel, loss_range, losses = game
    bandit = partial(online.KernelExpWeights, points, kernel, loss_range=loss_range, seed=seed)
    learners = bandit(), bandit(adviser=False), online.GPUCB(points, kernel, loss_range=loss_range)
    return [online.play(each, losses(rounds, np.random.default_rng([seed, 1]))).regret for each in learners]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=6)
    options, rows = parser.parse_args(), []
    for name, game in GAMES.items():
        found = np.array([regrets(game, options.rounds, FIRST_SEED + seed) for seed in range(options.seeds)])
        errors = found.std(0, ddof=1) / np.sqrt(options.seeds)
        rows.append([name, *(f"{mean:,.0f} ± {error:,.0f}" for mean, error in zip(found.mean(0), errors, strict=True))])
    print(tabulate(rows, ["mean ± standard error", "default", "adviser=False", "GP-UCB"], "github"))


if __name__ == "__main__":
    main()
