"""The propensities of `policies.exact` on a GPU: the same tables and interpolation, in float64."""

import numpy as np
import torch
from torch import Tensor

from banditcert.core.arrays import Floats, Ints
from banditcert.core.devices import split_to_fit
from banditcert.core.errors import InputError
from banditcert.policies import exact
from banditcert.policies.choice import NOISY_FAMILIES, NOT_FINITE
from banditcert.policies.linear import LinearPolicy

# The largest tensors have about this many numbers: a few hundred nodes for each row and action.
CHUNK_CELLS, _NODES = 2**24, 200


class CardFeatures:
    """Features that are uploaded once, for many policies to play in."""

    def __init__(self, features: Floats, device: str) -> None:
        self._features = torch.tensor(np.ascontiguousarray(features), device=device)

    def play(self, policy: LinearPolicy, rows: Ints) -> tuple[Floats, Floats]:
        """A gaussian, mixed-logit or softmax policy's probabilities and scores, each (rows, K)."""
        device, is_noisy = self._features.device, policy.family in NOISY_FAMILIES
        weights = torch.tensor(policy.mean.astype(np.float64), device=device)
        choose = _NoisyChoice(policy, device) if is_noisy else lambda scores: scores.softmax(1)

        def played(some: Ints) -> Floats:
            features = self._features[torch.tensor(some.astype(np.int64), device=device)].double()
            scores = features @ weights.T
            if is_noisy:
                lengths = features.norm(dim=1, keepdim=True)
                scores = scores / lengths.where(lengths > 0, 1)
            return torch.stack([choose(scores), scores]).numpy(force=True)

        chunk_rows = max(1, CHUNK_CELLS // max(_NODES * len(weights), weights.shape[1]))
        probabilities, scores = np.concatenate(split_to_fit(played, rows, chunk_rows), 1)
        if not np.isfinite(scores).all():
            raise InputError(NOT_FINITE)
        return probabilities, scores


class _NoisyChoice:
    def __init__(self, policy: LinearPolicy, device: torch.device) -> None:
        is_gaussian = policy.family == "gaussian"
        table = exact.gaussian_table() if is_gaussian else exact.mixed_logit_table(policy.sigma)
        self._step = table.grid.step * (policy.sigma if is_gaussian else 1)
        self._subdivisions, self._reach = len(table.cdf) - 3, table.cdf.shape[1] - table.grid.nodes
        self._lagrange = torch.tensor(exact.LAGRANGE, device=device)
        # Entry [i, j] of each is the grid's nodes from column j of row i.
        self._cdf, self._ratio = (
            torch.tensor(values, device=device).unfold(1, table.grid.nodes, 1) for values in (table.cdf, table.ratio)
        )

    def __call__(self, scores: Tensor) -> Tensor:
        steps = (scores.amax(1, keepdim=True) - scores) / self._step
        is_near = steps < self._reach  # the others never win, and never stop another from winning
        fine_steps = steps.where(is_near, 0) * self._subdivisions
        whole = fine_steps.long()
        columns, first, u = whole // self._subdivisions, whole % self._subdivisions, fine_steps - whole
        # Lagrange's cubic through four neighbouring rows of the table.
        weights = (torch.stack([u**power for power in range(4)], 2) @ self._lagrange).split(1, 2)

        def interpolated(windows: Tensor) -> Tensor:
            total = weights[0] * windows[first, columns]
            for row in (1, 2, 3):
                total.addcmul_(weights[row], windows[first + row, columns])
            return total

        all_below = interpolated(self._cdf).where(is_near[..., None], 1).prod(1, keepdim=True)
        mass = (all_below * interpolated(self._ratio)).sum(2) * is_near
        return (mass / mass.sum(1, keepdim=True)).clamp(min=exact.SMALLEST)
