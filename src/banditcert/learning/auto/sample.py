"""The rows that a fit sees: setting some aside for validation, and thinning a log that is too large."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions

FOLDS = 4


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
    everything, seed = np.arange(rows), int(rng.integers(2**31))
    user_count = 0 if groups is None else len(np.unique(groups))
    if user_count > 1:
        return GroupKFold(min(FOLDS, user_count), shuffle=True, random_state=seed).split(everything, groups=groups)
    if rows > 1:
        return KFold(min(FOLDS, rows), shuffle=True, random_state=seed).split(everything)
    return iter([(everything, everything)])
