"""The inverse of the information at a solution, in a factored form that keeps its accuracy."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from symglm.design.block import Block, Design
from symglm.design.recombined import recombine, to_old
from symglm.errors import ConvergenceError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.train.problem import Solution
from symglm.train.sums import outer_sum, weighted


def block_information(kernel: Kernel, z: Array, block: Block, observed: bool = False) -> Array:
    constants = kernel.constants_for(block.fixed)
    if observed or not kernel.has("row_information"):
        assert block.y is not None
        rowwise = kernel.module.row_second_order(z, block.y, **constants)[2]
    else:
        rowwise = kernel.module.row_information(z, **constants)
    return outer_sum(block, weighted(block, rowwise))


def _information(solution: Solution, observed: bool, block: Block) -> tuple[Array]:
    z = block.predictors(solution.theta)
    return (
        block_information(solution.kernel, z, recombine(solution.bases, block) if solution.bases else block, observed),
    )


def inverse_information(design: Design, solution: Solution, observed: bool = False) -> Array:
    """W, (P, rank), such that W Wᵀ is the inverse at unit dispersion. The rows of aliased coefficients are zero."""
    (information,) = design.sum(partial(_information, solution, observed))
    if not len(information):
        return np.zeros((len(solution.theta), 0))
    factor, failed = lapack.dpotrf(information.T, lower=1, overwrite_a=1)
    if failed or not np.isfinite(factor.diagonal()).all():
        raise ConvergenceError(
            "The information matrix is singular at the estimate, so the coefficients have no standard errors. "
            "Remove columns that the data do not determine."
        )
    root = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    return (to_old(solution.bases, root) if solution.bases else root).T
