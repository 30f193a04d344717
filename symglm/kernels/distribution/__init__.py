"""Draws and probabilities for any family, from its generated module alone.

`z` is (k, n): the predictors as the module takes them, so under the canonical link already divided by the dispersion.
`fixed` holds, by keyword, the constants that the kernel lacks or that differ by row.
"""

from collections.abc import Mapping

import numpy as np

from symglm.errors import DataError, SymglmError
from symglm.kernels.contract import Array, Constant
from symglm.kernels.distribution import scalar
from symglm.kernels.distribution.rows import Rows
from symglm.kernels.kernel import Kernel

VECTOR_RESPONSES = ("one_hot", "counts", "simplex")
_BLOCK = 2048  # rows whose panels fit in cache


@np.errstate(all="ignore")
def draw(kernel: Kernel, z: Array, fixed: Mapping[str, Constant], rng: np.random.Generator) -> Array:
    """One response for each row: (n,), or (K, n) for a vector response. Rows that are alike share their set-up."""
    rows = _rows(kernel, z, fixed, "Sampling")
    is_vector = kernel.info["response"] in VECTOR_RESPONSES
    y = np.empty((len(rows.z) + kernel.info["baseline"], len(rows)) if is_vector else len(rows))
    if not len(rows):
        return y
    distinct, owner = rows.distinct()
    if is_vector:
        from symglm.kernels.distribution import vector

        return vector.draw(distinct, owner, rng)
    order = np.argsort(owner, kind="stable")
    firsts = np.arange(0, len(distinct), _BLOCK)
    for first, members in zip(firsts, np.split(order, np.searchsorted(owner[order], firsts[1:])), strict=True):
        y[members] = scalar.draw(distinct.take(slice(first, first + _BLOCK)), owner[members] - first, rng)
    return y


@np.errstate(all="ignore")
def tails(kernel: Kernel, z: Array, y: Array, fixed: Mapping[str, Constant]) -> Array:
    """P[Y < y], P[Y = y] and P[Y > y] for a scalar response, (3, n). Each keeps its digits however small it is."""
    rows = _rows(kernel, z, fixed, "A distribution function")
    if kernel.info["response"] in VECTOR_RESPONSES:
        raise SymglmError(
            f"The family {kernel.info['family']!r} has a vector response, which has no distribution function and so no "
            "quantile residuals. Use Pearson residuals, or simulate."
        )
    y = np.broadcast_to(np.asarray(y, float), len(rows))
    if np.isnan(y).any():
        raise DataError(f"The response in row {np.isnan(y).argmax()} is NaN. Drop that row or fill it in.")
    result = np.empty((3, len(rows)))
    for first in range(0, len(rows), _BLOCK):
        block = slice(first, first + _BLOCK)
        result[:, block] = scalar.tails(rows.take(block), y[block])
    return result


def _rows(kernel: Kernel, z: Array, fixed: Mapping[str, Constant], purpose: str) -> Rows:
    if not kernel.info["has_density"]:
        raise SymglmError(
            f"{purpose} needs a density, and the family {kernel.info['family']!r} is known only by its variance "
            "function, so it has no b(y). Use a family that is derived from a density."
        )
    z = np.asarray(z, float)
    constants: dict[str, Constant] = {
        name: np.asarray(value, float) if np.ndim(value) else float(value)
        for name, value in kernel.constants_for(fixed).items()
    }
    outside = ~(np.isfinite(z).all(axis=0) & kernel.module.in_domain(z, **constants))
    if outside.any():
        row = outside.argmax()
        raise DataError(
            f"The predictors of row {row}, {z[:, row].tolist()}, give no distribution under the link "
            f"{kernel.info['link']}. Leave out that row, or use a link that cannot leave the domain."
        )
    return Rows(kernel.module, z, constants, np.arange(z.shape[1]))
