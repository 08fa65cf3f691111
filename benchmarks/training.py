"""The cost of an `exp-smoothing` Gaussian step at batch 128, on one thread. Prints Markdown tables.

python benchmarks/training.py [--device cuda] [--only steps|scaling|card]

`--device cuda` first sets a stack's step on the card beside one core's.
"""

import argparse
import math
import os
import statistics
import sys
import time
from collections.abc import Callable

# The allocator settings keep page faults on its large temporaries from slowing the pairwise baseline.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
}
if __name__ == "__main__" and not ENVIRONMENT.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ENVIRONMENT)

import numpy as np
import torch
from tabulate import tabulate

import banditcert as bc
from banditcert.bounds import ExpSmoothing
from banditcert.core.arrays import Floats, Ints
from banditcert.core.devices import resolve_device
from banditcert.core.feedback import Feedback
from banditcert.experiments.simulation import simulate_log
from banditcert.learning.pac_bayes.batches import Batches
from banditcert.learning.pac_bayes.card import CardEngine, fusing_pays
from banditcert.learning.pac_bayes.cpu import CpuEngine
from banditcert.learning.pac_bayes.learner import PRIOR_SHARE
from banditcert.learning.pac_bayes.replay import Replayed
from banditcert.learning.pac_bayes.stack import Engine, Stack
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, descend, train
from banditcert.policies.linear import LinearPolicy, unit_rows

ROWS, BATCH, STACK, DRAWS = 57_000, 128, 10, 32
TARGETS = {10: 10, 100: 50}  # for each K, how many times as fast as one core's a step should be on an H100


def problem(actions: int, width: int, rounds: int, fits: int) -> tuple[Floats, Ints, list[Fit]]:
    rng = np.random.default_rng(0)
    features = unit_rows(rng.standard_normal((ROWS, width), np.float32))
    logger = 3 * rng.standard_normal((actions, width), np.float32)
    rows = np.arange(rounds) % ROWS
    labels = (features @ logger.T).argmax(1)[rows]
    priors = [eta * logger for eta in np.linspace(1, 0, fits)]
    distributions = (LinearPolicy("softmax", prior).probabilities(features)[rows] for prior in priors)
    return (
        features,
        rows,
        [
            Fit(Feedback.of(simulate_log(np.arange(len(p)), p, labels, rng)), m)
            for p, m in zip(distributions, priors, strict=True)
        ],
    )


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    laps = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        laps.append(time.perf_counter() - start)
    return statistics.median(laps)


def pairwise_step(features: Floats, fit: Fit) -> Callable[[], None]:
    """The same bound with the paper's equation 50: π_a = E_ε Π_{b≠a} Φ(ε + (s_a - s_b)/σ), under autograd."""
    bound, batch = ExpSmoothing(rows=ROWS), fit.feedback[:BATCH]
    logged, on_all = (torch.tensor(np.array(kind), dtype=torch.float32) for kind in bound.weights(batch))
    contexts, prior = torch.tensor(features[:BATCH]), torch.tensor(fit.prior_mean, dtype=torch.float32)
    mean, log_sigma = prior.clone().requires_grad_(), torch.zeros(1, requires_grad=True)
    adam, own_pair = torch.optim.Adam([mean, log_sigma], 0.001), torch.eye(len(prior), dtype=torch.bool)

    def step() -> None:
        scores = (contexts @ mean.T * torch.exp(-log_sigma))[:, None]
        leads = scores[..., None] - scores[..., None, :] + torch.randn(BATCH, DRAWS, 1, 1)
        propensities = torch.where(own_pair, 1, torch.special.ndtr(leads)).prod(-1).mean(1)
        terms = [logged * propensities[np.arange(BATCH), batch.actions], (on_all * propensities).sum(2)]
        kl = bound.training_kl((mean - prior).square().sum(), log_sigma, mean.numel())
        adam.zero_grad()
        bound.loss(torch.cat(terms).mean(1, keepdim=True), kl, None).backward()
        adam.step()

    step()
    return step


