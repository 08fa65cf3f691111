"""The columns that a rule may ask about, in the user's own names and units."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix, as_dense, column_counts, column_spreads, commonest_columns, dense_columns
from banditcert.features.dense_part import is_ordinary, ordinary_with
from banditcert.features.feature import Feature
from banditcert.learning.rules.gains import Gains
from banditcert.learning.training_data import TrainingData
from banditcert.models.columns import Columns
from banditcert.models.rules import Leaf, RuleScorer, Split, Written
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SubsetScorer

SMALLEST_LEAF_SHARE = 0.005
# Of sparse and hashed columns, the commonest few are taken, and the most telling of many more.
_COMMONEST, _MOST_TELLING, _SCREENED = 16, 32, 4096
_NAMING_ROWS = 5000


@dataclass(frozen=True)
class Source:
    """Where a column of the table came from. A number was encoded as (x - centre)/scale.

    Attributes:
        text: the word, string or label that the column is the flag of, if it is hashed.
        is_unnamed: whether no rule can put it into words.
    """

    name: str
    feature: Feature
    centre: float = 0.0
    scale: float = 1.0
    text: str | None = None
    is_unnamed: bool = False


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Recovers a table from encoded features.

    Attributes:
        width: that of the features.
        subset: the places of those that it uses, unless it uses them all. `indexed` are the last of them.
        indexed: the places of the sparse and hashed ones that it uses, each with its source.
        columns: their layout.
        sources: one for each column of the table.
    """

    width: int
    subset: Ints | None
    indexed: dict[int, Source]
    columns: Columns
    sources: list[Source]

    @classmethod
    def of(cls, training: TrainingData, features: Matrix, gains: Gains | None = None) -> Self:
        """`gains`, in the rows of these `features`, say which sparse and hashed columns are telling."""
        encoding = training.encoding
        places = np.flatnonzero(~is_ordinary(encoding))
        places = places[_worth_asking(features[:, places], gains)] if len(places) else places
        subset, layout = ordinary_with(encoding, places)
        indexed, numbers, categories = _indexed_sources(training, places), [], []
        for feature, _, scaling in encoding.layout:
            if feature.kind == "category":
                categories.append(Source(feature.name, feature))
            elif not feature.is_indexed:
                for place, (centre, scale) in enumerate(scaling[2:].T.tolist()):
                    name = feature.name if feature.kind == "number" else f"{feature.name}_{place}"
                    numbers.append(Source(name, feature, centre, scale))
                if feature.flags_missing and feature.size > 1:
                    numbers.append(Source(feature.name, feature, is_unnamed=True))
        sources = [*numbers, *indexed.values(), *categories]
        return cls(encoding.width, subset if encoding.indices else None, indexed, Columns.of(layout), sources)

    def __call__(self, features: Matrix) -> Floats:
        return self.columns.table(features if self.subset is None else dense_columns(features, self.subset))

    def scorer(self, tree: Split | Leaf, written: dict[str, Written]) -> Scorer:
        if self.subset is None:
            return RuleScorer(self.width, self.columns, tree, written)
        return SubsetScorer(self.subset, RuleScorer(max(len(self.subset), 1), self.columns, tree, written))


def _worth_asking(indexed: Matrix, gains: Gains | None) -> Ints:
    """The commonest of these columns, and those that go with some action's score by more than chance explains."""
    commonest, screened = commonest_columns(indexed, _COMMONEST), commonest_columns(indexed, _SCREENED)
    screened = screened[column_counts(indexed)[screened] >= SMALLEST_LEAF_SHARE * indexed.shape[0]]
    if gains is None or not len(screened):
        return commonest
    columns, shape = csr_array(indexed[:, screened]), (len(gains), len(gains.offsets))
    scores = csr_array((gains.values, (np.arange(len(gains)), gains.actions)), shape)
    sums = as_dense(columns.T @ scores) - np.outer(columns.mean(0), scores.sum(0))
    errors = np.outer(column_spreads(columns), column_spreads(scores)) * math.sqrt(len(gains))
    strengths = np.abs(sums / np.maximum(errors, 1e-9)).max(1)
    best = np.argsort(-strengths, kind="stable")[:_MOST_TELLING]
    return np.union1d(commonest, screened[best[strengths[best] > math.sqrt(2 * math.log(2 * sums.size))]])


def _indexed_sources(training: TrainingData, places: Ints) -> dict[int, Source]:
    """An encoding keeps only hashes, so their texts are looked for in some of the training rows."""
    table, sources = training.log.context_columns.table, {}
    rows = np.arange(0, len(training), -(-len(training) // _NAMING_ROWS))
    for feature, start, scaling in training.encoding.layout:
        if not len(own := places[(start <= places) & (places < start + feature.size)]):
            continue
        texts: dict[int, str] = {}
        for batch in table.batches([feature.name], rows) if feature.kind != "sparse" else ():
            texts |= feature.texts_by_index(batch)
        for place in own.tolist():
            index = int(training.encoding.indices[feature.name][place - start])
            source = Source(f"{feature.name}[{index}]", feature, scale=float(scaling[3, place - start]))
            if index in texts:
                source = replace(source, name=f"“{texts[index]}” in {feature.name}", text=texts[index])
            sources[place] = replace(source, is_unnamed=feature.kind != "sparse" and index not in texts)
    return sources
