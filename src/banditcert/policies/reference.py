"""Differentiable propensities in plain torch: training on a GPU, and the reference for the CPU's kernels."""

import math

import torch
from torch import Tensor

from banditcert.policies.grids import DRAWS, REFERENCE_GRID, TRAINING_GRID, Grid


def gaussian_propensities(scores: Tensor, grid: Grid = REFERENCE_GRID) -> Tensor:
    """Return the chance that each score is the largest, once standard normal noise is added to all of them.

    These are a Gaussian policy's propensities at σ = 1. For another σ, divide the scores by it. With z_ja = t_j - s_a
    on one grid t of step h for all actions, π_a = h Σ_j [Π_b Φ(z_jb)] φ(z_ja)/Φ(z_ja), which takes O(K) time.

    Args:
        scores: (..., K), a tensor of floats on any device.
        grid: the levels t of the winning noisy score. The default reaches propensities of 1e-100 in float64.

    Returns:
        (..., K) probabilities, which torch can differentiate.

    Example:
        >>> gaussian_propensities(torch.tensor([0.0, 1.0]))
        tensor([0.2398, 0.7602])
    """
    levels = grid.low + grid.step * torch.arange(grid.nodes, dtype=scores.dtype, device=scores.device)
    # The cap changes no value, and keeps the gradient finite for a score of -inf.
    gaps = (scores.detach().amax(-1, keepdim=True) - scores).clamp(max=1e3)
    z = gaps[..., None] + levels
    log_cdf = torch.special.log_ndtr(z)
    log_others_below = log_cdf.sum(-2, keepdim=True) - log_cdf
    return (log_others_below - z.square() / 2).exp().sum(-1) * (grid.step / math.sqrt(2 * math.pi))


def training_propensities(family: str, scores: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
    """A batch's propensities, (rows, fits, K), for a `sigma` of shape (fits,).

    A mixed-logit policy draws the noise of row i from columns i … i + 31 of `noise`, (K, at least rows + 31).
    """
    if family == "gaussian":
        return gaussian_propensities(scores / sigma[:, None], TRAINING_GRID)
    if family == "softmax":
        return scores.softmax(-1)
    draws = noise.unfold(1, DRAWS, 1)[:, : len(scores)].transpose(0, 1)
    return (scores[..., None] + sigma[:, None, None] * draws[:, None]).softmax(-2).mean(-1)
