"""What goes beside the predictors and the response: weights, offsets, fixed constants and carried columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from symglm.errors import DataError
from symglm.kernels.contract import Array, ConstantInfo, Mask
from symglm.kernels.kernel import Kernel
from symglm.tables.columns import Kind, Labels, Positions, as_array, as_column, library_of, listed, locate, show
from symglm.tables.frames import Frame, as_frame, is_table

Extra = Mapping[str, Any] | Sequence[str] | None


class Numbers(str):
    """The name of a carried column that is wanted as numbers, which a text file would otherwise give as labels."""


@dataclass(frozen=True)
class Side:
    """One value for each row, given as a column's name, a number or an array."""

    role: Literal["weights", "offset", "fixed", "extra"]
    key: Any  # an offset's predictor by position; the name of a constant or of a carried column
    column: str | None
    values: Any

    @property
    def title(self) -> str:
        what = {"weights": "The weight", "offset": "The offset", "fixed": f"The constant {self.key}"}
        return what.get(self.role, f"The value of {self.key}") + (f" (column {self.column!r})" if self.column else "")

    @property
    def is_array(self) -> bool:
        return self.values is not None and not _is_number(self.values)

    def remembered(self) -> "Side":
        """What prediction needs of it, which is never a row."""
        return replace(self, values=float(self.values) if _is_number(self.values) else None)

    def read(self, frame: Frame | None, n_rows: int) -> "Side":
        """The same with its values as an (n,) array."""
        kind: Kind = "any" if self.role == "extra" and not isinstance(self.column, Numbers) else "numbers"
        if self.column is not None:
            if frame is None:
                raise DataError(f"{self.title} is given by name, which needs a formula and a table. Pass its values.")
            if self.role == "offset" and "(" in self.column and self.column not in frame:
                raise DataError(f"offset= names a column. For an expression, add offset({self.column}) to the formula.")
            # Cluster labels are only ever compared, so text need not be told from numbers.
            values = frame.column(self.column, "labels" if kind == "any" and frame.is_text else kind)
        elif _is_number(self.values):
            values = np.full(n_rows, float(self.values))
        else:
            values = as_column(self.values, self.title, kind)
        if len(values) != n_rows:
            raise DataError(f"{self.title} has {len(values):,} values, but the data have {n_rows:,} rows.")
        if isinstance(values, Labels):
            return replace(self, values=values.to_array())
        return replace(self, values=values if self.role == "extra" else np.ascontiguousarray(values, np.float64))


@dataclass(frozen=True)
class Constants:
    """The user's `fixed`, sorted out."""

    kernel: Kernel
    dispersion: float | None
    given: dict[str, float | str]
    per_row: dict[str, Any]


def sides_of(
    kernel: Kernel, weights: Any, offset: Any, fixed: Mapping[str, Any] | None, extra: Extra = None
) -> list[Side]:
    """The weights come first."""
    sides = [] if weights is None else [_side("weights", None, weights)]
    if offset is not None:
        sides += [_side("offset", position, values) for position, values in _offsets(kernel, offset).items()]
    if fixed is not None:
        sides += [_side("fixed", constant_named(kernel, name)["name"], value) for name, value in _items(fixed)]
    return sides + extra_sides(extra) if extra else sides


def extra_sides(extra: Extra) -> list[Side]:
    named = extra if isinstance(extra, Mapping) else {name: name for name in extra or ()}
    return [_side("extra", name, values) for name, values in named.items()]


def bind_constants(kernel: Kernel, fixed: Mapping[str, Any] | None) -> Constants:
    """Bind the constants that hold for every row, and refuse to go on without one that is required."""
    if fixed is None and not kernel.info["constants"]:
        return Constants(kernel, None, {}, {})
    values = {constant_named(kernel, name)["name"]: value for name, value in _items({} if fixed is None else fixed)}
    bound: dict[str, float] = {}
    given: dict[str, float | str] = {}
    per_row, dispersion = {}, None
    for constant in kernel.info["constants"]:
        name, keyword, value = constant["name"], constant["keyword"], values.get(constant["name"])
        if _is_number(value):
            given[name] = bound[keyword] = float(value)  # type: ignore[arg-type]
        elif value is not None:
            given[name], per_row[name] = value if isinstance(value, str) else "per row", value
        elif constant["role"] == "required":
            raise DataError(
                f"The {kernel.info['family']} family needs its constant {name}, in {constant['set']}. "
                f'Pass fixed={{"{name}": ...}} with a number, a value for each row or the name of a column.'
            )
    for keyword, inside in kernel.module.in_sets(**bound).items() if bound else ():
        if not np.all(inside):
            constant = constant_named(kernel, keyword)
            raise DataError(f"The constant {constant['name']} is {show(bound[keyword])}, outside {constant['set']}.")
    for constant in kernel.info["constants"]:
        if constant["role"] == "dispersion":
            keyword = constant["keyword"]
            if constant["name"] in given:
                dispersion = float(kernel.module.dispersion_of(bound[keyword])) if keyword in bound else 1.0
            bound[keyword] = float(kernel.module.constant_of(1.0))
    return Constants(kernel.bind(bound) if bound else kernel, dispersion, given, per_row)


