"""The features that networks and trees can take, out of those that a log has."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.features.dense_part import dense_part
from banditcert.features.encoding import Encoding
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SubsetScorer


@dataclass(frozen=True, eq=False)
class DenseView:
    """The folds with just their dense features.

    Attributes:
        validation: those folds.
        encoding: one that has the layout of their features.
        places: where those features are among all of them. None if none was left out.
    """

    validation: Validation
    encoding: Encoding
    places: Ints | None = None

    @classmethod
    def of(cls, validation: Validation, encoding: Encoding) -> Self:
        if not encoding.is_sparse:
            return cls(validation, encoding)
        places, dense_encoding = dense_part(validation.decisions.features, encoding)
        places = np.append(places, encoding.width - 1)  # the intercept
        return cls(validation.narrowed(places), dense_encoding, places)

    def widened(self, scorer: Scorer) -> Scorer:
        """A scorer of the dense features, as one that takes them all."""
        return scorer if self.places is None else SubsetScorer(self.places, scorer)

    def on_all_features(self, candidate: Candidate) -> Candidate:
        return replace(candidate, refit=lambda: self.widened(candidate.refit()))
