"""The functions that a scoring module copies, as far as it needs them. They use NumPy only."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _refuse(bad: Any, problem: str) -> None:
    if np.any(bad):
        raise ValueError(f"{problem} in row {np.argmax(bad)}, counting from 0." if np.ndim(bad) else f"{problem}.")


def _is_single(value: Any) -> bool:
    return isinstance(value, str | bytes) or not np.iterable(value)


def _row_count(data: Any) -> int:
    if not isinstance(data, Mapping):
        return len(data)
    return max((len(column) for column in data.values() if not _is_single(column)), default=1)


def _column(data: Any, name: str) -> NDArray[Any]:
    try:
        column = [row[name] for row in data] if isinstance(data, list) else data[name]
    except Exception as error:  # each table library has an error of its own
        raise ValueError(f"The data have no column {name!r}.") from error
    _refuse(np.ma.getmask(column) if isinstance(column, np.ndarray) else False, f"The column {name!r} is missing")
    column = [column] * _row_count(data) if _is_single(column) else column
    if isinstance(column, list | tuple):  # as objects, since NumPy would turn a NaN among words into the word "nan"
        values = np.array(column, None if all(isinstance(item, np.datetime64) for item in column) else object)
    else:
        values = np.asarray(column, "M8[us]" if getattr(getattr(column, "dtype", None), "tz", None) else None)
    _refuse(values.size != len(values), f"The column {name!r} must hold one value for each row")
    return values.ravel()


def _number(item: Any) -> float:
    if isinstance(item, date) and item == item:
        time = item if isinstance(item, datetime) else datetime(item.year, item.month, item.day)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(item, str) and re.fullmatch(r"[+-]?0\d+|.*_.*", item.strip()):
        raise ValueError(f"{item!r} is a code")
    return np.nan if item is None else float(item)


def _numbers(data: Any, name: str) -> Array:
    """Times count as seconds since 1970."""
    column = _column(data, name)
    if column.dtype.kind in "mM":
        column = (column - np.datetime64(0, "s") if column.dtype.kind == "M" else column) / np.timedelta64(1, "s")
    try:
        values = _real(column if column.dtype.kind in "biuf" else [*map(_number, column.tolist())])
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {name!r} must hold numbers: {error}.") from None
    _refuse(~np.isfinite(values), f"The column {name!r} is missing or infinite")
    return values


def _label(item: Any) -> Any:
    """As the model keeps a level; None for what is missing."""
    if not isinstance(item, str | Number | np.bool_ | date | timedelta) or item != item:
        return None
    if isinstance(item, date | timedelta):
        return item.isoformat().removesuffix("T00:00:00") if isinstance(item, date) else str(item)
    return float(item) if isinstance(item, Decimal) else item


def _labels(data: Any, name: str) -> NDArray[Any]:
    column = _column(data, name)
    items = (column.astype(f"{column.dtype.kind}8[us]") if column.dtype.kind in "mM" else column).tolist()
    labels = [item if type(item) in (str, int) else _label(item) for item in items]
    _refuse([label is None for label in labels], f"The column {name!r} is missing, or neither text nor a number,")
    return np.array(labels, object)


def _text(data: Any, name: str) -> NDArray[Any]:
    labels = _labels(data, name)
    _refuse([not isinstance(label, str) for label in labels], f"The column {name!r} is compared with text, but is none")
    return labels


def _real(values: Any) -> Array:
    return np.asarray(values, float)


def _truth(values: Any) -> Any:
    _refuse(~np.isin(values, (0, 1)), "& | ~ take truth values, but get another number")
    return values


def _codes(values: Any, name: str, levels: Sequence[Any]) -> NDArray[np.intp]:
    """Each row's position in `levels`. The text 7 finds the number 7, and the reverse."""
    index, labels = {level: position for position, level in enumerate(levels)}, values.tolist()
    found = {label: index.get(label, index.get(_respelled(label), -1)) for label in dict.fromkeys(labels)}
    codes = np.array([found[label] for label in labels], np.intp)
    if (codes < 0).any():
        _refuse(codes < 0, f"{name} has the level {labels[np.argmin(codes)]!r}, which the model does not know,")
    return codes