def stacked_step_seconds(features: Floats, rows: Ints, fits: list[Fit], epochs: int, device: str) -> float:
    """For each fit and step, with the weights' set-up included."""
    settings = {"optimiser": Optimiser(epochs, BATCH), "device": device, "feature_rows": rows}
    elapsed = seconds(lambda: train(features, fits, ExpSmoothing(rows=len(rows)), **settings))
    return elapsed / (len(fits) * epochs * -(-len(rows) // BATCH))


def compare_steps(actions: int, width: int, device: str) -> dict[str, object]:
    features, rows, fits = problem(actions, width, ROWS, STACK)
    baseline, feedback = pairwise_step(features, fits[0]), fits[0].feedback
    log = bc.Log(features, feedback.actions, -feedback.costs, feedback.distribution)
    settings = {"policy": "gaussian", "epochs": 20, "batch_size": BATCH, "device": device}
    batch, means = features[:BATCH], np.ones((STACK * actions, width), np.float32)

    # The baseline runs between our timings, so that a machine whose speed drifts treats both alike.
    repeats = max(3, 3000 // actions**2)
    pairwise = [seconds(baseline, repeats)]
    stacked = stacked_step_seconds(features, rows, fits, 3, device)
    pairwise.append(seconds(baseline, repeats))
    # The whole call, with its encoding, prior and certificate, over just the steps that train the bound.
    steps = 20 * math.ceil(ROWS * (1 - PRIOR_SHARE) / BATCH)
    alone = seconds(lambda: bc.learn(log, method="exp-smoothing", **settings)) / steps
    pairwise.append(seconds(baseline, repeats))
    floor = seconds(lambda: (batch @ means.T).T @ batch, 50) / STACK

    times = {"pairwise": statistics.median(pairwise), "stack": stacked, "learn": alone, "floor": floor}
    ratios = {f"pairwise ÷ {name}": round(times["pairwise"] / times[name]) for name in ("stack", "learn", "floor")}
    return {"K, d": f"{actions}, {width}"} | {f"{name}, ms": f"{1e3 * t:.3g}" for name, t in times.items()} | ratios


def compare_devices(actions: int, width: int) -> dict[str, object]:
    """A whole stack's step, with its batches' upload and without its set-up."""
    features, rows, fits = problem(actions, width, ROWS, STACK)
    bound, batches, card = ExpSmoothing(rows=ROWS), Batches(rows, BATCH, 1, 0, seed=0), resolve_device("cuda")
    rate, times, set_up = Optimiser.learning_rate, {}, {}

    def step_seconds(engine: Engine, epochs: int) -> float:
        return seconds(lambda: descend(engine, batches, "gaussian"), epochs) / batches.steps

    times["core"] = step_seconds(CpuEngine(features, Stack(fits, bound), bound, "gaussian", batches, rate), 1)
    for name in ("captured", "fused"):
        start = time.perf_counter()
        engine = CardEngine(features, fits, [bound] * STACK, "gaussian", batches, rate, card, fuse=name == "fused")
        set_up[name] = time.perf_counter() - start
        times[name] = step_seconds(engine, 5)  # their median leaves out the first, which captures
    times["floor"] = products_seconds(actions, width, card)

    paper = Batches(rows, BATCH, Optimiser.epochs, 0, seed=0)
    taken, target = "fused" if fusing_pays(STACK, actions, paper) else "captured", TARGETS.get(actions)
    return {
        "K, d": f"{actions}, {width}",
        **{f"{name}, ms": f"{1e3 * t:.3g}" for name, t in times.items()},
        **{f"core ÷ {name}": f"{times['core'] / times[name]:.3g}" for name in ("captured", "fused", "floor")},
        "training takes": taken,
        "target": target and f"{target}: {'met' if times['core'] >= target * times[taken] else 'missed'}",
        "compiling, s": f"{set_up['fused'] - set_up['captured']:.1f}",
        "it saves in 20 epochs, s": f"{paper.steps * (times['captured'] - times['fused']):.1f}",
    }


def products_seconds(actions: int, width: int, card: str, steps: int = 200) -> float:
    """A stack's two matrix products alone, replayed as a graph."""
    batch, means = torch.rand(BATCH, width, device=card), torch.rand(STACK * actions, width, device=card)
    gradient = torch.empty_like(means)
    products = Replayed(lambda: torch.mm((batch @ means.T).T, batch, out=gradient))

    def lap() -> float:
        for _ in range(steps):
            products()
        return gradient[0, 0].item()  # which waits for the card

    return seconds(lap, 5) / steps


def scaling(actions: int, rounds: int, device: str) -> dict[str, object]:
    step = stacked_step_seconds(*problem(actions, 784, rounds, 2), 2, device)
    epoch = step * -(-rounds // BATCH)
    return {
        "n": rounds,
        "K": actions,
        "epoch, s": f"{epoch:.3g}",
        "for each row and action, ns": round(1e9 * epoch / rounds / actions),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", choices=["steps", "scaling", "card"])
    arguments = parser.parse_args()
    if arguments.only == "card" and arguments.device != "cuda":
        parser.error("--only card needs --device cuda")
    torch.set_flush_denormal(True)
    stacked_step_seconds(*problem(2, 2, BATCH, 1), 1, arguments.device)  # loads the kernels
    shapes = [(10, 784), (47, 784), (100, 2048)]
    if arguments.device == "cuda" and arguments.only in (None, "card"):
        print(tabulate([compare_devices(*shape) for shape in shapes], "keys", "github"), end="\n\n")
    if arguments.only in (None, "steps"):
        print(tabulate([compare_steps(*shape, arguments.device) for shape in shapes], "keys", "github"), end="\n\n")
    if arguments.only in (None, "scaling"):
        sizes = [(10, ROWS), (10, 10 * ROWS), (100, ROWS), (1000, ROWS)]
        print(tabulate([scaling(*size, arguments.device) for size in sizes], "keys", "github"))


if __name__ == "__main__":
    main()
