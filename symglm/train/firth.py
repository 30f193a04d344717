"""Firth's correction: the loss minus half the log determinant of the information, which keeps estimates finite."""

from functools import partial
from math import inf
from typing import Any

import numpy as np

from symglm.design.block import Block, Design
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.train.covariance import block_information
from symglm.train.curvature import Factored
from symglm.train.objective import Objective, Order, Point
from symglm.train.penalty import NO_PENALTY
from symglm.train.sums import weighted
from symglm.train.terms import FamilyTerms


class FirthObjective(Objective):
    """The information stands in for the Hessian, and secant updates supply the rest."""

    exact_hessian = False

    def __init__(self, design: Design, terms: FamilyTerms) -> None:
        super().__init__(design, terms, NO_PENALTY)
        self._kernel = terms.kernel

    def evaluate(self, theta: Array, order: Order) -> Point:
        point = super().evaluate(theta, "gradient")
        if point.value == inf:
            return point
        information = Factored(self.design.sum(partial(_information, self._kernel, theta))[0])
        if not information.definite:
            return Point(theta, inf, inf, theta)
        inverse = information.solve(np.eye(len(theta)))
        point.value -= float(np.log(information.pivots).sum()) / 2
        point.gradient -= self.design.sum(partial(_adjustment, self._kernel, theta, inverse))[0] / 2
        point.curvature = None if order == "gradient" else information
        return point


def _information(kernel: Kernel, theta: Array, block: Block) -> tuple[Array]:
    return (block_information(kernel, block.predictors(theta), block),)


def _adjustment(kernel: Kernel, theta: Array, inverse: Array, block: Block) -> tuple[Array]:
    module: Any = kernel.module
    slope = module.row_information_slope(block.predictors(theta), **kernel.constants_for(block.fixed))
    matrix = block.matrices[0]
    spread = np.einsum("ji,ij->i", matrix.times(inverse), matrix.to_array())
    return (block.transposed_times(weighted(block, slope * spread)[None]),)
