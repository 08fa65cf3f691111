"""The rows that a fit sees: setting some aside for validation, and thinning a log that is too large."""

from dataclasses import dataclass

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.feedback import Feedback

VALIDATION_SHARE = 0.25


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


def draw(feedback: Feedback, rows: Ints, most: int, action_count: int, rng: np.random.Generator) -> Sample:
    """At most `most` of `rows`. Where rewards are rare, they are what a log knows, so the other rows go first."""
    counts = np.ones(len(rows), np.float32) if len(rows) <= most else None
    if counts is None:
        is_rewarded = feedback.costs[rows] < 0
        strata = sorted((rows[is_rewarded], rows[~is_rewarded]), key=len)
        rare = min(len(strata[0]), most // 2)
        kept = [rng.choice(stratum, size, False) for stratum, size in zip(strata, (rare, most - rare), strict=True)]
        counts = np.concatenate(
            [np.full(len(part), len(whole) / max(len(part), 1)) for whole, part in zip(strata, kept, strict=True)],
            dtype=np.float32,
        )
        rows, counts = np.concatenate(kept), counts / counts.min()
    order = np.lexsort((rows, feedback.actions[rows]))
    rows = rows[order]
    rewards = -feedback.costs[rows].astype(np.float32)
    propensities = feedback.propensities[rows].astype(np.float64)
    return Sample(rows, feedback.actions[rows], rewards, propensities, counts[order], action_count)


def split(rows: int, groups: Ints | None, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Rows to fit on and rows to validate on. A group stays whole, unless it is the only one."""
    if groups is not None:
        names, members = np.unique(groups, return_inverse=True)
        if len(names) > 1:
            validates = _chosen(len(names), rng)[members]
            return np.flatnonzero(~validates), np.flatnonzero(validates)
    validates = _chosen(rows, rng)
    return np.flatnonzero(~validates if rows > 1 else validates), np.flatnonzero(validates)


def _chosen(units: int, rng: np.random.Generator) -> np.ndarray:
    chosen = np.arange(units) < VALIDATION_SHARE * units
    rng.shuffle(chosen)
    return chosen
