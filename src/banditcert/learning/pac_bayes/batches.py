"""The order in which training sees the rounds, and its noise. Both are drawn on the host, for any device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.policies.grids import DRAWS

# Batches and their noise reach an engine in blocks of about this many numbers.
BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Block:
    """Consecutive batches. The last of an epoch may be short."""

    rounds: Ints  # all the batches', one after another
    noise: Floats  # (steps, *Batches.noise_shape)


@dataclass(frozen=True)
class Batches:
    feature_rows: Ints  # the row of the features that each round has
    size: int
    epochs: int
    noisy_actions: int  # K for a mixed-logit policy, and 0 for one that needs no draws
    seed: int

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_an_epoch

    @property
    def steps_an_epoch(self) -> int:
        return math.ceil(len(self.feature_rows) / self.size)

    @property
    def most_steps_a_block(self) -> int:
        return min(self.steps_an_epoch, max(1, BLOCK_CELLS // (self.size + math.prod(self.noise_shape))))

    @property
    def noise_shape(self) -> tuple[int, int]:
        # Row i of a batch takes draws i … i + 31. Each row has 32 independent draws for each action, as equation 48
        # asks, while neighbouring rows share most of theirs: the batch means stay unbiased, at a 26th of the cost.
        return self.noisy_actions, self.size + DRAWS - 1

    def by_epoch(self) -> Iterator[Iterator[Block]]:
        shuffler, sampler = np.random.default_rng(self.seed).spawn(2)
        for _ in range(self.epochs):
            yield self._blocks(shuffler.permutation(len(self.feature_rows)), sampler)

    def _blocks(self, order: Ints, sampler: np.random.Generator) -> Iterator[Block]:
        block_rows = self.size * self.most_steps_a_block
        for rounds in np.split(order, range(block_rows, len(order), block_rows)):
            steps = math.ceil(len(rounds) / self.size)
            yield Block(rounds, sampler.standard_normal((steps, *self.noise_shape), np.float32))
