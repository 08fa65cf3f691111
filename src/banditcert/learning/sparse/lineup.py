"""Which candidates `auto` tries on sparse features."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints, Mask
from banditcert.core.matrices import Sparse, column_counts, commonest_columns, dense_columns
from banditcert.features.encoding import Encoding
from banditcert.features.feature import Feature
from banditcert.learning.auto.candidate import Candidate
from banditcert.learning.auto.single_action import single_action
from banditcert.learning.auto.validation import Validation
from banditcert.learning.sparse.linear import linear_candidates
from banditcert.learning.sparse.solver import Work
from banditcert.learning.training_data import MOST_CELLS, TrainingData
from banditcert.models.sparse import SubsetScorer

_WORK = {
    "fast": Work(entries=1_500_000, steps=8, focusings=2),
    "default": Work(entries=6_000_000, steps=15, focusings=3),
}
_COMMON_COLUMNS = 64

DenseCandidates = Callable[[Validation, TrainingData], list[Candidate]]


def most_sparse_rows(encoding: Encoding) -> int:
    """How many training rows leave room for the dense part of the features."""
    return MOST_CELLS // (int(_is_ordinary(encoding).sum()) + _COMMON_COLUMNS)


def sparse_candidates(
    validation: Validation, training: TrainingData, effort: str, dense_candidates: DenseCandidates
) -> list[Candidate]:
    """From the simplest to the most complex. Those of dense `auto` come last, and see only the dense part."""
    intercept = np.array([training.encoding.width - 1])
    candidates = [_on(intercept, single_action(_narrowed(validation, intercept)))]
    candidates += linear_candidates(validation, _WORK[effort])
    columns, encoding = _dense_part(validation.decisions.features, training.encoding)
    if len(columns):
        columns, narrow = np.append(columns, intercept), copy(training)
        narrow.encoding = encoding
        _, *models = dense_candidates(_narrowed(validation, columns), narrow)  # the first is the single action again
        candidates += [_on(columns, each) for each in models]
    return candidates


def _dense_part(features: Sparse, encoding: Encoding) -> tuple[Ints, Encoding]:
    """The ordinary columns, and the commonest sparse ones if they hold half of those entries; and their layout."""
    is_ordinary = _is_ordinary(encoding)
    indexed = np.flatnonzero(~is_ordinary)
    common, counts = indexed[commonest_columns(features[:, indexed], _COMMON_COLUMNS)], column_counts(features)
    if 2 * counts[common].sum() < counts[indexed].sum():
        common = common[:0]
    layout = [feature for feature in encoding.features if not feature.is_indexed]
    if len(common):
        layout.append(Feature("the commonest sparse features", "vector", len(common)))
    return np.append(np.flatnonzero(is_ordinary), common), replace(encoding.densified(), features=tuple(layout))


def _is_ordinary(encoding: Encoding) -> Mask:
    """For each column but the intercept, whether it comes from a number, a vector or a category."""
    sizes = [feature.size + feature.flags_missing for feature in encoding.features]
    return np.repeat([not feature.is_indexed for feature in encoding.features], sizes)


def _narrowed(validation: Validation, columns: Ints) -> Validation:
    """The same folds, with just these features as a dense matrix."""
    narrow = copy(validation)
    narrow.decisions = replace(validation.decisions, features=dense_columns(validation.decisions.features, columns))
    return narrow


def _on(columns: Ints, candidate: Candidate) -> Candidate:
    """A candidate that was fitted on `columns`, as one that takes all the features."""
    return replace(candidate, refit=lambda: SubsetScorer(columns, candidate.refit()))
