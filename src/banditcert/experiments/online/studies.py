"""Playing the games. A row of a study's table is the point (x, y) of one series, in one panel, for one seed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, get_args

import numpy as np
import pandas as pd

from banditcert import kernels, online
from banditcert.core.arrays import Floats
from banditcert.experiments.online import games
from banditcert.experiments.online.config import Games, OnlineConfig
from banditcert.experiments.online.rivals import CoarseExp3, UniformPlay
from banditcert.online.linear import Exploration

Rows = Iterator[pd.DataFrame]

CHECKPOINTS = 50
COARSE_ARMS = 20
HALF_LIFE_SHARE = 0.1  # of a game's rounds
FORGETFUL = f"half-life of {HALF_LIFE_SHARE:.0%} of the rounds"
PCA_LANDMARKS = 100
DECAYS: dict[str, kernels.PolynomialDecay | kernels.ExponentialDecay] = {
    "hard instance, polynomial decay": kernels.PolynomialDecay(beta=3),
    "hard instance, exponential decay": kernels.ExponentialDecay(beta=1),
}


def run_study(name: str, config: OnlineConfig) -> pd.DataFrame:
    return pd.concat(STUDIES[name](config), ignore_index=True)


def regret(config: OnlineConfig) -> Rows:
    """x: rounds so far; y: regret."""
    points = np.linspace(0, 1, config.actions)
    for title, game in games.KERNEL_GAMES.items():
        size = size_of(title, config)
        tuned: dict[str, Any] = {"loss_range": game.loss_range, "horizon": size.rounds}
        forgetting: dict[str, Any] = {"loss_range": game.loss_range, "half_life": HALF_LIFE_SHARE * size.rounds}
        for seed in range(size.seeds):
            learners: dict[str, Any] = {
                **_kernel_bandits(points, game, size.rounds, seed),
                FORGETFUL: online.KernelExpWeights(points, game.kernel, seed=seed, **forgetting),
                "Exp3": online.Exp3(len(points), seed=seed, **tuned),
                f"Exp3 on {COARSE_ARMS} arms": CoarseExp3(len(points), COARSE_ARMS, seed=seed, **tuned),
            }
            if seed == 0:  # their distributions do not depend on their draws, so one run stands for all seeds
                learners["Hedge, full information"] = online.KernelHedge(points, game.kernel, **tuned)
                learners["GP-UCB"] = online.GPUCB(points, game.kernel, loss_range=game.loss_range)
                learners["uniform play"] = UniformPlay(len(points))
            for series, learner in learners.items():
                yield (rows := regret_of(learner, title, series, seed, points, size.rounds))
        if not game.reacts:
            yield _rows(title, "upper bound", 0, rows.x, learners["theory parameters"].regret_bound)


def size_of(title: str, config: OnlineConfig) -> Games:
    return config.switching if "switch" in title else config.adversaries


def regret_of(learner: Any, title: str, series: str, seed: int, points: Floats, rounds: int) -> pd.DataFrame:
    """One run of the kernel game with this title."""
    run = _play(learner, games.KERNEL_GAMES[title].losses(points, rounds), rounds)
    return _rows(title, series, seed, run.checkpoints, run.regrets)


def growth(config: OnlineConfig) -> Rows:
    """x: the horizon; y: the final regret with theory parameters for that horizon."""
    points = np.linspace(0, 1, config.actions)
    for horizon, seed in product(config.growth.horizons, range(config.growth.seeds)):
        matches: dict[str, tuple[online.Learner[Any], Any]] = {}
        for panel, name in (("Gaussian kernel, switching", "switching"), ("Sobolev kernel, signed", "signed Sobolev")):
            game = games.KERNEL_GAMES[name]
            matches[panel] = (
                online.KernelExpWeights(points, game.kernel, horizon=horizon, loss_range=game.loss_range, seed=seed),
                game.losses(points, horizon),
            )
        for panel, decay in DECAYS.items():
            hard = online.adversaries.lower_bound(decay, horizon, seed=seed)
            router = online.PathExpWeights(
                hard.graph, exploration="uniform", horizon=horizon, loss_range=hard.loss_range, seed=seed
            )
            matches[panel] = router, hard.losses
            yield _rows(panel, "lower bound", seed, [horizon], hard.regret)
        for panel, (learner, losses) in matches.items():
            yield _rows(panel, "theory parameters", seed, [horizon], _play(learner, losses, horizon).regret)
            yield _rows(panel, "upper bound", seed, [horizon], learner.regret_bound)


def proxies(config: OnlineConfig) -> Rows:
    """x: the rank; y: that eigenvalue, or the largest error of the proxy of that rank."""
    points = np.linspace(0, 1, config.actions)
    for name, kernel in (("Gaussian", games.GAUSSIAN), ("Sobolev", kernels.Sobolev())):
        fits = [("Mercer truncation", 0, kernels.mercer(kernel, 40))]
        for seed in range(10):
            landmarks = np.random.default_rng(seed).random(PCA_LANDMARKS)
            fits.append(
                (f"kernel PCA, {PCA_LANDMARKS} random points", seed, kernels.KernelPCA.fit(kernel, landmarks, 40))
            )
        fits.append(("kernel PCA, greedy points", 0, kernels.KernelPCA.cover(kernel, points, 1e-12).truncate(40)))
        for series, seed, proxy in fits:
            ranks = np.arange(1, proxy.rank + 1)
            yield _rows(f"{name}: eigenvalue", series, seed, ranks, proxy.eigenvalues)
            yield _rows(f"{name}: proxy error", series, seed, ranks, proxy.errors(points))


def rank(config: OnlineConfig) -> Rows:
    """x: the proxy's rank; y: the final regret."""
    points, size, game = np.linspace(0, 1, config.actions), config.rank, games.KERNEL_GAMES["switching"]
    for features, seed in product(size.ranks, range(size.seeds)):
        for series, learner in _kernel_bandits(points, game, size.rounds, seed, features).items():
            run = _play(learner, game.losses(points, size.rounds), size.rounds)
            yield _rows("measured", series, seed, [features], run.regret)
            if learner.regret_bound is not None:
                yield _rows("guaranteed", "upper bound", seed, [features], learner.regret_bound)


