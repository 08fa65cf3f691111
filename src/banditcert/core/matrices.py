"""Helpers for code that takes features as either a NumPy array or a SciPy `csr_array`.

SciPy is imported only once there is such an array. A request to a policy has `SparseRows` in its place, which the
helpers that scoring uses take too.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.sparse_rows import SparseRows

# A `scipy.sparse.csr_array`.
Sparse: TypeAlias = Any
# (rows, columns): a NumPy array or a `csr_array`.
Matrix: TypeAlias = Any


class Entries(NamedTuple):
    """The cells of a matrix that are not zero, each at most once."""

    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        """Those of a matrix of any kind."""
        if isinstance(matrix, SparseRows):
            return cls(matrix.rows, matrix.indices, matrix.data)
        if not is_sparse(matrix):
            rows, columns = np.nonzero(matrix)
            return cls(rows, columns, matrix[rows, columns])
        matrix = canonical(matrix)
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        return cls(rows, matrix.indices, matrix.data).where(matrix.data != 0)

    def where(self, is_kept: Mask) -> Self:
        """Those for which `is_kept` holds."""
        return self if is_kept.all() else type(self)(self.rows[is_kept], self.columns[is_kept], self.values[is_kept])


def is_sparse(value: object) -> bool:
    """Whether this is any of SciPy's sparse matrices or arrays."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def canonical(matrix: Sparse) -> Sparse:
    """The same matrix with sorted indices, and repeated ones added up. The given one is never changed."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def from_entries(parts: Sequence[Entries], shape: tuple[int, int]) -> Sparse:
    """A float32 `csr_array` that holds all these entries."""
    from scipy.sparse import csr_array

    index = np.int32 if max(shape) < 2**31 else np.int64
    rows = np.concatenate([part.rows for part in parts], dtype=index)
    columns = np.concatenate([part.columns for part in parts], dtype=index)
    values = np.concatenate([part.values for part in parts], dtype=np.float32)
    return csr_array((values, (rows, columns)), shape)


def stack_rows(matrices: Sequence[Matrix]) -> Matrix:
    """One or more arrays of the same kind, one below another."""
    if isinstance(matrices[0], SparseRows):
        return SparseRows.stacked(matrices)
    if not is_sparse(matrices[0]):
        return np.concatenate(matrices)
    from scipy.sparse import vstack

    return vstack(matrices, "csr")


def as_dense(matrix: Matrix) -> Floats:
    """The whole matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def dense_columns(matrix: Matrix, columns: Ints) -> Floats:
    """Some columns, as a (rows, len(columns)) NumPy array."""
    return matrix.dense_columns(columns) if isinstance(matrix, SparseRows) else as_dense(matrix[:, columns])


def cells_a_row(matrix: Matrix) -> int:
    """How many numbers it stores for a row, on average."""
    return -(-matrix.nnz // max(matrix.shape[0], 1)) if is_sparse(matrix) else matrix.shape[1]


def column_spreads(matrix: Matrix) -> Floats:
    """Each column's standard deviation."""
    if not is_sparse(matrix):
        return matrix.std(0)
    rows, width = matrix.shape
    values = matrix.data.astype(np.float64)
    means, squares = (np.bincount(matrix.indices, each, width) / rows for each in (values, values**2))
    return np.sqrt(np.maximum(squares - means**2, 0))


def column_counts(matrix: Matrix) -> Ints:
    """For each column, the number of rows in which it is not zero."""
    if is_sparse(matrix):
        return np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])
    return np.count_nonzero(matrix, axis=0)


def commonest_columns(matrix: Matrix, most_columns: int) -> Ints:
    """The sorted places of the columns that most rows use. A column that no row uses is left out."""
    counts = column_counts(matrix)
    used = np.flatnonzero(counts)
    return np.sort(used[np.argsort(-counts[used], kind="stable")[:most_columns]])
