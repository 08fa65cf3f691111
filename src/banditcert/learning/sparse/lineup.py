"""Which candidates `auto` tries on sparse features."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.matrices import dense_columns
from banditcert.features.dense_part import COMMON_COLUMNS, dense_part, is_ordinary
from banditcert.features.encoding import Encoding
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

DenseCandidates = Callable[[Validation, TrainingData], list[Candidate]]


def most_sparse_rows(encoding: Encoding) -> int:
    """How many training rows leave room for the dense part of the features."""
    return MOST_CELLS // (int(is_ordinary(encoding).sum()) + COMMON_COLUMNS)


def sparse_candidates(
    validation: Validation, training: TrainingData, effort: str, dense_candidates: DenseCandidates
) -> list[Candidate]:
    """From the simplest to the most complex. Those of dense `auto` come last, and see only the dense part."""
    intercept = np.array([training.encoding.width - 1])
    candidates = [_on(intercept, single_action(_narrowed(validation, intercept)))]
    candidates += linear_candidates(validation, _WORK[effort])
    columns, encoding = dense_part(validation.decisions.features, training.encoding)
    if len(columns):
        columns, narrow = np.append(columns, intercept), copy(training)
        narrow.encoding = encoding
        _, *models = dense_candidates(_narrowed(validation, columns), narrow)  # the first is the single action again
        candidates += [_on(columns, each) for each in models]
    return candidates


def _narrowed(validation: Validation, columns: Ints) -> Validation:
    """The same folds, with just these features as a dense matrix."""
    narrow = copy(validation)
    narrow.decisions = replace(validation.decisions, features=dense_columns(validation.decisions.features, columns))
    return narrow


def _on(columns: Ints, candidate: Candidate) -> Candidate:
    """A candidate that was fitted on `columns`, as one that takes all the features."""
    return replace(candidate, refit=lambda: SubsetScorer(columns, candidate.refit()))