def exploration(config: OnlineConfig) -> Rows:
    """x: rounds so far; y: regret."""
    size = config.exploration
    actions, losses = games.lopsided_linear(size.rounds)
    for panel, horizon in _tunings(size.rounds).items():
        for design, seed in product(get_args(Exploration), range(size.seeds)):
            learner = online.LinearExpWeights(actions, exploration=design, horizon=horizon, seed=seed)
            run = _play(learner, losses, size.rounds)
            yield _rows(panel, design, seed, run.checkpoints, run.regrets).assign(leverage=learner.leverage)


def routing(config: OnlineConfig) -> Rows:
    """x: rounds so far; y: regret. In the panel "traffic", x is an edge's index and y its final probability."""
    size = config.routing
    graph, delays = games.congested_grid(size.side, size.rounds)
    uniform = online.PathExpWeights(graph, exploration="uniform").probabilities()
    for design, seed in product(("spanner", "uniform"), range(size.seeds)):
        learner = online.PathExpWeights(graph, exploration=design, seed=seed)  # type: ignore[arg-type]
        run = _play(learner, delays, size.rounds)
        yield _rows("regret", design, seed, run.checkpoints, run.regrets)
        yield _rows("traffic", design, seed, range(len(graph.edges)), learner.probabilities())
    yield _uniform_play(run, delays @ uniform)
    yield _rows("traffic", "best route", 0, graph.shortest_path(delays.sum(axis=0)), 1.0)


def quadratic(config: OnlineConfig) -> Rows:
    """x: rounds so far; y: regret. In the panel "actions", (x, y) is one of the last points played."""
    size = config.quadratic
    losses = games.noisy_saddle(size.rounds)
    for (series, horizon), seed in product(_tunings(size.rounds).items(), range(size.seeds)):
        run = _play(online.QuadraticExpWeights(2, horizon=horizon, seed=seed), losses, size.rounds)
        yield _rows("regret", series, seed, run.checkpoints, run.regrets)
        yield _rows("actions", series, seed, *np.transpose(run.actions[-60:]))
    # Uniformly on the disc, E[a] = 0 and E[aa'] = I/4.
    yield _uniform_play(run, [np.trace(loss.matrix) / 4 for loss in losses])


STUDIES: dict[str, Callable[[OnlineConfig], Rows]] = {
    study.__name__: study for study in (regret, growth, proxies, rank, exploration, routing, quadratic)
}


def _tunings(rounds: int) -> dict[str, int | None]:
    return {"practical default": None, "theory parameters": rounds}


def _kernel_bandits(
    points: Any, game: games.KernelGame, rounds: int, seed: int, rank: int | None = None
) -> dict[str, online.KernelExpWeights]:
    build = partial(online.KernelExpWeights, points, game.kernel, rank=rank, loss_range=game.loss_range, seed=seed)
    return {series: build(horizon=horizon) for series, horizon in _tunings(rounds).items()}


def _play(learner: Any, losses: Any, rounds: int) -> online.Run:
    return online.play(learner, losses, every=max(1, rounds // CHECKPOINTS))


def _uniform_play(run: online.Run, mean_losses: Any) -> pd.DataFrame:
    """The regret of never learning, in the game of `run`."""
    extra = np.cumsum(mean_losses - run.expected_losses)[run.checkpoints - 1]
    return _rows("regret", "uniform play", 0, run.checkpoints, run.regrets + extra)


def _rows(panel: str, series: str, seed: int, x: Any, y: Any) -> pd.DataFrame:
    return pd.DataFrame({"panel": panel, "series": series, "seed": seed, "x": x, "y": y})
