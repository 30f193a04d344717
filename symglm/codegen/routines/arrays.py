"""Shapes, checks and sums that are the same for every family."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symglm.kernels.contract import Array, Constant, Mask


def _floats(value: Any) -> Any:
    """As NumPy floats, which give inf or NaN where Python's would raise."""
    return np.float64(value) if isinstance(value, (float, int)) else np.asarray(value, dtype=float)


def _require(holds: Any, problem: str) -> None:
    if not np.all(holds):
        raise ValueError(f"{problem} in row {np.argmin(holds)}" if np.ndim(holds) else problem)


def _require_sets(inside: dict[str, Mask]) -> None:
    for name, holds in inside.items():
        _require(holds, f"{name} is outside its declared set")


def _predictors(theta: ArrayLike, X: ArrayLike, count: int | None) -> Array:
    """The linear predictors, one row each. A count of None stands for as many as theta has coefficients for."""
    flat, matrix = np.asarray(theta, dtype=float), np.asarray(X, dtype=float)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"X must have rows and columns, but its shape is {matrix.shape}")
    width = matrix.shape[1]
    size = width * (count or max(flat.size // width, 1))
    if flat.shape != (size,):
        raise ValueError(f"theta must hold {width} coefficients for each predictor: {(size,)}, not {flat.shape}")
    return flat.reshape(-1, width) @ matrix.T


def _response(y: ArrayLike, *shape: int) -> Array:
    """The response with its rows last."""
    values = np.asarray(y, dtype=float)
    if values.shape != shape:
        raise ValueError(f"y must have the shape {shape} to match X and theta, not {values.shape}")
    return values.T


def _one_hot(y: ArrayLike, rows: int, classes: int) -> Array:
    """The response with its rows last, from one-hot rows or from class indices."""
    if np.ndim(y) != 1:
        return _response(y, rows, classes)
    return (_response(y, rows) == np.arange(classes)[:, None]).astype(float)


def _weighted(values: Array, weights: ArrayLike | None) -> Array:
    if weights is None:
        return values
    factor = np.asarray(weights, dtype=float)
    return np.where(factor == 0, 0.0, values * factor)


def _coefficient_hessian(rowwise: Array, X: ArrayLike) -> Array:
    """From each row's Hessian in its predictors to their sum's Hessian in theta."""
    matrix = np.asarray(X, dtype=float)
    blocks = np.block([[(matrix.T * entry) @ matrix for entry in row] for row in rowwise])
    return blocks / 2 + blocks.T / 2


def _average(values: Any, weights: Array | None) -> Any:
    """The weighted mean over rows; a number is its own."""
    if not values.ndim:
        return values
    return values.sum(axis=-1) / values.shape[-1] if weights is None else values @ weights / weights.sum()


def _inside(value: Any, low: Any, high: Any) -> Any:
    """The value if it lies strictly between the ends, and otherwise some point that does."""
    if low < value < high:
        return value
    if low > -np.inf:
        return np.float64((low + high) / 2 if high < np.inf else low + 1 + abs(low))
    return np.float64(high - 1 - abs(high) if high < np.inf else 1.0)


def _on_grid(values: Any, origin: Any, step: float) -> Any:
    """Whether each value is a whole number of steps from the origin, but for rounding."""
    steps = (values - origin) / step
    return abs(steps - np.rint(steps)) <= 1e-9


def _distinct(*columns: Constant) -> tuple[Array, Any]:
    """The distinct rows of some columns, and the place of each row among them."""
    table = np.array(np.broadcast_arrays(*columns), dtype=float)
    flat = table.reshape(len(columns), -1)
    order = np.lexsort(flat)
    first = np.ones(len(order), dtype=bool)
    first[1:] = (flat[:, order[1:]] != flat[:, order[:-1]]).any(axis=0)
    places = np.empty_like(order)
    places[order] = np.cumsum(first) - 1
    return flat[:, order[first]], places.reshape(table.shape[1:])


def _shifted(eta: Array, pinned: int) -> tuple[Array, Array]:
    """Eta after `pinned` leading zeros, less its largest entry so that nothing overflows, and that entry."""
    largest = eta.max(axis=0, initial=0.0 if pinned else -np.inf)
    result = np.empty((len(eta) + pinned, *eta.shape[1:]))
    result[:pinned] = -largest
    np.subtract(eta, largest, out=result[pinned:])
    return result, largest


def _others(values: Array) -> Array:
    """For each entry the sum of all the others, with no subtraction to lose digits in."""
    result = np.zeros_like(values)
    after = np.zeros_like(values[0])
    for place in range(1, len(values)):
        result[place] = result[place - 1] + values[place - 1]
    for place in range(len(values) - 1, 0, -1):
        after += values[place]
        result[place - 1] += after
    return result


def _ranking_constraints(present: Mask) -> tuple[Array, Mask]:
    """No class may gain on one that is present in the row. The first class has no predictor."""
    ahead, behind = np.nonzero(~np.eye(len(present), dtype=bool))
    units = np.eye(len(present))[:, 1:]
    return units[ahead] - units[behind], present[ahead]


def _with_diagonal(matrix: Array, diagonal: Array) -> Array:
    entries = np.arange(len(matrix))
    matrix[entries, entries] = diagonal
    return matrix