def _respelled(label: Any) -> Any:
    """A number as text, or the value that a text spells plainly: 007 and 1e3 are codes."""
    if not isinstance(label, str):
        return str(label)
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", label):
        return float(label) if "." in label else int(label)
    return {"true": True, "false": False}.get(label.lower(), label)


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
    return np.where(np.abs(values) < 1e-14, 0.0, values)  # a column that starts at a knot is exactly 0 there


def _term(factors: Sequence[NDArray[Any]], coefficients: Any) -> Array:
    """The coefficients have an axis for each factor, those with levels first, and a last one for the predictors."""
    codes = tuple(factor for factor in factors if factor.ndim == 1)
    values = _real(coefficients)[codes] if codes else _real(coefficients)[None]
    for basis in factors[len(codes) :]:
        values = np.einsum("nc,nc...->n...", basis, values)
    return values


def _matrix(data: Any, names: Sequence[str] | None, width: int) -> Any:
    if names is not None and (hasattr(data, "columns") or isinstance(data, Mapping)):
        return np.column_stack([_numbers(data, name) for name in names])
    matrix = data if hasattr(data, "toarray") else np.ma.filled(np.ma.asarray(data, float), np.nan)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise ValueError(f"X must have the shape (rows, {width}), not {matrix.shape}.")
    return matrix


def _by_row(data: Any, given: Any, name: str, n_rows: int) -> Array:
    """From a number, a value for each row, or a column's name."""
    values = _numbers(data, given) if isinstance(given, str) else _numbers({name: given}, name)
    _refuse(not _is_single(given) and len(values) != n_rows, f"{name} has {len(values)} values for {n_rows} rows")
    return np.broadcast_to(values, n_rows)


def _offset(data: Any, offset: Any, shape: tuple[int, ...], predictors: Sequence[str]) -> Array:
    """A single offset goes to the first predictor. Those of a vector response have no names, and each needs its own."""
    _refuse(offset is None, "The model was fitted with an offset for each row. Pass offset=..., or offset=0 for none")
    if isinstance(offset, Mapping):
        _refuse(not set(offset) <= set(predictors), f"An offset can be named only for {list(predictors)}")
        parts = [offset.get(name, 0) for name in predictors]
    elif np.ndim(offset) == 2:
        parts = list(_real(offset).T)
    else:
        parts = list(offset) if np.asarray(offset).dtype.kind == "U" and np.ndim(offset) else [offset]
    z = np.zeros((shape[0], max(shape[1], len(parts))))
    for position, part in enumerate(parts):
        z[:, position] = _by_row(data, part, "offset", shape[0])
    partial = not predictors and len(parts) < shape[1] and z.any()
    _refuse(partial or z.shape != shape, f"offset needs a column for each of the {shape[1]} predictors")
    return z


def _constants(data: Any, fixed: Any, n_rows: int, sources: Mapping[str, tuple[str, Any]]) -> dict[str, Array]:
    """`sources` gives each name's keyword, and a number, a column's name, columns to add up, or None for no default."""
    given = {name: value for name, value in (fixed or {}).items() if value is not None}
    constants = {}
    for name, (keyword, source) in sources.items():
        if name in given or keyword in given:
            source = given.pop(name if name in given else keyword)
        elif isinstance(source, list):
            try:
                source = sum(_numbers(data, column) for column in source)
            except ValueError:
                source = None
        _refuse(source is None, f"New rows need their {name}. Pass fixed={{{name!r}: ...}}")
        constants[keyword] = _by_row(data, source, name, n_rows)
    _refuse(bool(given), f"There is no constant among {list(given)}. The model's are {list(sources)}")
    return constants