def constant_named(kernel: Kernel, name: str) -> ConstantInfo:
    constants = kernel.info["constants"]
    for constant in constants:
        if name in (constant["name"], constant["keyword"]):
            return constant
    has = f"Its constants are {listed([constant['name'] for constant in constants])}." if constants else "It has none."
    raise DataError(f"The {kernel.info['family']} family has no fixed constant {name!r}. {has}")


def counted_rows(sides: Sequence[Side], rows: Positions) -> Mask | None:
    """Check the weights, and tell which rows have a positive one; None if all have."""
    if not sides or sides[0].role != "weights" or not len(rows):
        return None
    weights = sides[0].values
    smallest = weights.min()
    if not (smallest >= 0 and weights.max() < np.inf):
        require(np.isfinite(weights) & (weights >= 0), sides[0], rows, None, "finite and not negative")
    return None if smallest > 0 else weights > 0


def require(good: Mask, side: Side, rows: Positions, counted: Mask | None, what: str) -> None:
    """Refuse the first counted row that is not good."""
    if (bad := failures(good, counted)) is not None:
        first, where = locate(bad, rows)
        raise DataError(f"{side.title} is {show(side.values[first])} in {where}, but must be {what}.")


def failures(good: Mask, counted: Mask | None) -> Mask | None:
    if good.all():
        return None
    bad = ~good if counted is None else ~good & counted
    return bad if bad.any() else None


def stack_offsets(sides: Sequence[Side], k: int, n_rows: int) -> Array:
    if max(side.key for side in sides) >= k:
        raise DataError(f"The offset has {max(side.key for side in sides) + 1} columns, but there are {k} predictors.")
    if k == len(sides) == 1:
        return sides[0].values[None]
    offset = np.zeros((k, n_rows))
    for side in sides:
        offset[side.key] += side.values
    return offset


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, int | float | Fraction | Decimal)


def _items(fixed: Any) -> list[tuple[str, Any]]:
    if not isinstance(fixed, Mapping):
        raise DataError(f'`fixed` must be a dict such as {{"n": 10}}, but is of type {type(fixed).__name__}.')
    return [(name, value) for name, value in fixed.items() if value is not None]


def _side(role: Any, key: Any, given: Any) -> Side:
    return Side(role, key, given, None) if isinstance(given, str) else Side(role, key, None, given)


def _offsets(kernel: Kernel, offset: Any) -> dict[int, Any]:
    """Each predictor's offset. A single one belongs to the first."""
    predictors = kernel.info["predictors"]
    if isinstance(offset, Mapping):
        for name in offset:
            if name not in predictors:
                known = f"are {listed(predictors)}" if predictors else "take a list of offsets, one for each"
                raise DataError(f"The offset is given for {name!r}, but the predictors {known}.")
        return {predictors.index(name): values for name, values in offset.items()}
    if isinstance(offset, list | tuple):
        if offset and all(isinstance(name, str) for name in offset):
            return dict(enumerate(offset))
        offset = as_array(offset, "the offset")
    if len(getattr(offset, "shape", ())) != 2:
        return {0: offset}
    if offset.shape[1] > max(offset.shape[0], 1000) or 0 < len(predictors) < offset.shape[1]:
        raise DataError(f"The offset needs a row for each row and a column for each predictor, not {offset.shape}.")
    if is_table(offset) and library_of(offset) != "dask":
        frame = as_frame(offset)
        return {position: frame.column(name) for position, name in enumerate(frame.names)}
    return {position: offset[:, position] for position in range(offset.shape[1])}
