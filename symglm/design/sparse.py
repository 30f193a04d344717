"""A model matrix in SciPy's compressed sparse rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from symglm.design.block import Rows
from symglm.design.dense import StoredMatrix
from symglm.kernels.contract import Array


def _unshared(view: NDArray[Any]) -> NDArray[Any]:
    """The same memory, hiding that it is a small part of a larger array, which SciPy would copy."""
    return np.frombuffer(np.ascontiguousarray(view).data, view.dtype)


def compressed_rows(entries: Array, columns: NDArray[Any], starts: NDArray[Any], width: int) -> Any:
    """A CSR array that shares the memory of its parts."""
    return sparse.csr_array((_unshared(entries), _unshared(columns), starts), shape=(len(starts) - 1, width))


class SparseMatrix(StoredMatrix):
    """`X` is a CSR array or matrix."""

    @property
    def row_size(self) -> float:
        return 1 + self.X.nnz / max(self.shape[0], 1)

    @property
    def gram_cost(self) -> float:
        return 4 + 2 * self.row_size

    def take(self, rows: Rows) -> "SparseMatrix":
        X = self.X
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return SparseMatrix(X[rows], self.intercept)
        start, stop, _ = rows.indices(X.shape[0])
        entries = slice(X.indptr[start], X.indptr[stop])
        starts = X.indptr[start : stop + 1] - entries.start
        return SparseMatrix(compressed_rows(X.data[entries], X.indices[entries], starts, X.shape[1]), self.intercept)

    def to_array(self) -> Array:
        return self.to_sparse().toarray()

    def to_sparse(self) -> Any:
        ones = sparse.csr_array(np.ones((self.shape[0], int(self.intercept))))
        return sparse.hstack([ones, self.X], format="csr", dtype=float)

    def _times(self, coef: Array) -> Array:
        return np.ascontiguousarray((self.X @ coef.T).T)

    def _transposed_times(self, values: Array) -> Array:
        return (self.X.T @ values.T).T

    def _gram(self, weights: Array, rough: bool) -> Array:
        return (self.X.T @ self._with_entries(self.X.data * np.repeat(weights, np.diff(self.X.indptr)))).toarray()

    def _gram_diagonal(self, weights: Array) -> Array:
        return self._with_entries(np.square(self.X.data, dtype=float)).T @ weights

    def _with_entries(self, entries: Array) -> Any:
        return sparse.csr_array((entries, self.X.indices, self.X.indptr), shape=self.X.shape)
