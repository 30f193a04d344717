"""Sums over the rows of one block."""

import numpy as np

from symglm.design.block import Block, Matrix
from symglm.kernels.contract import Array


def weighted(block: Block, values: Array) -> Array:
    return values if block.weights is None else values * block.weights


def outer_sum(block: Block, rowwise: Array, rough: bool = False) -> Array:
    """From a symmetric matrix in the predictors for each row, (k, k, n), their sum in the coefficients, (P, P).

    The weights are not applied.
    """
    k = len(rowwise)
    if k == 1:
        return block.matrices[0].gram(rowwise[0, 0], rough)
    matrices = per_predictor(block, k)
    ends = np.cumsum([0, *(matrix.shape[1] for matrix in matrices)])
    total = np.empty((ends[-1], ends[-1]))
    for a in range(k):
        for b in range(a + 1):
            rows, columns = slice(ends[a], ends[a + 1]), slice(ends[b], ends[b + 1])
            total[rows, columns] = part = _cross(matrices[a], matrices[b], rowwise[a, b], rough)
            total[columns, rows] = part.T
    return total


def per_predictor(block: Block, k: int) -> tuple[Matrix, ...]:
    return block.matrices * k if len(block.matrices) == 1 else block.matrices


def _cross(left: Matrix, right: Matrix, weights: Array, rough: bool) -> Array:
    if left is right:
        return left.gram(weights, rough)
    if left.shape[1] > right.shape[1]:
        return _cross(right, left, weights, rough).T
    return right.transposed_times(left.to_array().T * weights)
