"""The functions that a scoring module copies, as far as it needs them. They use NumPy only."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _refuse(bad: Any, problem: str) -> None:
    if np.any(bad):
        raise ValueError(f"{problem} in row {np.argmax(bad)}, counting from 0." if np.ndim(bad) else f"{problem}.")


def _column(data: Any, name: str) -> NDArray[Any]:
    try:
        column = data[name]
    except Exception as error:  # each table library has an error of its own
        raise ValueError(f"The data have no column {name!r}.") from error
    return np.atleast_1d(np.array(column, object) if isinstance(column, list | tuple) else np.asarray(column))


def _numbers(data: Any, name: str) -> Array:
    """Times count as seconds since 1970."""
    column = _column(data, name)
    if column.dtype.kind in "mM":
        column = (column - np.datetime64(0, "s") if column.dtype.kind == "M" else column) / np.timedelta64(1, "s")
    try:
        values = column.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {name!r} must hold numbers: {error}.") from None
    _refuse(~np.isfinite(values), f"The column {name!r} is missing or infinite")
    return values


def _labels(data: Any, name: str) -> NDArray[Any]:
    labels = _column(data, name)
    labels = (labels.astype(f"{labels.dtype.kind}8[us]") if labels.dtype.kind in "mM" else labels).astype(object)
    for row, label in enumerate(labels):
        if isinstance(label, date):
            labels[row] = label.isoformat().removesuffix("T00:00:00")
    present = [isinstance(label, str | int | float | np.generic) and label == label for label in labels]
    _refuse(~np.array(present, bool), f"The column {name!r} is missing, or neither text nor a number,")
    return labels


def _real(values: Any) -> Array:
    return np.asarray(values, float)


def _codes(values: Any, name: str, levels: Sequence[Any]) -> NDArray[np.intp]:
    """Each row's position in `levels`. The text 7 finds the number 7, and the reverse."""
    index = {str(level): position for position, level in enumerate(levels)} | dict(
        zip(levels, range(len(levels)), strict=True)
    )
    codes = np.array([index.get(label, index.get(str(label), -1)) for label in values.tolist()], np.intp)
    if (codes < 0).any():
        _refuse(
            codes < 0, f"{name} has the level {values.tolist()[np.argmin(codes)]!r}, which the model does not know,"
        )
    return codes


def _basis(values: Any, name: str, with_one: bool = False) -> Array:
    """A numeric factor as (rows, columns)."""
    columns = _real(values)[:, None] if np.ndim(values) == 1 else values
    _refuse(~np.isfinite(columns).all(axis=1), f"{name} has no finite value")
    return np.column_stack([np.ones(len(columns)), columns]) if with_one else columns


def _orthogonal(x: Array, centres: Sequence[float], norms: Sequence[float]) -> Array:
    """Polynomials that were orthonormal over the fitted rows, by their recurrence."""
    columns = [np.zeros_like(x), np.ones_like(x)]
    for degree, centre in enumerate(centres):
        columns.append((x - centre) * columns[-1] - norms[degree] / norms[degree - 1] * columns[-2])
    return np.column_stack(columns[2:]) / np.sqrt(norms[1:])


def _spline(x: Array, edges: Sequence[float], pieces: Sequence[Any], cyclic: bool) -> Array:
    """A Chebyshev series between each two edges. The outer pieces go on for ever; None is a piece without values."""
    low, high = edges[1], edges[-2]
    if cyclic:
        x = np.where((x < low) | (x > high), low + (x - low) % (high - low), x)
    place = np.searchsorted(edges[1:-1], x, side="right") - (x == high)
    values = np.full((len(x), len(pieces[1][0])), np.nan)
    for number, series in enumerate(pieces):
        if series is not None:
            start, end = edges[number : number + 2]
            scaled = 2 * (x[place == number] - start) / (end - start) - 1
            values[place == number] = np.polynomial.chebyshev.chebval(scaled, series).T
    return values


def _term(factors: Sequence[NDArray[Any]], coefficients: Any) -> Array:
    """The coefficients have an axis for each factor, those with levels first, and a last one for the predictors."""
    codes = tuple(factor for factor in factors if factor.ndim == 1)
    values = _real(coefficients)[codes] if codes else _real(coefficients)[None]
    for basis in factors[len(codes) :]:
        values = np.einsum("nc,nc...->n...", basis, values)
    return values


def _matrix(data: Any, names: Sequence[str] | None, width: int) -> Any:
    if names is not None and hasattr(data, "columns"):
        return np.column_stack([_numbers(data, name) for name in names])
    matrix = data if hasattr(data, "toarray") else _real(data)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise ValueError(f"X must have the shape (rows, {width}), not {matrix.shape}.")
    return matrix


def _row_count(data: Any) -> int:
    return len(np.atleast_1d(next(iter(data.values())))) if isinstance(data, Mapping) else len(data)


def _offset(offset: Any, shape: tuple[int, ...]) -> Array:
    """A number or one for each row goes to the first predictor."""
    if offset is None:
        raise ValueError("The model was fitted with an offset for each row. Pass offset=..., or offset=0 for none.")
    values, result = _real(offset), np.zeros(shape)
    if values.shape not in ((), shape[:1], shape):
        raise ValueError(f"offset must be a number or have the shape {shape[:1]} or {shape}, not {values.shape}.")
    result[:, slice(None) if values.ndim == 2 else 0] = values
    return result


def _constants(data: Any, fixed: Mapping[str, Any] | None, sources: Mapping[str, tuple[str, Any]]) -> dict[str, Any]:
    """`sources` gives each name's keyword, and a number, a column's name, or None where the caller must say."""
    for name in set(fixed or ()) - set(sources):
        raise ValueError(f"There is no constant {name!r} to give. The model's are {list(sources)}.")
    constants = {}
    for name, (keyword, source) in sources.items():
        value = (fixed or {}).get(name, source)
        if value is None:
            raise ValueError(f"New rows need their {name}. Pass fixed={{{name!r}: ...}}.")
        constants[keyword] = _numbers(data, value) if isinstance(value, str) else _real(value)
    return constants
