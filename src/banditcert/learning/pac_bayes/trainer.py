"""The one trainer, for every objective and policy family."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Integral
from typing import Self

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device, split_to_fit
from banditcert.core.errors import DivergenceError
from banditcert.core.progress import progress
from banditcert.learning.pac_bayes.batches import Batches
from banditcert.learning.pac_bayes.cpu import CpuEngine
from banditcert.learning.pac_bayes.stack import Engine, Fit, Stack
from banditcert.policies.choice import TRAINABLE_FAMILIES
from banditcert.policies.linear import LinearPolicy

__all__ = ["Fit", "Optimiser", "train"]

STACK_BYTES = 800 * 2**20
# Adam moves a weight by about the learning rate at each step. The paper's 9,000 steps of 0.001 can move it this far.
_REACH = 9
_FEWEST_STEPS, _HIGHEST_RATE = 500, 0.05
# Whatever the gradient, Adam's first step moves each weight and ln σ by the learning rate. So it multiplies σ, and an
# action's odds, by about e^rate. From this rate, about 16, that is more than float32 resolves: one step leaves the
# policy with no gradient to follow. Rounding decides whether such a run then overflows, so the rate itself is tested.
_DIVERGING_RATE = -math.log(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Optimiser:
    """Adam's settings. The defaults are those behind the paper's figures.

    Attributes:
        epochs: the number of passes over the log.
        batch_size: the number of rounds in each step.
        learning_rate: Adam's step size.

    Raises:
        InputError: a count is not a whole number of at least 1, or the learning rate is not positive and finite.
    """

    epochs: int = 20
    batch_size: int = 128
    learning_rate: float = 0.001

    def __post_init__(self) -> None:
        for name, count in (("epochs", self.epochs), ("batch_size", self.batch_size)):
            require(isinstance(count, Integral) and count >= 1, name, count, "a whole number, at least 1")
        require(0 < self.learning_rate < math.inf, "learning_rate", self.learning_rate, "above 0")

    @classmethod
    def suited_to(cls, rows: int, epochs: int | None, batch_size: int, learning_rate: float | None) -> Self:
        """Return settings for a log of so many `rows`, in batches of `batch_size`.

        A small log gets more `epochs` and a higher `learning_rate`, where those are None.
        """
        steps_an_epoch = math.ceil(rows / batch_size)
        epochs = epochs or max(cls.epochs, math.ceil(_FEWEST_STEPS / steps_an_epoch))
        suited_rate = min(max(_REACH / (epochs * steps_an_epoch), cls.learning_rate), _HIGHEST_RATE)
        return cls(epochs, batch_size, learning_rate or suited_rate)


def train(
    features: Floats,
    fits: Sequence[Fit],
    objective: Objective | Sequence[Objective],
    *,
    family: str = "gaussian",
    optimiser: Optimiser = Optimiser(),
    seed: int = 0,
    device: str = "auto",
    feature_rows: Ints | None = None,
) -> list[LinearPolicy]:
    """Learn a linear policy for each fit, by minimising an objective over the policy's mean μ and its ln σ.

    Each step of Adam uses a batch's means in place of the whole log's. Fits are trained together as far as memory
    allows, which is faster than one by one. Batches and noise depend only on the seed, so no fit affects another.
    `banditcert.learn` is the usual way in; this is for experiments on features of your own.

    Args:
        features: (contexts, d), with rows of unit length. It may be memory-mapped.
        fits: one or more logs, each with its prior. They share their contexts and their number of actions.
        objective: what to minimise, such as a bound from `banditcert.bounds`, or a list with one for each fit.
        family: the kind of policy: gaussian, mixed-logit or softmax.
        optimiser: Adam's settings.
        seed: decides the order of the rounds, and a mixed-logit policy's noise.
        device: cpu or cuda. `auto` is the CPU.
        feature_rows: (rounds,), the row of `features` that each round has. By default, round i has row i.

    Returns:
        One policy for each fit, in the same order.

    Raises:
        InputError: the family or device is unknown, the arrays do not fit together, the objective needs the
            logger's whole distribution and a fit lacks it, or a GPU has too little memory for even one fit.
        DivergenceError: the learning rate is about 16 or more, or training left the range of finite numbers.

    Example:
        With one constant feature and two actions, of which only the second is rewarded:

        >>> from banditcert.bounds import Catoni
        >>> from banditcert.core.feedback import Feedback
        >>> features, actions = np.ones((2000, 1)), np.arange(2000) % 2
        >>> fit = Fit(Feedback(actions, -1.0 * actions, np.full(2000, 0.5)), prior_mean=np.zeros((2, 1)))
        >>> (policy,) = train(features, [fit], Catoni(rows=2000), optimiser=Optimiser(5, 100, 0.1), device="cpu")
        >>> policy.probabilities(features[:1]).round(1)
        array([[0., 1.]])
    """
    require(family in TRAINABLE_FAMILIES, "policy", family, " or ".join(TRAINABLE_FAMILIES))
    if (rate := optimiser.learning_rate) >= _DIVERGING_RATE:
        raise DivergenceError(f"Training diverges in its first step at a learning rate of {rate:g}. Try a smaller one.")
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

    objectives = [objective] * len(fits) if isinstance(objective, Objective) else list(objective)
    require(len(objectives) == len(fits), "The number of objectives", len(objectives), str(len(fits)))
    fits = [
        replace(fit, feedback=its.prepared(features, feature_rows, fit.feedback, shape[0]))
        for fit, its in zip(fits, objectives, strict=True)
    ]

    size, noisy_actions = min(optimiser.batch_size, len(feature_rows)), shape[0] if family == "mixed-logit" else 0
    batches = Batches(feature_rows, size, optimiser.epochs, noisy_actions, seed)
    training = _Training(features, fits, objectives, family, batches, optimiser.learning_rate)
    device = resolve_device(device)
    stacks = training.on_cpu() if device == "cpu" else training.on_card(device)
    policies = [policy for stack in stacks for policy in stack]
    return [replace(policy, mean=its.played(policy.mean)) for policy, its in zip(policies, objectives, strict=True)]


@dataclass(frozen=True)
class _Training:
    """Divides the fits into stacks, and yields the policies of each."""

    features: Floats
    fits: Sequence[Fit]
    objectives: Sequence[Objective]
    family: str
    batches: Batches
    learning_rate: float

    def on_cpu(self) -> Iterator[list[LinearPolicy]]:
        features = np.ascontiguousarray(self.features)

        def trained(members: Ints) -> list[LinearPolicy]:
            objective = self.objectives[members[0]]
            stack = Stack([self.fits[i] for i in members], objective)
            engine = CpuEngine(features, stack, objective, self.family, self.batches, self.learning_rate)
            return descend(engine, self.batches, self.family)

        for group in self._by_objective():
            widest = max(1, STACK_BYTES // Stack.bytes_per_fit(self.fits[0], self.objectives[group[0]]))
            yield from map(trained, _evenly(group, widest))

    def on_card(self, device: str) -> Iterator[list[LinearPolicy]]:
        # The CPU's path never pays for importing torch.
        from banditcert.learning.pac_bayes.card import CardEngine, fusing_pays, widest_stack
        from banditcert.learning.pac_bayes.variants import can_share_a_stack

        def trained(members: Ints) -> list[LinearPolicy]:
            fits, objectives = [self.fits[i] for i in members], [self.objectives[i] for i in members]
            fuse = fusing_pays(len(fits), len(fits[0].prior_mean), self.batches)
            engine = CardEngine(
                self.features, fits, objectives, self.family, self.batches, self.learning_rate, device, fuse
            )
            return descend(engine, self.batches, self.family)

        groups = self._by_objective()
        if len(groups) > 1 and can_share_a_stack([self.objectives[i] for i, *_ in groups], self.fits[0].feedback):
            groups = [np.concatenate(groups)]
        for group in groups:
            widest = widest_stack(self.fits[0], self.objectives[group[0]], self.batches, device)
            yield from split_to_fit(trained, group, widest=len(_evenly(group, widest)[0]))

    def _by_objective(self) -> list[Ints]:
        """The runs of neighbouring fits that have the same one."""
        return [np.array(list(run)) for _, run in groupby(range(len(self.fits)), lambda i: id(self.objectives[i]))]


def _evenly(members: Ints, widest: int) -> list[Ints]:
    return np.array_split(members, math.ceil(len(members) / widest))


def descend(engine: Engine, batches: Batches, family: str) -> list[LinearPolicy]:
    """Run every epoch of Adam on the engine's stack of fits, and return their policies."""
    for epoch, blocks in zip(progress(range(batches.epochs), "training"), batches.by_epoch(), strict=True):
        for block in blocks:
            engine.run(block)
        means, log_sigmas = engine.parameters()
        if not (np.isfinite(means).all() and (abs(log_sigmas) < 40).all()):
            raise DivergenceError(f"Training diverged in epoch {epoch + 1}. Try a smaller learning rate.")
    return [LinearPolicy(family, mean, math.exp(log_sigma)) for mean, log_sigma in zip(means, log_sigmas, strict=True)]
