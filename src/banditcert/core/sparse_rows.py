"""The little of SciPy's `csr_array` that scoring needs, so that a policy with sparse features is served without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i has the values `data[indptr[i] : indptr[i + 1]]`, in the columns at the same places of `indices`."""

    data: Floats
    indices: Ints
    indptr: Ints
    shape: tuple[int, int]
    ndim = 2

    @classmethod
    def of(cls, rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Self:
        """From the cells that are not zero, in any order."""
        order = np.argsort(rows, kind="stable")
        return cls(values[order], columns[order], np.searchsorted(rows[order], np.arange(shape[0] + 1)), shape)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """One below another."""
        sizes = np.concatenate([np.diff(part.indptr) for part in parts])
        data, indices = np.concatenate([part.data for part in parts]), np.concatenate([part.indices for part in parts])
        return cls(data, indices, np.append(0, sizes.cumsum()), (len(sizes), parts[0].shape[1]))

    @property
    def rows(self) -> Ints:
        """The row of each value."""
        return np.arange(self.shape[0]).repeat(np.diff(self.indptr))

    def astype(self, dtype: Any) -> Self:
        return replace(self, data=self.data.astype(dtype))

    def take_rows(self, rows: Ints) -> Self:
        """These rows, which may repeat."""
        starts = self.indptr[rows]
        sizes = self.indptr[rows + 1] - starts
        indptr = np.append(0, sizes.cumsum())
        places = np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(sizes)
        return type(self)(self.data[places], self.indices[places], indptr, (len(rows), self.shape[1]))

    def __getitem__(self, rows: slice | Ints) -> Self:
        return self.take_rows(np.arange(self.shape[0])[rows])

    def tocsr(self) -> Any:
        """The same as SciPy's array."""
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr.astype(self.indices.dtype)), self.shape)

    def dense_columns(self, columns: Ints) -> Floats:
        """Some distinct columns, as a NumPy array."""
        dense, order = np.zeros((self.shape[0], len(columns)), self.data.dtype), np.argsort(columns)
        is_wanted = np.isin(self.indices, columns)
        places = order[np.searchsorted(columns, self.indices[is_wanted], sorter=order)]
        dense[self.rows[is_wanted], places] = self.data[is_wanted]
        return dense

    def toarray(self) -> Floats:
        dense = np.zeros(self.shape, self.data.dtype)
        dense[self.rows, self.indices] = self.data
        return dense

    def __matmul__(self, weights: "Floats | SparseRows") -> Floats:
        """The product, as a NumPy array. `weights` has a number or a row for each column."""
        if isinstance(weights, SparseRows):
            needed, shape = weights.take_rows(self.indices), (self.shape[0], weights.shape[1])
            factors = needed.rows  # which of our values multiplies each of theirs
            cells = self.rows[factors] * shape[1] + needed.indices
            sums = np.bincount(cells, self.data[factors] * needed.data, shape[0] * shape[1])
            return sums.reshape(shape).astype(float)  # with no cells, they are integers
        product = np.zeros((self.shape[0], *weights.shape[1:]))
        np.add.at(product, self.rows, (self.data * weights[self.indices].T).T)
        return product
