"""The null model: the intercepts alone, with the offset and the weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.dense import DenseMatrix
from symglm.errors import ConvergenceError, SeparationError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise
from symglm.model.passes import Tally
from symglm.model.submodels import Submodel, refit
from symglm.train.sums import weighted

_SAMPLE_ROWS = 100_000
# Once a Newton step promises less than this share of the deviance, its promise is right to about nine digits.
_NEAR = 1e-6


def null_model(design: Design, kernel: Kernel) -> Submodel | None:
    """None if it has no interior optimum."""
    layout = design.layout
    ones = design.derived(_ones, replace(layout, columns=(["Intercept"],) * len(layout.predictors), baselines=()))
    try:
        return refit(ones, kernel, np.array(layout.intercepts))
    except (ConvergenceError, SeparationError):
        return None


def _ones(block: Block) -> Block:
    return replace(block, matrices=(DenseMatrix(np.ones((len(block), 1)), False),))


@dataclass
class NullSearch:
    """Where passes are dear, Newton steps from a sample's null model ride along on those made for other statistics."""

    kernel: Kernel
    free: Mask
    point: Array | None  # None once the search has failed
    deviance: float | None = None

    @classmethod
    def begin(cls, design: Design, kernel: Kernel) -> "NullSearch":
        rough = null_model(design.sample(_SAMPLE_ROWS), kernel)
        return cls(kernel, np.array(design.layout.intercepts), None if rough is None else rough.theta)

    @property
    def running(self) -> bool:
        return self.point is not None and self.deviance is None

    def tally(self) -> Tally:
        assert self.point is not None
        return partial(_second_order, self.kernel, self.point)

    def advance(self, total: Array) -> None:
        """Take the step that the tally's sum calls for."""
        assert self.point is not None
        k = len(self.free)
        deviance, gradient = total[0], total[1 : k + 1][self.free]
        hessian = total[k + 1 :].reshape(k, k)[np.ix_(self.free, self.free)]
        if not (np.isfinite(total).all() and (np.linalg.eigvalsh(hessian) > 0).all()):
            self.point = None
            return
        step = np.linalg.solve(hessian, gradient)
        self.point[self.free] -= step
        if self.kernel.info["quadratic"] or gradient @ step <= _NEAR * abs(deviance):
            self.deviance = float(deviance - gradient @ step)


def _second_order(kernel: Kernel, point: Array, block: Block, fitted: Array) -> Array:
    z = np.zeros_like(fitted) + point[:, None] + (0.0 if block.offset is None else block.offset)
    _, gradient, hessian = kernel.module.row_second_order(
        z, rowwise.response(block), **kernel.constants_for(block.fixed)
    )
    deviance = np.where(rowwise.in_domain(kernel, block, z), rowwise.deviance(kernel, block, z), np.nan)
    return weighted(block, np.vstack([deviance, gradient, hessian.reshape(-1, len(block))])).sum(axis=1)
