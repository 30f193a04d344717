"""A few rows that stand for many where the loss is quadratic, so that a penalty path reads the data only twice."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.dense import DenseMatrix
from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise
from symglm.model.statistics import MAX_SQUARE
from symglm.train import solve
from symglm.train.problem import Options, Solution
from symglm.train.sums import outer_sum, weighted

# The rows are made from the Hessian, which keeps twelve digits of a column if this much of it is its own.
_OWN_SHARE = 1e-4


@dataclass(frozen=True)
class Condensed:
    """Rows whose loss, as a function of the coefficients, is the data's less `rest`."""

    design: Design
    rest: float = 0.0

    def solve(self, kernel: Kernel, options: Options) -> Solution:
        solution = solve(self.design, kernel, options)
        history = tuple(value + self.rest / self.design.total_weight for value in solution.history)
        return replace(solution, loss=solution.loss + self.rest, history=history)


@np.errstate(all="ignore")
def condense(design: Design, kernel: Kernel) -> Condensed:
    """Two rows for each column, either side of the mean row; or the design itself, where that would not serve."""
    info, size = kernel.info, sum(design.layout.widths)
    plain = info["quadratic"] and info["unrestricted"] and len(kernel.constants) == len(info["constants"])
    if not plain or design.per_row or design.layout.intercepts != (True,) or not 1 < size <= MAX_SQUARE:
        return Condensed(design)
    if design.n_obs < 10 * size:
        return Condensed(design)

    _, gradient, hessian = design.sum(partial(_sums, kernel, np.zeros(size), True))
    try:
        root = np.linalg.cholesky(hessian)
    except np.linalg.LinAlgError:
        return Condensed(design)
    if not (root.diagonal() ** 2 > _OWN_SHARE * hessian.diagonal()).all():
        return Condensed(design)
    best = -np.linalg.solve(hessian, gradient)
    least, gradient = design.sum(partial(_sums, kernel, best, False))
    best -= np.linalg.solve(hessian, gradient)

    mean, spread = root[1:, 0] / root[0, 0], root[1:, 1:].T * (np.sqrt(size - 1) / root[0, 0])
    matrix, n = DenseMatrix(np.vstack([mean + spread, mean - spread]), True), 2 * (size - 1)
    # Any response serves, given an offset that puts each row at the bottom of its loss at the best coefficients.
    y = np.full(n, next(design.sample(1).map(rowwise.response))[0])
    _, slope, curvature = kernel.module.row_second_order(np.zeros((1, n)), y, **kernel.constants)
    offset = -slope / curvature[0] - matrix.times(best[None])
    block = Block((matrix,), y, range(n), np.full(n, design.total_weight / n), offset)
    return Condensed(MemoryDesign(block, design.layout), least - _sums(kernel, best, False, block)[0])


@np.errstate(all="ignore")
def _sums(kernel: Kernel, theta: Array, with_hessian: bool, block: Block) -> tuple[Any, ...]:
    z = block.predictors(theta)
    loss, gradient, hessian = kernel.module.row_second_order(z, rowwise.response(block), **kernel.constants)
    first = float(weighted(block, loss).sum()), block.transposed_times(weighted(block, gradient))
    return (*first, outer_sum(block, weighted(block, hessian))) if with_hessian else first
