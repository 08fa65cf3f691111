"""The part of an encoding that models of dense tables can take: its ordinary columns, and a few sparse ones."""

from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints, Mask
from banditcert.core.matrices import Matrix, column_counts, commonest_columns
from banditcert.features.encoding import Encoding
from banditcert.features.feature import Feature

COMMON_COLUMNS = 64


def dense_part(features: Matrix, encoding: Encoding) -> tuple[Ints, Encoding]:
    """`ordinary_with` the commonest sparse columns, if those hold half of the sparse entries."""
    indexed = np.flatnonzero(~is_ordinary(encoding))
    common, counts = indexed[commonest_columns(features[:, indexed], COMMON_COLUMNS)], column_counts(features)
    return ordinary_with(encoding, common if 2 * counts[common].sum() >= counts[indexed].sum() else common[:0])


def ordinary_with(encoding: Encoding, indexed: Ints) -> tuple[Ints, Encoding]:
    """The places of the ordinary columns, and then of these `indexed` ones; and an encoding that has their layout."""
    layout = [feature for feature in encoding.features if not feature.is_indexed]
    if len(indexed):
        layout.append(Feature("some sparse features", "vector", len(indexed)))
    columns = np.append(np.flatnonzero(is_ordinary(encoding)), indexed)
    return columns, replace(encoding.densified(), features=tuple(layout))


def is_ordinary(encoding: Encoding) -> Mask:
    """For each column but the intercept, whether it comes from a number, a vector or a category."""
    sizes = np.array([feature.size + feature.flags_missing for feature in encoding.features], int)
    return np.array([not feature.is_indexed for feature in encoding.features], bool).repeat(sizes)
