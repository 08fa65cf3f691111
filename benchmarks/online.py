"""Rounds a second of the online learners on one core, beside river's Exp3.

Run `python benchmarks/online.py` after `pip install ".[benchmarks]"`. A round is `act`, a table look-up and `update`.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import count

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from banditcert import kernels, online

KERNEL = kernels.Gaussian(lengthscale=0.1)
REPEATS = 3
SECONDS = 1.0  # of processor time for each repeat

Round = Callable[[int], None]


def rounds_a_second(play_round: Round) -> float:
    """The median over the repeats, which continue one game."""
    rounds, rates = count(), []
    for _ in range(REPEATS):
        start, played = time.process_time(), 0
        while (elapsed := time.process_time() - start) < SECONDS:
            for _ in range(20):
                play_round(next(rounds))
            played += 20
        rates.append(played / elapsed)
    return float(np.median(rates))


def switching_loss(n_actions: int) -> Callable[[int, int], float]:
    table = -KERNEL([0.25, 0.7, 0.25, 0.7, 0.7], np.linspace(0, 1, n_actions))
    return lambda round_, action: table[round_ // 50 % 5, action]


def loop(learner: online.Learner, loss: Callable) -> Round:
    def play_round(round_: int) -> None:
        action, _ = learner.act()
        learner.update(action, loss(round_, action))

    return play_round


def kernel_bandit(n_actions: int, **settings: int) -> Round:
    return loop(online.KernelExpWeights(np.linspace(0, 1, n_actions), KERNEL, **settings), switching_loss(n_actions))


def exp3(n_actions: int) -> Round:
    return loop(online.Exp3(n_actions, loss_range=(-1, 0)), switching_loss(n_actions))


def river_exp3(n_actions: int) -> Round:
    from river.bandit import Exp3

    policy, arms, loss = Exp3(gamma=0.1, seed=0), list(range(n_actions)), switching_loss(n_actions)

    def play_round(round_: int) -> None:
        arm = policy.pull(arms)
        policy.update(arm, -float(loss(round_, arm)))

    return play_round


def routing(side: int) -> Round:
    graph = online.Graph.grid(side, side)
    delays = np.random.default_rng(0).random(len(graph.edges))
    return loop(online.PathExpWeights(graph), lambda _, path: delays[list(path)].sum())


def quadratic(dimension: int) -> Round:
    loss = online.QuadraticLoss(np.diag(np.linspace(-0.5, 0.5, dimension)), np.full(dimension, 0.5 / dimension))
    return loop(online.QuadraticExpWeights(dimension), lambda _, point: loss(point))


def million_rounds() -> str:
    """The loss never changes and every action is there three times, so the weights grow as sharp as they can."""
    points = np.repeat(np.linspace(0, 1, 20), 3)
    learner, losses = online.KernelExpWeights(points, KERNEL), -KERNEL([0.7], points)[0]
    play_round, start = loop(learner, lambda _, action: losses[action]), time.process_time()
    with np.errstate(all="raise"):
        for round_ in range(1_000_000):
            play_round(round_)
    probabilities = learner.probabilities()
    return (
        f"A million rounds on 60 actions with duplicates took {time.process_time() - start:.0f} s. The probabilities "
        f"sum to {probabilities.sum():.12f}, with {probabilities[losses == losses.min()].sum():.4f} on the best action."
    )


def main() -> None:
    cases = [
        ("KernelExpWeights", "1,000", partial(kernel_bandit, 1_000)),
        ("KernelExpWeights, theory parameters", "1,000", partial(kernel_bandit, 1_000, horizon=50_000)),
        ("Exp3", "1,000", partial(exp3, 1_000)),
        ("KernelExpWeights", "10,000", partial(kernel_bandit, 10_000)),
        ("KernelExpWeights", "100,000", partial(kernel_bandit, 100_000)),
        ("PathExpWeights, 12×12 grid", f"{online.Graph.grid(12, 12).n_paths:,}", partial(routing, 12)),
        ("QuadraticExpWeights, 3 dimensions", "the ball", partial(quadratic, 3)),
    ]
    if find_spec("river"):
        cases.insert(3, ("river's Exp3 (set-up includes its import)", "1,000", partial(river_exp3, 1_000)))
    else:
        print('river is not installed, so it is left out: pip install ".[benchmarks]"')
    rows = []
    for name, actions, build in cases:
        start = time.process_time()
        play_round = build()
        set_up = time.process_time() - start
        rate = rounds_a_second(play_round)
        rows.append((name, actions, f"{set_up:.2f}", f"{rate:,.0f}", f"{1e6 / rate:,.0f}"))
    headers = ("learner", "actions", "set-up (s)", "rounds a second", "µs a round")
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True), flush=True)
    print(f"\n{million_rounds()}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
