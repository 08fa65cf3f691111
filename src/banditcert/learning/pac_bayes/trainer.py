"""The one trainer, for every objective and policy family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device
from banditcert.core.errors import DivergenceError
from banditcert.core.progress import progress
from banditcert.learning.pac_bayes.cpu import CpuEngine
from banditcert.learning.pac_bayes.stack import Engine, Fit, Stack
from banditcert.policies.choice import TRAINABLE_FAMILIES
from banditcert.policies.grids import DRAWS
from banditcert.policies.linear import LinearPolicy

__all__ = ["Fit", "Optimiser", "train"]

STACK_BYTES = 800 * 2**20
# Batches and their noise go to the device in blocks of about this many numbers.
BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Optimiser:
    """Adam's settings. The defaults are those behind the paper's figures."""

    epochs: int = 20
    batch_size: int = 128
    learning_rate: float = 0.001

    def __post_init__(self) -> None:
        for name, count in (("epochs", self.epochs), ("batch_size", self.batch_size)):
            require(isinstance(count, Integral) and count >= 1, name, count, "a whole number, at least 1")
        require(0 < self.learning_rate < math.inf, "learning_rate", self.learning_rate, "above 0")


def train(
    features: Floats,
    fits: Sequence[Fit],
    objective: Objective,
    *,
    family: str = "gaussian",
    optimiser: Optimiser = Optimiser(),
    seed: int = 0,
    device: str = "auto",
    feature_rows: Ints | None = None,
) -> list[LinearPolicy]:
    """Minimise the objective for each fit, over μ and ln σ, with batch means in place of the log's.

    `features` has rows of unit length, and may be memory-mapped; round i has features[feature_rows[i]]. The fits are
    stacked as far as memory allows. Batches and noise depend only on `seed`, so no fit depends on its neighbours.
    """
    require(family in TRAINABLE_FAMILIES, "policy", family, " or ".join(TRAINABLE_FAMILIES))
    feature_rows = np.arange(len(features)) if feature_rows is None else feature_rows
    shape = (len(fits[0].prior_mean), features.shape[1])
    for fit in fits:
        # The kernels do not check their indices.
        actions, distribution = fit.feedback.actions, fit.feedback.distribution
        require(fit.prior_mean.shape == shape, "The prior's shape", fit.prior_mean.shape, str(shape))
        require(len(actions) == len(feature_rows), "The number of rounds", len(actions), str(len(feature_rows)))
        require(0 <= actions.min() <= actions.max() < shape[0], "Actions", actions, f"from 0 to {shape[0] - 1}")
        if distribution is not None:
            require(distribution.shape[1] == shape[0], "The logger's actions", distribution.shape[1], str(shape[0]))

    device = resolve_device(device)
    stacks = math.ceil(len(fits) / max(1, STACK_BYTES // Stack.bytes_per_fit(fits[0], objective)))
    policies = []
    for members in np.array_split(np.arange(len(fits)), stacks):
        engine = _engine(features, Stack([fits[i] for i in members], objective), objective, family, optimiser, device)
        policies += descend(engine, feature_rows, family, shape[0], optimiser, seed)
        del engine  # before the next stack takes its memory
    return policies


def _engine(
    features: Floats, stack: Stack, objective: Objective, family: str, optimiser: Optimiser, device: str
) -> Engine:
    if device == "cpu":
        return CpuEngine(np.ascontiguousarray(features), stack, objective, family, optimiser.learning_rate)
    from banditcert.learning.pac_bayes.autograd import TorchEngine  # the CPU's path never pays for importing torch

    return TorchEngine(features, stack, objective, family, optimiser.learning_rate, device)


def descend(
    engine: Engine, feature_rows: Ints, family: str, actions: int, optimiser: Optimiser, seed: int
) -> list[LinearPolicy]:
    shuffler, sampler = np.random.default_rng(seed).spawn(2)
    batch_size = min(optimiser.batch_size, len(feature_rows))
    # Row i of a batch takes draws i … i + 31. Each row has 32 independent draws for each action, as equation 48
    # asks, while neighbouring rows share most of theirs: the batch means stay unbiased, at a 26th of the cost.
    noise_shape = (actions if family == "mixed-logit" else 0, batch_size + DRAWS - 1)
    block_rows = batch_size * max(1, BLOCK_CELLS // (batch_size + math.prod(noise_shape)))
    for epoch in progress(range(optimiser.epochs), "training"):
        order = shuffler.permutation(len(feature_rows))
        for block in np.split(order, range(block_rows, len(order), block_rows)):
            starts = range(0, len(block), batch_size)
            noise = engine.upload(sampler.standard_normal((len(starts), *noise_shape), np.float32))
            rounds, rows = engine.upload(block), engine.upload(feature_rows[block])
            with np.errstate(all="ignore"):  # divergence is reported once, below
                for step, start in enumerate(starts):
                    engine.step(rounds[start : start + batch_size], rows[start : start + batch_size], noise[step])
        means, log_sigmas = engine.parameters()
        if not (np.isfinite(means).all() and (abs(log_sigmas) < 40).all()):
            raise DivergenceError(f"Training diverged in epoch {epoch + 1}. Try a smaller learning rate.")
    return [LinearPolicy(family, mean, math.exp(log_sigma)) for mean, log_sigma in zip(means, log_sigmas, strict=True)]
