"""Response, Pearson and deviance residuals."""

from functools import partial
from typing import Any, Literal

import numpy as np

from symglm.design.block import Block
from symglm.errors import SymglmError
from symglm.kernels.contract import Array
from symglm.kernels.kernel import Kernel
from symglm.model import rowwise
from symglm.model.estimate import Estimate
from symglm.model.options import require_choice
from symglm.model.passes import Verified
from symglm.model.prediction import Faults, Predictor, gather, joined
from symglm.model.simulation import quantile_residuals
from symglm.train.sums import weighted

Kind = Literal["response", "pearson", "deviance", "quantile"]


def residuals(estimate: Estimate, kind: str, seed: Any) -> Array:
    require_choice("kind", kind, ("response", "pearson", "deviance", "quantile"))
    kernel = estimate.kernel
    if kind == "quantile":
        return quantile_residuals(estimate, seed)
    if kind == "deviance" and not kernel.has("row_deviance"):
        raise SymglmError(
            f"The family {kernel.info['family']!r} has no finite saturated fit, and so no deviance residuals. "
            "Use kind='quantile' or kind='pearson'."
        )
    predictor = Predictor.of(estimate, kind == "response" and rowwise.depends_on_dispersion(kernel, "row_mean"))
    return joined(gather(estimate, Verified(estimate), partial(_of_block, predictor, kind)))


def _of_block(predictor: Predictor, kind: str, block: Block) -> tuple[Array, Faults]:
    kernel, faults = predictor.kernel, Faults()
    z = block.predictors(predictor.theta)
    if kind == "response":
        # Only a row of weight zero can be outside the domain.
        mean = np.where(rowwise.in_domain(kernel, block, z), predictor.call("row_mean", block, z), np.nan)
        return rowwise.response(block) - mean, faults
    if kind == "deviance":
        values = _side(kernel, block, z) * np.sqrt(np.maximum(weighted(block, rowwise.deviance(kernel, block, z)), 0))
    elif len(z) == 1 and block.y is not None and block.y.ndim == 1 and kernel.has("row_information"):
        values = _side(kernel, block, z) * np.sqrt(weighted(block, rowwise.squared_pearson(kernel, block, z)))
    else:
        variance = predictor.call("row_variance", block, z)
        error = rowwise.response(block) - predictor.call("row_mean", block, z)
        values = np.where(np.isfinite(variance), error / np.sqrt(variance), np.nan)
        values = np.where(error == 0, 0.0, values) * np.sqrt(weighted(block, np.ones(len(block))))
    return values if block.weights is None else np.where(block.weights > 0, values, 0.0), faults


def _side(kernel: Kernel, block: Block, z: Array) -> Array:
    """1 where the row pulls its mean up and −1 where down: the sign of y − E[y] wherever y is the statistic."""
    y, fixed = rowwise.response(block), kernel.constants_for(block.fixed)
    if y.ndim == 2:
        return np.ones(len(block))
    mean = kernel.module.row_mean(z, **fixed)
    pull = -np.sign(rowwise.gradient(kernel, block, z)[0])
    side = pull * np.sign(kernel.module.row_mean(z + 1e-6 * np.abs(z) + (z == 0) * 1e-6, **fixed) - mean)
    side = np.where((np.abs(side) == 1) & (len(z) == 1), side, np.sign(y - mean))
    return np.where(np.abs(side) == 1, side, np.where(pull < 0, -1.0, 1.0))
