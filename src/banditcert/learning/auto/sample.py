"""The rows that a fit sees: setting some aside for validation, and thinning a log that is too large."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions

FOLDS = 4
# Up to this many rows, one fold would be too noisy a judge, so all are used.
SMALL_LOG = 10_000


@dataclass(frozen=True)
class Sample:
    """Rows of a log in order of action, which lets each action's reward model work on one slice."""

    rows: Ints
    actions: Ints
    rewards: Floats  # in [0, 1]
    propensities: Floats
    counts: Floats  # how many of the log's rows each stands for, scaled so that the least is 1
    action_count: int

    def __len__(self) -> int:
        return len(self.rows)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.counts))

    def standard_error(self, values: Floats) -> float:
        """Of `mean(values)`."""
        deviations = self.counts * (values - self.mean(values))
        return float(np.linalg.norm(deviations) / self.counts.sum())

    def by_action(self) -> list[slice]:
        """Where each action's rows lie."""
        edges = np.searchsorted(self.actions, np.arange(self.action_count + 1)).tolist()
        return [slice(*ends) for ends in pairwise(edges)]

    def weight_cap(self) -> float:
        """Capping weights at √n keeps the variance in check, at a bias that vanishes (Ionides, 2008)."""
        return max(math.sqrt(self.counts.sum()), 2 * self.action_count)

    def capped_weights(self) -> Floats:
        return 1 / np.maximum(self.propensities, 1 / self.weight_cap())

    def evidence(self) -> Floats:
        """Each row's weight in a cross-entropy. A continuous reward is less noisy than a coin, so counts for more."""
        mean = self.mean(self.rewards)
        variance = self.mean((self.rewards - mean) ** 2)
        return self.counts * np.float32((mean * (1 - mean) + 1e-9) / (variance + 1e-9))


def draw(decisions: Decisions, rows: Ints, most: int, rng: np.random.Generator) -> Sample:
    """At most `most` of `rows`. Where rewards are rare, they are what a log knows, so the other rows go first."""
    counts = np.ones(len(rows), np.float32) if len(rows) <= most else None
    if counts is None:
        is_rewarded = decisions.rewards[rows] > 0
        strata = sorted((rows[is_rewarded], rows[~is_rewarded]), key=len)
        rare = min(len(strata[0]), most // 2)
        kept = [rng.choice(stratum, size, False) for stratum, size in zip(strata, (rare, most - rare), strict=True)]
        counts = np.concatenate(
            [np.full(len(part), len(whole) / max(len(part), 1)) for whole, part in zip(strata, kept, strict=True)],
            dtype=np.float32,
        )
        rows, counts = np.concatenate(kept), counts / counts.min()
    order = np.lexsort((rows, decisions.actions[rows]))
    rows = rows[order]
    rewards = decisions.rewards[rows].astype(np.float32)
    propensities = decisions.propensities[rows].astype(np.float64)
    return Sample(rows, decisions.actions[rows], rewards, propensities, counts[order], decisions.action_count)


def joined(samples: Sequence[Sample]) -> Sample:
    """All their rows, no longer in order of action."""
    columns = zip(
        *((each.rows, each.actions, each.rewards, each.propensities, each.counts) for each in samples), strict=True
    )
    rows, actions, rewards, propensities, counts = map(np.concatenate, columns)
    return Sample(rows, actions, rewards, propensities, counts, samples[0].action_count)


def folds(rows: int, groups: Ints | None, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Rows to fit on and rows to validate on; each row validates once. A group stays whole, if there are two."""
    if rows == 1:
        yield np.arange(1), np.arange(1)
        return
    # scikit-learn has such splitters, but importing it takes longer than a fast fit.
    units = np.arange(rows)
    if groups is not None and groups.min() < groups.max():
        units = np.unique(groups, return_inverse=True)[1]
    fold_of_row = rng.permutation(units.max() + 1)[units] % FOLDS
    for fold in range(fold_of_row.max() + 1):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
