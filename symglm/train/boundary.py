"""Optima on the boundary: at the edge of a confined predictor's domain, or on a plateau that stretches to infinity."""

from functools import partial

import numpy as np

from symglm.design.block import Block, Design
from symglm.errors import ConvergenceError
from symglm.kernels.contract import Array
from symglm.train.loop import Rules, descend
from symglm.train.newton import Newton
from symglm.train.objective import Objective
from symglm.train.start import in_memory
from symglm.train.step import Step
from symglm.train.terms import Barrier, FamilyTerms

# A logarithmic predictor is on a plateau if it is this far out, with a standard error that many times its size.
_FAR, _VAGUE = 10, 20


def along_barrier(objective: Objective, terms: FamilyTerms, theta: Array) -> Array:
    """Approach the optimum from inside, pushed away from the edge ever more weakly."""
    dispersion = 1.0
    for share in 10.0 ** -np.arange(1, 10):
        point = objective.evaluate(theta, "exact")
        if terms.has_dispersion and point.row_curvature:
            dispersion = point.score_squares / abs(point.row_curvature)
        barrier = Objective(objective.design, Barrier(terms, share * dispersion), objective.penalty)
        point = barrier.evaluate(theta, "exact")
        if point.curvature is None:
            break
        theta = descend(barrier, point, Newton(barrier), Rules(0.1 * np.sqrt(share), 50)).point.theta
    return theta


def _margins(terms: FamilyTerms, z: Array, block: Block) -> Array:
    low, high = terms.bounds(z, block)
    return np.where(terms.inside(z, block), np.minimum(z - low, high - z).min(axis=0), 0)


def _nearest(terms: FamilyTerms, theta: Array, block: Block) -> tuple[list[tuple[float, int, float]], float]:
    z = block.predictors(theta)
    margins = _margins(terms, z, block)
    row = np.argmin(margins, keepdims=True)
    bend = float(np.abs(terms(z[:, row], block.take(row), True)[2]).max())
    return [(float(margins[row[0]]), int(block.rows[row[0]]), bend)], float(margins.sum())


def touches_edge(design: Design, terms: FamilyTerms, theta: Array) -> bool:
    """Whether some row is at the edge, to rounding, with nothing in its own loss to hold it back."""
    nearest, total = design.sum(partial(_nearest, terms, theta))
    margin, _, bend = min(nearest)
    return not margin or (margin < 1e-6 * total / design.n_obs and margin**2 * bend < 1e-11 and total < np.inf)


def on_boundary(design: Design, terms: FamilyTerms, theta: Array) -> ConvergenceError:
    _, row, _ = min(design.sum(partial(_nearest, terms, theta))[0])
    return ConvergenceError(
        f"The optimum is on the boundary: under the link {terms.kernel.info['link']}, the best fit puts row {row} at "
        "the edge of the values that the family allows, where standard errors mean nothing. Use the default link "
        "(link=None), which has no such edge, or fewer columns."
    )


def along_plateau(objective: Objective, terms: FamilyTerms, theta: Array, step: Step) -> Array | None:
    """A direction in which far-out predictors go further at no cost, if there is one.

    As a family nears a limiting one, its gradient fades into rounding error, which can pass for convergence.
    """
    if terms.kernel.has("row_information") and (terms.convex or len(objective.design.layout.predictors) == 1):
        return None  # the separation test decides, and tells near-separation apart
    rows, free = in_memory(objective.design).sample(50_000), (theta != 0) | (objective.penalty.l1 is None)
    first = rows.whole.take(slice(1))
    for predictor in np.flatnonzero(terms.logarithmic(first.predictors(theta)[:, 0], first)):
        size, outward = rows.sum(partial(_outward, theta, int(predictor)))  # the far rows' total, and its gradient
        if size:
            direction = step.curvature.solve(outward, 1e-3, free)
            if step.unit * (outward @ direction) > (_VAGUE * size) ** 2:
                return direction
    return None


def _outward(theta: Array, predictor: int, block: Block) -> tuple[float, Array]:
    z = block.predictors(theta)
    far = z * ((np.abs(z) > _FAR) & (np.arange(len(z)) == predictor)[:, None])
    return float(np.abs(far).sum()), block.transposed_times(np.sign(far))
