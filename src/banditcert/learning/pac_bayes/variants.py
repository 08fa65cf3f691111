"""Objectives of one class with different settings, such as a sweep of τ, as one objective for a wide stack.

The fits are the last axis of everything in a formula. So where a setting is a tensor with a value for each fit, the
same kernels serve all the variants.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import torch
from torch import Tensor

from banditcert.bounds.base import Objective
from banditcert.core.feedback import Feedback
from banditcert.learning.pac_bayes.stack import term_counts


@dataclass(frozen=True)
class Variants:
    objective: Objective  # each number on which the fits differ is a (fits,) tensor
    lambdas: Tensor  # (L, 1), or (L, fits) if their grids differ

    @classmethod
    def of(cls, objectives: Sequence[Objective], device: str) -> Self:
        """For one objective for each fit. They must be the same one, or be such that they `can_share_a_stack`."""
        merged = copy.copy(objectives[0])
        for name in _differences(objectives):
            values = [vars(objective)[name] for objective in objectives]
            vars(merged)[name] = torch.tensor(values, dtype=torch.float64, device=device)
        grids = np.stack([objective.lambdas() for objective in objectives], 1)
        return cls(merged, torch.tensor(grids[:, :1] if (grids == grids[:, :1]).all() else grids, device=device))

    def losses(self, means: Tensor, squared_distances: Tensor, log_sigmas: Tensor, parameters: int) -> Tensor:
        kl = self.objective.training_kl(squared_distances, log_sigmas, parameters)
        return self.objective.loss(means, kl, self.lambdas)

    def on_trial(self, logged_terms: int, action_terms: int, fits: int, device: str) -> Tensor:
        """(fits, some) results of all that a step calls, for made-up numbers that are the same in each fit."""
        means = torch.linspace(0.1, 0.2, logged_terms + action_terms, dtype=torch.float64, device=device)
        means = means[:, None].repeat(1, fits)
        tangent = self.objective.tangent(means[:logged_terms].T[None], means[:1])[0]
        return torch.column_stack([self.losses(means, means[0], -means[0], 10), tangent])


def can_share_a_stack(objectives: Sequence[Objective], feedback: Feedback) -> bool:
    """Whether they differ only in numbers, and give together what each gives alone."""
    forms = {
        (type(each), each.largest_log_sigma, len(each.lambdas()), term_counts(each, feedback)) for each in objectives
    }
    if len(forms) > 1:
        return False
    terms = term_counts(objectives[0], feedback)
    try:
        if not all(isinstance(vars(each)[name], Real) for name in _differences(objectives) for each in objectives):
            return False
        together = Variants.of(objectives, "cpu").on_trial(*terms, len(objectives), "cpu")
        alone = torch.cat([Variants.of([each], "cpu").on_trial(*terms, 1, "cpu") for each in objectives])
        return together.shape == alone.shape and torch.allclose(together, alone, rtol=1e-12, atol=0)
    except Exception:  # a user's formula may do anything with a setting, such as branch on it or take math.log of it
        return False


def _differences(objectives: Sequence[Objective]) -> list[str]:
    first, *others = map(vars, objectives)
    return [name for name, value in first.items() if any(o[name] is not value and o[name] != value for o in others)]
