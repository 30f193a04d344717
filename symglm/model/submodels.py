"""Fitting again with some coefficients held fixed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symglm.design.block import Block, Design
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise
from symglm.train import solve
from symglm.train.problem import Options, Solution
from symglm.train.rank import restricted
from symglm.train.sums import weighted


@dataclass(frozen=True)
class Submodel:
    theta: Array  # of the whole model's length
    deviance: float  # NaN outside the link's domain
    free: Mask
    design: Design  # of the free coefficients, like the solution
    solution: Solution | None  # None if no coefficient is free

    @property
    def rank(self) -> int:
        return 0 if self.solution is None else int((~self.solution.aliased).sum())


def refit(
    design: Design, kernel: Kernel, free: Mask, held: Array | None = None, start: Array | None = None
) -> Submodel:
    """Maximise the likelihood over the free coefficients, with the others at their values in `held`, or at 0."""
    theta = np.zeros(len(free)) if held is None else np.where(free, 0.0, held)
    smaller, solution = _restricted(design, free, theta.copy()), None
    if free.any():
        solution = solve(smaller, kernel, Options(start=None if start is None else start[free]))
        theta[free] = solution.theta
    return Submodel(theta, design.sum(partial(_deviance, kernel, theta))[0], free.copy(), smaller, solution)


def _deviance(kernel: Kernel, theta: Array, block: Block) -> tuple[float]:
    z = block.predictors(theta)
    if not rowwise.in_domain(kernel, block, z).all():
        return (np.nan,)
    return (float(weighted(block, rowwise.deviance(kernel, block, z)).sum()),)


def _restricted(design: Design, free: Mask, held: Array) -> Design:
    if held.any():
        design = design.derived(partial(_offset_by, held), design.layout)
    return design if free.all() else restricted(design, free)


def _offset_by(held: Array, block: Block) -> Block:
    return replace(block, offset=block.predictors(held))
