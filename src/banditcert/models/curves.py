"""Each context's reward as a smooth curve over a continuous action."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.action_range import CELLS, interpolation
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state

# A model that is run afresh for each cell is asked about only these, and the others are interpolated.
_KNOTS = np.arange(0, CELLS, 3)
_SPREADING = interpolation(_KNOTS * 1.0)
_BLOCK_ROWS = 64  # whose rows × cells stay in the processor's cache


@dataclass(frozen=True, eq=False)
class CurveScorer(Scorer):
    """Asks one model about each cell of the action's range.

    Attributes:
        model: of a context and a cell's features. It takes those as an item's if it reads items, and otherwise as
            further features of the context.
        cell_features: (cells, e), which change smoothly from each cell to the next.
    """

    model: Scorer
    cell_features: Floats

    kind = "curves"
    unit = "reward"

    def scores(self, features: Matrix) -> Floats:
        rows = features.shape[0]
        if self.model.reads_items:
            cells = np.broadcast_to(np.arange(CELLS), (rows, CELLS))
            return self.model.candidate_scores(features, as_items(cells, self.cell_features))
        scores = np.empty((rows, len(_KNOTS)))
        for start in range(0, rows, _BLOCK_ROWS):
            some = features[start : start + _BLOCK_ROWS]
            pairs = np.hstack([some.repeat(len(_KNOTS), 0), np.tile(self.cell_features[_KNOTS], (len(some), 1))])
            scores[start : start + _BLOCK_ROWS] = self.model.as_rewards(self.model.scores(pairs)).reshape(len(some), -1)
        return scores @ _SPREADING

    @property
    def widest(self) -> int:
        return max(self.cell_features.size, self.model.widest)

    def state(self) -> State:
        return State({}, {"cell_features": self.cell_features}).with_part("model", scorer_state(self.model))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(restore_scorer(state.part("model")), saved_numbers(state, "cell_features", (CELLS, None)))


def as_items(cells: Ints, cell_features: Floats) -> Candidates:
    """These (rows, places) cells. They share one key, since an effect of a cell's own would not be smooth."""
    return Candidates(CELLS, cells, cell_features[cells], np.zeros(cells.shape, np.uint64))
