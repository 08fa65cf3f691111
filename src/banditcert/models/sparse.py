"""Scorers that take sparse features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import whole_number
from banditcert.core.matrices import Entries, Matrix, as_dense, dense_columns, from_entries
from banditcert.core.sparse_rows import SparseRows
from banditcert.core.storage import State
from banditcert.logs.limits import MAX_ITEMS
from banditcert.models.saved_arrays import saved_indices, saved_numbers
from banditcert.models.scorer import Scorer, Unit, restore_scorer, saved_unit, scorer_state

# A product with a dense table is several times faster, so weights are used in that form if it is this small.
_MOST_TABLE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class SparseLinearScorer(Scorer):
    """x·shared + x·own[:, action], where an action has weights of its own for only some features."""

    shared: Floats  # (d,)
    own: Matrix  # (d, K): a `csr_array`, or once loaded, `SparseRows`
    unit: Unit = "rank"

    kind = "sparse-linear"

    @classmethod
    def of_layer(cls, weights: Floats, biases: Floats, unit: Unit) -> Self:
        """From (d, K) weights and (K,) biases. The last feature is always 1, so the biases become its weights."""
        parts = [Entries.of(weights[:-1]), Entries.of(weights[-1:] + biases)]
        parts[1] = parts[1]._replace(rows=parts[1].rows + len(weights) - 1)
        return cls(np.zeros(len(weights)), from_entries(parts, (len(weights), len(biases))), unit)

    def scores(self, features: Matrix) -> Floats:
        features = features.astype(np.float64)
        own = self._own_rows if isinstance(features, SparseRows) else self._table
        return as_dense(features @ own) + (features @ self.shared)[:, None]

    @cached_property
    def _own_rows(self) -> SparseRows:
        return SparseRows.of(*Entries.of(self.own), self.own.shape)

    @cached_property
    def _table(self) -> Matrix:
        own = from_entries([Entries.of(self.own)], self.own.shape).astype(np.float64)
        return own.toarray() if own.shape[0] * own.shape[1] <= _MOST_TABLE_CELLS else own

    @property
    def widest(self) -> int:
        return self.own.shape[1]

    def state(self) -> State:
        features, actions, weights = Entries.of(self.own)
        arrays = {"features": features.astype(np.int32), "actions": actions.astype(np.int32), "weights": weights}
        return State({"action_count": self.own.shape[1]}, {"shared": self.shared, **arrays})

    @classmethod
    def from_state(cls, state: State) -> Self:
        count = whole_number(state.settings["action_count"], "A saved model's number of actions", 1, MAX_ITEMS)
        shared, weights = saved_numbers(state, "shared", (None,)), saved_numbers(state, "weights", (None,))
        features = saved_indices(state, "features", weights.shape, len(shared))
        actions = saved_indices(state, "actions", weights.shape, count)
        return cls(shared, SparseRows.of(features, actions, weights, (len(shared), count)), saved_unit(state))


@dataclass(frozen=True, eq=False)
class SubsetScorer(Scorer):
    """Shows some of the features, as a dense matrix, to another scorer."""

    columns: Ints
    inner: Scorer

    kind = "subset"

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", self.inner.unit)

    def scores(self, features: Matrix) -> Floats:
        return self.inner.scores(dense_columns(features, self.columns))

    @property
    def widest(self) -> int:
        return max(len(self.columns), self.inner.widest)

    def state(self) -> State:
        return State({}, {"columns": self.columns}).with_part("inner", scorer_state(self.inner))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(saved_indices(state, "columns", (None,), 2**31), restore_scorer(state.part("inner")))
