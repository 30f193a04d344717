"""Quantities of single rows, from the generated module. Each function takes a block and its predictors `z`."""

from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np

from symglm.design.block import Block
from symglm.errors import DataError
from symglm.kernels.contract import Array, Constant, ConstantInfo, Mask, Module
from symglm.kernels.kernel import Kernel
from symglm.tables.columns import listed
from symglm.train.sums import per_predictor

_ENTRIES_AT_ONCE = 1 << 20


def response(block: Block) -> Array:
    assert block.y is not None
    return block.y


def gradient(kernel: Kernel, block: Block, z: Array) -> Array:
    """The loss's gradient in z, (k, n), at unit weight and dispersion."""
    return kernel.module.row_first_order(z, response(block), **kernel.constants_for(block.fixed))[1]


def information(kernel: Kernel, block: Block, z: Array) -> Array:
    """The expected information in z, (k, k, n), or the observed one for a general likelihood."""
    fixed = kernel.constants_for(block.fixed)
    if kernel.has("row_information"):
        return kernel.module.row_information(z, **fixed)
    return kernel.module.row_second_order(z, response(block), **fixed)[2]


def deviance(kernel: Kernel, block: Block, z: Array) -> Array:
    """The unit deviance. Where the saturated fit is infinite, twice the negative log density stands in."""
    if kernel.has("row_deviance"):
        return kernel.module.row_deviance(z, response(block), **kernel.constants_for(block.fixed))
    return twice_loss(kernel, block, z)


def twice_loss(kernel: Kernel, block: Block, z: Array) -> Array:
    return 2 * kernel.module.row_loss(z, response(block), **kernel.constants_for(block.fixed))


def squared_pearson(kernel: Kernel, block: Block, z: Array) -> Array:
    """The squared score in units of its variance: (y − μ)² / V(μ) wherever y is the statistic."""
    score, curvature = gradient(kernel, block, z), information(kernel, block, z)
    if len(z) == 1:
        return np.where(score[0] == 0, 0.0, (score[0] / np.sqrt(curvature[0, 0])) ** 2)
    return np.einsum("an,nab,bn->n", score, np.linalg.pinv(curvature.T, hermitian=True), score)


def squared_predictor(kernel: Kernel, block: Block, z: Array) -> Array:
    """In the units of the deviance."""
    return information(kernel, block, z)[0, 0] * z[0] ** 2


def in_domain(kernel: Kernel, block: Block, z: Array) -> Mask:
    return kernel.module.in_domain(z, **kernel.constants_for(block.fixed))


def dispersion_constant(module: Module) -> ConstantInfo | None:
    return next((constant for constant in module.INFO["constants"] if constant["role"] == "dispersion"), None)


def at_dispersion(
    kernel: Kernel, per_row: Mapping[str, Constant], z: Array, dispersion: Constant | None
) -> tuple[Array, Mapping[str, Constant]]:
    """The predictors and constants that give the density at this dispersion. None leaves it at 1."""
    constant = dispersion_constant(kernel.module)
    if constant is None or dispersion is None:
        return z, kernel.constants_for(per_row)
    fixed = kernel.constants_for({**per_row, constant["keyword"]: kernel.module.constant_of(dispersion)})
    return z / dispersion if kernel.info["canonical"] else z, fixed


def depends_on_dispersion(kernel: Kernel, function: str) -> bool:
    """Whether a function of z changes with the dispersion: the log-normal's mean does, the gamma's does not."""
    return kernel.info["has_dispersion"] and _probe(
        cast(Hashable, kernel.module), tuple(kernel.constants.items()), function
    )


@lru_cache(maxsize=256)
def _probe(module: Module, constants: tuple[tuple[str, float], ...], function: str) -> bool:
    if dispersion_constant(module) is None:
        return False
    kernel = Kernel(module, "", dict(constants))
    if len(constants) < len(kernel.info["constants"]):
        return True  # a constant that differs by row leaves nothing to probe with
    ends = np.array(module.predictor_bounds(**kernel.constants), dtype=float)
    low, high = np.arctan(ends.T[:, :, None])
    z = np.tan(low + (high - low) * np.array([0.3, 0.6, 0.8]))
    values = []
    for dispersion in (None, 0.5):
        scaled, fixed = at_dispersion(kernel, {}, z, dispersion)
        values.append(getattr(module, function)(scaled, **fixed))
    return not np.allclose(values[0], values[1], rtol=1e-9, atol=0.0)


def pieces(block: Block, entries_per_row: int) -> Iterator[Block]:
    """The block in parts small enough to hold that many numbers for each row."""
    size = max(1, _ENTRIES_AT_ONCE // max(1, entries_per_row))
    for first in range(0, max(1, len(block)), size):
        yield block.take(slice(first, first + size))


def predictor_roots(block: Block, k: int, root: Array) -> Array:
    """From a root (P, r) of the coefficients' covariance, the root of each row's predictors' covariance, (k, r, n)."""
    matrices = per_predictor(block, k)
    parts = np.split(root, np.cumsum([matrix.shape[1] for matrix in matrices[:-1]], dtype=int))
    return np.stack([matrix.times(np.ascontiguousarray(part.T)) for matrix, part in zip(matrices, parts, strict=True)])


def predictor_covariance(roots: Array) -> Array:
    """(k, r, n) to (k, k, n)."""
    return np.einsum("arn,brn->abn", roots, roots)


def name_rows(positions: Any) -> str:
    return f"row{'s' * (len(positions) > 1)} {listed(positions, 8)} (counted from 0)"


def require_labels(block: Block, name: str) -> None:
    """Refuse rows whose carried label is missing."""
    import pandas as pd

    if (missing := pd.isna(block.extra[name])).any():
        raise DataError(f"{name} has no label in {name_rows(np.asarray(block.rows)[missing])}. Give every row one.")
