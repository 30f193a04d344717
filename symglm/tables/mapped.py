"""A model matrix whose columns are combinations of those of a simpler one."""

from dataclasses import dataclass
from typing import Any

from symglm.design.block import Matrix, Rows
from symglm.design.dense import DenseMatrix
from symglm.kernels.contract import Array


@dataclass(frozen=True)
class MappedMatrix:
    """X = B M. It keeps a factor in codes under any contrasts, and in its interaction with a spline.

    Each column of X must draw only on columns of B of which a row has at most one that is not zero.
    """

    base: Matrix
    mapping: Any  # M, a SciPy sparse array

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape[0], self.mapping.shape[1]

    @property
    def row_size(self) -> float:
        return self.base.row_size

    @property
    def gram_cost(self) -> float:
        return self.base.gram_cost

    def take(self, rows: Rows) -> "MappedMatrix":
        return MappedMatrix(self.base.take(rows), self.mapping)

    def times(self, coef: Array) -> Array:
        return self.base.times((self.mapping @ coef.T).T)

    def transposed_times(self, values: Array) -> Array:
        return self.base.transposed_times(values) @ self.mapping

    def gram(self, weights: Array, rough: bool = False) -> Array:
        return self.mapping.T @ (self.base.gram(weights, rough) @ self.mapping)

    def gram_diagonal(self, weights: Array) -> Array:
        return self.base.gram_diagonal(weights) @ self.mapping.power(2)

    def to_array(self) -> Array:
        return self.base.to_array() @ self.mapping

    def to_sparse(self) -> Any:
        return self.base.to_sparse() @ self.mapping

    def packed(self) -> DenseMatrix:
        return DenseMatrix(self.to_array(), False).packed()
