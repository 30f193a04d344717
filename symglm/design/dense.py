"""A model matrix that is the user's own array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.design.block import Rows
from symglm.kernels.contract import Array

# Below this many entries, scaling by square roots costs more than the symmetric product saves.
_SYMMETRIC_FROM = 50_000
# NumPy holds the interpreter's lock during a `@` whose result has no more entries than this.
_SHARED_FROM = 500


class StoredMatrix:
    """Columns in an array `X`, dense or sparse, after an intercept that is not stored."""

    def __init__(self, X: Any, intercept: bool) -> None:
        self.X = X
        self.intercept = intercept
        self.shape: tuple[int, int] = (X.shape[0], X.shape[1] + intercept)

    def times(self, coef: Array) -> Array:
        if not self.intercept:
            return self._times(coef)
        z = self._times(coef[:, 1:])
        z += coef[:, :1]
        return z

    def transposed_times(self, values: Array) -> Array:
        sums = self._transposed_times(values)
        return np.concatenate([values.sum(axis=1, keepdims=True), sums], axis=1) if self.intercept else sums

    def gram(self, weights: Array, rough: bool = False) -> Array:
        if not self.intercept:
            return self._gram(weights, rough)
        gram = np.empty((self.shape[1], self.shape[1]))
        gram[1:, 1:] = self._gram(weights, rough)
        gram[0] = gram[:, 0] = self.transposed_times(weights[None])[0]
        return gram

    def gram_diagonal(self, weights: Array) -> Array:
        squares = self._gram_diagonal(weights)
        return np.concatenate([[weights.sum()], squares]) if self.intercept else squares

    def _times(self, coef: Array) -> Array:
        raise NotImplementedError

    def _transposed_times(self, values: Array) -> Array:
        raise NotImplementedError

    def _gram(self, weights: Array, rough: bool) -> Array:
        raise NotImplementedError

    def _gram_diagonal(self, weights: Array) -> Array:
        raise NotImplementedError


class DenseMatrix(StoredMatrix):
    """`X` may have any real type and memory order. Only a block at a time is ever converted."""

    def __init__(self, X: NDArray[Any], intercept: bool) -> None:
        super().__init__(X, intercept)
        self._contiguous = X.flags.forc

    @property
    def row_size(self) -> float:
        return self.shape[1]

    @property
    def gram_cost(self) -> float:
        return 1 + self.shape[1] / 50

    def take(self, rows: Rows) -> "DenseMatrix":
        if not isinstance(rows, slice):  # a sample, which may be many blocks
            # `take` is quicker, but would first copy all of an array that is not in C order.
            return DenseMatrix(self.X.take(rows, axis=0) if self.X.flags.c_contiguous else self.X[rows], self.intercept)
        part = self.X[rows]
        if part.itemsize not in part.strides or min(part.strides) < 0:  # BLAS cannot read it in place
            part = np.ascontiguousarray(part, dtype=float)
        return DenseMatrix(part.astype(float, copy=False), self.intercept)

    def packed(self) -> "DenseMatrix":
        """A copy by columns with the intercept stored, on which each operation is one call."""
        columns = np.empty(self.shape[::-1])
        columns[: int(self.intercept)] = 1
        columns[int(self.intercept) :] = self.X.T
        return DenseMatrix(columns.T, False)

    def to_array(self) -> Array:
        return self.packed().X if self.intercept else self.X.astype(float, copy=False)

    def to_sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(self.to_array())

    def _times(self, coef: Array) -> Array:
        # `dot` is the quicker call, but copies rows that are not contiguous.
        return coef.dot(self.X.T) if self._contiguous else coef @ self.X.T

    def _transposed_times(self, values: Array) -> Array:
        X = self.X
        if self._contiguous:
            return values.dot(X)
        # `@` lets other threads run only if its result is large enough.
        (n, p), m = X.shape, len(values)
        pieces = _SHARED_FROM // (m * p) + 1
        cut = n - n % pieces
        stack = values[:, :cut].reshape(m, pieces, n // pieces).swapaxes(0, 1)
        return (stack @ X[:cut].reshape(pieces, n // pieces, p)).sum(axis=0) + values[:, cut:] @ X[cut:]

    def _gram(self, weights: Array, rough: bool) -> Array:
        X = self.X
        if X.size < _SYMMETRIC_FROM:
            return (X.T * weights).dot(X)
        low, high = weights.min(), weights.max()
        if not (low >= 0 or high <= 0):
            return (X.T * weights) @ X
        factor = low if low == high else 1.0 if low >= 0 else -1.0
        scaled = X.astype(np.float32 if rough else float, copy=False)
        if low != high:
            roots = np.sqrt(factor * weights).astype(scaled.dtype)[:, None]
            scaled = np.multiply(scaled, roots, out=None if scaled is X else scaled)
        return np.multiply(scaled.T @ scaled, factor, dtype=float)

    def _gram_diagonal(self, weights: Array) -> Array:
        return np.einsum("i,ij,ij->j", weights, self.X, self.X)
