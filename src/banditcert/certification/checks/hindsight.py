"""Hindsight: was a feature computed from this log's own rewards, as an item's click rate may be?

Divide the rows into cells, such as one for each item. Even the cells' true rates would miss their mean rewards in the
log by the noise of those means. A feature that fits them much more closely has seen the rewards.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtr

from banditcert.certification.checks.alarms import ODDS, reward_predictors
from banditcert.certification.checks.choices import CandidateFeatures, commonest_actions, item_features
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import dense_columns
from banditcert.core.sampling import thinned
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log

_MOST_CELLS, _MOST_ACTIONS, _MOST_JOINT_COLUMNS = 20_000, 4, 64
_TESTS = 40  # about the most that one log gets
_MANY_CELLS = 30  # enough to fit a curve
# With very many cells, a design that evens out the contexts could also leave a little less noise than expected.
_CLOSEST_RATIO = 0.8


@dataclass(frozen=True)
class _Cells:
    """Each cell's rows, and the sums of their rewards and squared rewards. Rewards differ by `step` or more."""

    sizes: Floats
    sums: Floats
    squares: Floats
    step: float

    @classmethod
    def of(cls, codes: Ints, rewards: Floats) -> Self:
        step = np.diff(np.unique(rewards[:: -(-len(rewards) // 200_000)])).min(initial=1)
        return cls(np.ones(len(rewards)), rewards, rewards**2, float(step)).merged(codes)

    def __getitem__(self, cells: Ints) -> Self:
        return type(self)(self.sizes[cells], self.sums[cells], self.squares[cells], self.step)

    def merged(self, codes: Ints) -> Self:
        sizes, sums, squares = (np.bincount(codes, each) * 1.0 for each in (self.sizes, self.sums, self.squares))
        return type(self)(sizes, sums, squares, self.step)

    def are_fitted_by(self, values: Floats) -> bool:
        """Whether a feature with these values fits too well, also if the cells that share a value are taken as one."""
        distinct, codes = np.unique(values, return_inverse=True)
        return self._fits_a_curve(values) or (
            len(distinct) < len(values) and self.merged(codes)._fits_a_curve(distinct)
        )

    def _fits_a_curve(self, values: Floats) -> bool:
        kept = np.flatnonzero(self.sizes > 1)
        kept = kept[:: max(-(-len(kept) // _MOST_CELLS), 1)]
        cells, values = self[kept], values[kept].astype(np.float64)
        # A rate gives the mean, and a count gives the sum. A smoothed rate gives a mix of the two.
        columns = [values, values / cells.sizes]
        if len(kept) >= _MANY_CELLS:  # a logarithm or a rank bends it
            ranks = np.searchsorted(np.sort(values), values) / len(values)
            columns += [ranks, ranks**2, ranks**3, values**2]
        return cells.fit_too_well(values[:, None]) or cells.fit_too_well(np.column_stack([*columns, 1 / cells.sizes]))

    def fit_too_well(self, columns: Floats) -> bool:
        """Whether a linear function of the columns leaves too little noise. Every cell must have two rows or more."""
        if len(columns) < columns.shape[1] + 3:
            return False
        ratio, chance = self._misfit(columns)
        # A logger that drops an item once its mean falls leaves the means alike, or in step with the counts.
        unaided = self._misfit(np.column_stack([self.sizes**-0.5, 1 / self.sizes]))[0]
        return chance * ODDS * _TESTS < 1 and ratio < _CLOSEST_RATIO * min(unaided, 1)

    def _misfit(self, columns: Floats) -> tuple[float, float]:
        """The means' squared residuals over what noise alone would give, and the chance of so small a ratio."""
        roots, means = np.sqrt(self.sizes), self.sums / self.sizes
        variances = np.maximum(self.squares - self.sums * means, 0) / (self.sizes - 1)
        variances[variances < 1e-12] = 0
        design = np.column_stack([np.ones(len(roots)), columns]) * roots[:, None]
        basis, strengths, _ = np.linalg.svd(design / (np.abs(design).max(0) + 1e-300), full_matrices=False)
        basis = basis[:, strengths > 1e-7 * strengths[0]]
        residuals = means * roots - basis @ (basis.T @ (means * roots))
        noises = variances * (1 - (basis**2).sum(1))
        # The number of cells that carry the noise, after Satterthwaite.
        freedom = noises.sum() ** 2 / (noises @ noises + 1e-300) - basis.shape[1]
        if freedom < 1 or noises.sum() < 1e-9:
            return math.inf, 1.0
        # Whole numbers of rewards can be met exactly by luck.
        luck = np.sum((variances > 0) * self.step**2 / 12 / self.sizes)
        ratio = max(residuals @ residuals, luck) / noises.sum()
        return ratio, float(fdtr(freedom, (self.sizes - 1)[variances > 0].sum(), ratio))


def in_items(log: Log, encoding: Encoding, rng: np.random.Generator) -> int | None:
    """The column of the items' features that was computed from the log's rewards, if any was."""
    cells = _Cells.of(log.records.actions, log.unit_rewards())
    items = thinned(np.flatnonzero(cells.sizes > 1), min(_MOST_CELLS, 10**7 // encoding.cells_a_row), rng)
    if len(items) < 4:
        return None
    cells, (columns, features) = cells[items], item_features(encoding, log, items)
    centred = features - np.average(features, 0, cells.sizes)
    fits = np.abs(cells.sums @ centred) / np.sqrt(cells.sizes @ centred**2 + 1e-9)
    best = np.argsort(-fits, kind="stable")
    for column in best[:3]:
        if cells.are_fitted_by(features[:, column]):
            return int(columns[column])
    # Bands of a rate take several columns, and so does a rate less what other features explain.
    joint = features[:, :_MOST_JOINT_COLUMNS]
    return int(columns[best[0]]) if len(items) > 4 * joint.shape[1] and cells.fit_too_well(joint) else None


def in_candidates(sample: Decisions, features: CandidateFeatures) -> int | None:
    """The same for a feature of pairs. An item's cells are then the rows where it has one value."""
    scaled = features.chosen / (np.abs(features.chosen).max(0) + 1e-30)
    for place in reward_predictors(scaled, sample.rewards):
        if _is_hindsight(scaled[:, place], sample.rewards, sample.actions):
            return int(features.columns[place])
    return None


def in_contexts(sample: Decisions) -> int | None:
    """The same for a context's column, such as each store's rate under one action."""
    for action in commonest_actions(sample)[:_MOST_ACTIONS]:
        rows = np.flatnonzero(sample.actions == action)
        features, rewards = sample.features[rows], sample.rewards[rows]
        columns = reward_predictors(features, rewards, 2)
        for column, values in zip(columns, dense_columns(features, columns).T, strict=True):
            if _is_hindsight(values, rewards, np.zeros(len(rows), int)):
                return int(column)
    return None


def _is_hindsight(values: Floats, rewards: Floats, actions: Ints) -> bool:
    distinct, codes = np.unique(values, return_inverse=True)
    pairs, cells = np.unique(actions * len(distinct) + codes, return_inverse=True)
    return _Cells.of(cells, rewards).are_fitted_by(distinct[pairs % len(distinct)])
