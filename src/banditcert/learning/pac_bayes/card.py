"""A training step on a GPU: plain torch on tensors that never move, captured once and then replayed."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.learning.pac_bayes.batches import Batches, Block
from banditcert.learning.pac_bayes.replay import Replayed, fused
from banditcert.learning.pac_bayes.stack import BETAS, EPSILON, SMALLEST_LOG_SIGMA, Fit, Stack, term_counts
from banditcert.learning.pac_bayes.variants import Variants
from banditcert.policies.reference import training_propensities

# As many as profiles/gpu lets onto the card at once.
_JOBS_A_CARD = 8
# The most tensors of 32 numbers for each row, fit and action that a step holds at once, unfused.
_TEMPORARIES = 10
# Estimates for an H100, which `benchmarks/training.py --device cuda` measures: what fusing saves in each step, and for
# each row, fit and action in it. Compiling takes longer than the least saving, but leaves the card to other jobs.
_SAVED_A_STEP, _SAVED_A_SCORE, _LEAST_SAVING = 150e-6, 3e-9, 3
# Fused Adam gives a tensor only one block of threads for each 65,536 numbers. One launch takes up to 36 tensors.
_ADAM_PIECES = 32


class Buffers(NamedTuple):
    """All that a step reads. Each keeps its shape and address."""

    means: Tensor  # (fits, K, d)
    log_sigmas: Tensor  # (fits,)
    prior_means: Tensor  # this and the next three are as in `Stack`
    actions: Tensor
    logged_weights: Tensor
    action_weights: Tensor
    features: Tensor
    feature_rows: Tensor
    rounds: Tensor  # (steps, batch size), the batches of the present block
    shares: Tensor  # the same: each round's share of its batch's mean, which is 0 for those that pad a short batch
    noise: Tensor  # (steps, *Batches.noise_shape)
    cursor: Tensor  # (1,), the next step of the block


class CardEngine:
    """Each fit has its own objective, and they must be such that they `can_share_a_stack`."""

    def __init__(
        self,
        features: Floats,
        fits: Sequence[Fit],
        objectives: Sequence[Objective],
        family: str,
        batches: Batches,
        learning_rate: float,
        device: str,
        fuse: bool,
    ) -> None:
        self.buffers = _uploaded(features, fits, objectives, batches, device)
        gradients: Callable[..., list[Tensor]] = partial(_gradients, Variants.of(objectives, device), family)
        can_capture = _can_capture(objectives, fits[0])
        if fuse and can_capture:
            gradients = fused(gradients, self.buffers)
        self.step = Step(self.buffers, gradients, objectives[0], learning_rate)
        self._take_step = Replayed(self.step) if can_capture else self.step

    def run(self, block: Block) -> None:
        buffers, steps, size = self.buffers, len(block.noise), self.buffers.rounds.shape[1]
        is_real = (np.arange(steps * size) < len(block.rounds)).reshape(steps, size)
        buffers.rounds[:steps].copy_(torch.from_numpy(np.resize(block.rounds, (steps, size))))
        buffers.shares[:steps].copy_(torch.from_numpy(is_real / is_real.sum(1, keepdims=True)))
        buffers.noise[:steps].copy_(torch.from_numpy(block.noise))
        buffers.cursor.zero_()
        for _ in range(steps):
            self._take_step()

    def parameters(self) -> tuple[Floats, Floats]:
        return self.buffers.means.numpy(force=True), self.buffers.log_sigmas.numpy(force=True)


class Step:
    """One step of Adam, on the batch at the cursor."""

    def __init__(
        self, buffers: Buffers, gradients: Callable[..., list[Tensor]], objective: Objective, learning_rate: float
    ) -> None:
        self.buffers, self.gradients, self.learning_rate = buffers, gradients, learning_rate
        self.learns_sigma, self.largest_log_sigma = objective.learns_sigma, objective.largest_log_sigma
        self.pieces = self._in_pieces(buffers.means, buffers.log_sigmas)
        self.moments = [[torch.zeros_like(piece) for piece in self.pieces] for _ in BETAS]
        self.counts = [piece.new_zeros(()) for piece in self.pieces]  # on the card, or a graph would repeat one count

    def __call__(self) -> None:
        # The function, because the class imports torch's compiler, which would add seconds to every job.
        adam(
            params=self.pieces,
            grads=self._in_pieces(*self.gradients(*self.buffers)),
            exp_avgs=self.moments[0],
            exp_avg_sqs=self.moments[1],
            max_exp_avg_sqs=[],
            state_steps=self.counts,
            fused=True,
            capturable=True,
            lr=self.learning_rate,
            beta1=BETAS[0],
            beta2=BETAS[1],
            eps=EPSILON,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
        self.buffers.log_sigmas.clamp_(SMALLEST_LOG_SIGMA, self.largest_log_sigma)
        self.buffers.cursor.add_(1)

    def _in_pieces(self, means: Tensor, log_sigmas: Tensor) -> list[Tensor]:
        return [*means.flatten().chunk(_ADAM_PIECES), *([log_sigmas.contiguous()] if self.learns_sigma else [])]


def widest_stack(fit: Fit, objective: Objective, batches: Batches, device: str) -> int:
    """The most fits that stay within one job's share of the card."""
    temporaries = 4 * _TEMPORARIES * 32 * batches.size * len(fit.prior_mean)
    share = torch.cuda.get_device_properties(device).total_memory // _JOBS_A_CARD
    return max(1, share // (Stack.bytes_per_fit(fit, objective) + temporaries))


def fusing_pays(fits: int, actions: int, batches: Batches) -> bool:
    """By the sizes alone. A rule that timed the card would let its other jobs change the rounding."""
    return batches.steps * (_SAVED_A_STEP + _SAVED_A_SCORE * batches.size * fits * actions) > _LEAST_SAVING


@torch.enable_grad()
def _gradients(variants: Variants, family: str, *tensors: Tensor) -> list[Tensor]:
    """The gradient of the loss in μ and in ln σ, on the batch at the cursor."""
    held = Buffers(*tensors)
    means, log_sigmas = held.means.detach().requires_grad_(), held.log_sigmas.detach().requires_grad_()
    rounds, shares, noise = (block.index_select(0, held.cursor)[0] for block in (held.rounds, held.shares, held.noise))

    scores = (held.features[held.feature_rows[rounds]] @ means.flatten(0, 1).T).unflatten(1, means.shape[:2])
    propensities = training_propensities(family, scores, log_sigmas.exp(), noise)
    chosen = propensities.gather(2, held.actions[rounds][..., None])
    logged = variants.objective.tangent(held.logged_weights[rounds], chosen.detach()[..., 0])
    terms = torch.cat([chosen * logged, (propensities[:, :, None] * held.action_weights[rounds]).sum(3)], 2)
    batch_means = (terms * shares[:, None, None]).sum(0).T  # in float64, as the shares are

    squared_distances = (means - held.prior_means).square().sum(2).sum(1, dtype=torch.float64)
    losses = variants.losses(batch_means, squared_distances, log_sigmas.double(), means[0].numel())
    with torch.autograd.set_multithreading_enabled(False):  # on the thread that is being captured or traced
        return list(torch.autograd.grad(losses.sum(), [means, log_sigmas], materialize_grads=True))


def _uploaded(
    features: Floats, fits: Sequence[Fit], objectives: Sequence[Objective], batches: Batches, device: str
) -> Buffers:
    zeros, upload = partial(torch.zeros, device=device), partial(torch.tensor, device=device)
    priors = np.array([fit.prior_mean for fit in fits], np.float32, order="C")
    logged_terms, action_terms = term_counts(objectives[0], fits[0].feedback)
    by_round, by_step = (len(batches.feature_rows), len(fits)), (batches.most_steps_a_block, batches.size)
    buffers = Buffers(
        means=upload(priors),
        log_sigmas=zeros(len(fits), dtype=torch.float32),
        prior_means=upload(priors),
        actions=zeros(by_round, dtype=torch.int64),
        logged_weights=zeros((*by_round, logged_terms), dtype=torch.float32),
        action_weights=zeros((*by_round, action_terms, priors.shape[1]), dtype=torch.float32),
        features=upload(np.ascontiguousarray(features, np.float32)),
        feature_rows=upload(np.ascontiguousarray(batches.feature_rows, np.int64)),
        rounds=zeros(by_step, dtype=torch.int64),
        shares=zeros(by_step, dtype=torch.float64),
        noise=zeros((batches.most_steps_a_block, *batches.noise_shape), dtype=torch.float32),
        cursor=zeros(1, dtype=torch.int64),
    )
    # A fit at a time, since the weights of a wide stack may not fit in the host's memory.
    for index, (fit, objective) in enumerate(zip(fits, objectives, strict=True)):
        stack = Stack([fit], objective)
        for name in ("actions", "logged_weights", "action_weights"):
            getattr(buffers, name)[:, index].copy_(torch.from_numpy(getattr(stack, name)[:, 0]))
    return buffers


def _can_capture(objectives: Sequence[Objective], fit: Fit) -> bool:
    """A user's formula may branch on a value. Tensors on the meta device have none, so that raises there."""
    kind = type(objectives[0])
    if kind.__module__.startswith("banditcert."):  # the tests show it for these, and the trial takes seconds to load
        return True
    try:
        Variants.of(objectives, "meta").on_trial(*term_counts(objectives[0], fit.feedback), len(objectives), "meta")
    except TypeError as error:  # as NumPy's functions raise for a tensor that is not on the host
        raise InputError(
            f"{kind.__name__} cannot train on a GPU. Take its formula's functions from namespace(kl), or choose the "
            f"device cpu. {error}"
        ) from error
    except RuntimeError:
        warnings.warn(
            f"{kind.__name__} trains slowly on a GPU, because its formula waits for the values of its arrays. "
            "Choose between results with namespace(kl).where, not with `if` or a mask.",
            stacklevel=2,
        )
        return False
    return True
