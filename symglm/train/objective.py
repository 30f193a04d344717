"""The penalised loss and its derivatives in the coefficients, as sums over a design."""

from dataclasses import dataclass
from functools import partial
from math import inf, isfinite
from typing import Any, Literal, cast

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.curvature import Centring, Curvature, Factored, MatrixFree
from symglm.train.penalty import Penalty, intercept_mask
from symglm.train.sums import outer_sum, per_predictor, weighted
from symglm.train.terms import Terms

Order = Literal["gradient", "rough", "exact"]  # the last two add a Hessian, in single or double precision

# With more coefficients than this, the Hessian is never written out.
LARGEST_FACTORED = 2500


@dataclass(slots=True)
class Point:
    theta: Array
    loss: float  # without the penalty
    value: float  # infinite where the point is unusable
    gradient: Array  # of the loss and the ridge part
    outside: bool = False  # of the domain
    curvature: Curvature | None = None
    rough: bool = False
    # Their ratio estimates a dispersion.
    score_squares: float = 0.0
    row_curvature: float = 0.0


class Objective:
    exact_hessian = True

    def __init__(self, design: Design, terms: Terms, penalty: Penalty) -> None:
        self.design, self.terms, self.penalty = design, terms, penalty
        self.size = sum(design.layout.widths)
        self.matrix_free = self.size > LARGEST_FACTORED
        self._zeros = np.zeros(self.size)  # whose product with a vector is NaN unless all of it is finite
        self._row_weight = _usual_weight(design)

    def unit(self, point: Point, row_curvature: float) -> float:
        """Twice the rise in the loss over one standard error: the yardstick that no rescaling of the data alters."""
        if self.terms.has_dispersion and row_curvature:
            return self._row_weight * (point.score_squares / abs(row_curvature))
        return self._row_weight

    def evaluate(self, theta: Array, order: Order) -> Point:
        # Each product with an unwritten Hessian needs the rows' own; in memory they are kept from this pass.
        kept: dict[int, Array] | None = {} if self.matrix_free and self.design.in_memory else None
        work = partial(_block_sums, self.terms, theta, order, self.matrix_free, kept)
        outside, loss, gradient, squares, row_curvature, hessian = self.design.sum(work)
        if outside or not isfinite(loss + gradient.dot(self._zeros)):
            return Point(theta, inf, inf, theta, bool(outside))
        point = Point(theta, loss, loss, gradient, False, None, order == "rough", squares, row_curvature)
        ridge = self.penalty.l2
        if self.penalty:
            point.value += self.penalty.value(theta)
            point.gradient = gradient if ridge is None else gradient + ridge * theta
        if order == "gradient":
            return point
        if not isfinite(sum(hessian.dot(self._zeros).tolist())):
            return self.evaluate(theta, "exact") if point.rough else Point(theta, inf, inf, theta)
        if self.matrix_free:
            point.curvature = self._unwritten(theta, hessian, kept)
        else:
            point.curvature = Factored(hessian if ridge is None else hessian + np.diag(ridge))
        return point

    def _unwritten(self, theta: Array, sums: Array, kept: dict[int, Array] | None) -> MatrixFree:
        ridge = 0 * theta if self.penalty.l2 is None else self.penalty.l2
        diagonal, totals = sums
        layout = self.design.layout
        widths = [width for width, intercept in zip(layout.widths, layout.intercepts, strict=True) if intercept]
        centrings = [
            Centring(start, totals[start + 1 : start + width] / totals[start])
            for start, width in zip(np.flatnonzero(intercept_mask(layout)).tolist(), widths, strict=True)
            if totals[start] > 0
        ]

        def product(vector: Array) -> Array:
            return self.design.sum(partial(_block_product, self.terms, theta, vector, kept))[0] + ridge * vector

        return MatrixFree(product, diagonal + ridge, centrings)

    def reach(self, step: Array) -> Array:
        """The most that a step changes each predictor in any row."""
        return np.max(self.design.sum(lambda block: ([np.abs(block.times(step)).max(axis=1)],))[0], axis=0)


def _usual_weight(design: Design) -> float:
    """The mean, unless a few huge weights make it a poor yardstick for what the other rows decide."""
    if isinstance(design, MemoryDesign) and design.whole.weights is None:
        return 1.0
    mean = design.total_weight / design.n_obs
    weights = cast(MemoryDesign, design.sample(1000)).whole.weights
    return mean if weights is None else min(mean, 100 * float(np.sort(weights)[len(weights) // 2]))


@np.errstate(all="ignore")
def _block_sums(
    terms: Terms, theta: Array, order: Order, matrix_free: bool, kept: dict[int, Array] | None, block: Block
) -> tuple[Any, ...]:
    z = block.predictors(theta)
    if not terms.unrestricted and not terms.inside(z, block).all():
        return 1, 0.0, 0.0, 0.0, 0.0, 0.0
    loss, score, *second = terms(z, block, order != "gradient")
    weighted_score = weighted(block, score)
    squares = float(score[0].dot(weighted_score[0])) if terms.has_dispersion else 0.0
    first = 0, float(np.add.reduce(weighted(block, loss))), block.transposed_times(weighted_score), squares
    if not second:
        return *first, 0.0, 0.0
    rowwise = weighted(block, second[0])
    row_curvature = float(rowwise[0, 0].sum()) if terms.has_dispersion else 0.0
    if not matrix_free:
        return *first, row_curvature, outer_sum(block, rowwise, order == "rough")
    if kept is not None:
        kept[int(block.rows[0])] = rowwise
    own = np.abs(rowwise.diagonal().T)
    diagonals = [matrix.gram_diagonal(row) for matrix, row in zip(per_predictor(block, len(z)), own, strict=True)]
    return *first, row_curvature, np.array([np.concatenate(diagonals), block.transposed_times(own)])


@np.errstate(all="ignore")
def _block_product(
    terms: Terms, theta: Array, vector: Array, kept: dict[int, Array] | None, block: Block
) -> tuple[Array]:
    rowwise = kept[int(block.rows[0])] if kept else weighted(block, terms(block.predictors(theta), block, True)[2])
    return (block.transposed_times(np.einsum("abn,bn->an", rowwise, block.times(vector))),)
