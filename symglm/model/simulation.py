"""What needs each row's whole fitted distribution: draws from it, and quantile residuals."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design
from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.model import rowwise
from symglm.model.estimate import Estimate
from symglm.model.options import SEED, require
from symglm.model.passes import Verified
from symglm.model.prediction import Faults, Predictor, class_labels, gather


@dataclass(frozen=True)
class _Distributions:
    z: Array
    fixed: dict[str, Array]
    y: Array | None
    counted: Mask  # which of all the rows these are


def simulate(estimate: Estimate, rows: Design, seed: Any) -> Any:
    from symglm.kernels.distribution import draw

    rng = _generator(seed, b"responses")
    fitted = _distributions(estimate, rows, skip_unweighted=False)
    y, response = draw(estimate.kernel, fitted.z, fitted.fixed, rng).T, estimate.kernel.info["response"]
    if response in ("binary", "one_hot"):
        return class_labels(estimate)[y.astype(int) if response == "binary" else y.argmax(axis=1)]
    return y


def quantile_residuals(estimate: Estimate, seed: Any) -> Array:
    from scipy.special import ndtri

    from symglm.kernels.distribution import tails

    rng = _generator(seed, b"jitter")
    fitted = _distributions(estimate, Verified(estimate), skip_unweighted=True)
    assert fitted.y is not None
    below, at, above = tails(estimate.kernel, fitted.z, fitted.y, fitted.fixed)
    share = rng.random(len(at))
    below, above = below + share * at, above + (1 - share) * at
    residuals = np.full(len(fitted.counted), np.nan)
    residuals[fitted.counted] = np.where(below < above, ndtri(below), -ndtri(above))
    return residuals


def _generator(seed: Any, purpose: bytes) -> np.random.Generator:
    """Data are often simulated from the same small seed, and draws from their own stream would correlate with them."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    require("seed", seed, SEED)
    return np.random.default_rng([seed, *purpose])


def _distributions(estimate: Estimate, rows: Design, skip_unweighted: bool) -> _Distributions:
    # The draws are made here, in one stream, so that they do not depend on how the rows are cut into blocks.
    predictor = Predictor.of(estimate, estimate.kernel.has("constant_of"))
    if predictor.dispersion == 0:
        raise DataError("The fit is perfect, so its dispersion is 0 and the response has no distribution around it.")
    parts = gather(estimate, rows, partial(_of_block, predictor, skip_unweighted))
    return _Distributions(
        np.concatenate([part.z for part in parts], axis=-1),
        {name: np.concatenate([part.fixed[name] for part in parts]) for name in parts[0].fixed},
        np.concatenate([part.y for part in parts], axis=-1) if skip_unweighted else None,
        np.concatenate([part.counted for part in parts]),
    )


def _of_block(predictor: Predictor, skip_unweighted: bool, block: Block) -> tuple[_Distributions, Faults]:
    faults = Faults()
    counted = np.ones(len(block), bool) if block.weights is None else block.weights > 0
    if skip_unweighted and not counted.all():
        block = block.take(np.flatnonzero(counted))
    with np.errstate(all="ignore"):
        z, dispersion = predictor.predictors(block, faults), predictor.dispersion_of(block)
        if dispersion is not None and block.weights is not None:
            # As in R, a prior weight divides the dispersion.
            prior = block.weights if block.dispersion is None else block.weights * block.dispersion
            dispersion = dispersion / np.where(prior > 0, prior, 1.0)
        z, fixed = rowwise.at_dispersion(predictor.kernel, block.fixed, z, dispersion)
    by_row = {name: np.broadcast_to(values, len(block)) for name, values in fixed.items()}
    return _Distributions(z, by_row, block.y, counted), faults
