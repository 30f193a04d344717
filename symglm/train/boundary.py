"""Under a link with a confined predictor: getting past the edge of the domain, or finding that the optimum is on it."""

from functools import partial

import numpy as np

from symglm.design.block import Block, Design
from symglm.errors import ConvergenceError
from symglm.kernels.contract import Array
from symglm.train.loop import Rules, descend
from symglm.train.newton import Newton
from symglm.train.objective import Objective
from symglm.train.terms import Barrier, FamilyTerms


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
