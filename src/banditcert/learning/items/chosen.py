"""The logged pairs of a context and the item that was chosen in it, from which a reward model learns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Chosen:
    """`sides` has the item's features and then the pair's. `effect_rows` is as `Interaction.logits` takes it."""

    contexts: Floats
    sides: Floats
    effect_rows: Ints
    rewards: Floats

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    @property
    def evidence(self) -> float:
        """How many coin flips a row is worth. A continuous reward is less noisy than a coin with its mean."""
        mean = float(self.rewards.mean())
        return (mean * (1 - mean) + 1e-9) / (float(self.rewards.var()) + 1e-9)

    def losses(self, logits: Floats) -> Floats:
        """Each row's cross-entropy."""
        return np.logaddexp(0, logits) - self.rewards * logits
