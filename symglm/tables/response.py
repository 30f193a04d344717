"""The response: its classes, its coding, and whether the family can produce it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.kernels.contract import Array, Constant, Info, Mask
from symglm.kernels.kernel import Kernel
from symglm.tables.columns import Column, Kind, Labels, Level, Positions, as_column, as_labels, listed, locate, show
from symglm.tables.levels import Seen, level_table, seen_in, value_spelled
from symglm.tables.sides import failures

MOST_CLASSES = 1000
_VECTORS = ("one_hot", "counts", "simplex")


@dataclass(frozen=True)
class Response:
    """The name of the response and, if it is binary or a vector, the labels of its classes."""

    name: str
    classes: tuple[Level, ...] | None

    def predictors(self, info: Info) -> tuple[str, ...]:
        if info["response"] not in _VECTORS or self.classes is None:
            return info["predictors"]
        return tuple(str(label) for label in self.classes[info["baseline"] :])

    def encode(self, y: Column, info: Info, rows: Positions, counted: Mask | None) -> Array:
        """`y` as the kernel takes it: (n,), or (K, n) for a vector."""
        if info["response"] == "one_hot" and not _is_matrix(y):
            positions = self._positions(as_labels(y, self.name), rows, counted)
            return positions == np.arange(len(self.classes or ()), dtype=positions.dtype)[:, None]
        if isinstance(y, Labels):
            return self._positions(y, rows, counted).astype(np.float64)
        if self.classes is not None and y.ndim == 2 and len(y) != len(self.classes):
            raise DataError(f"The response has {len(y)} columns, but the model has {len(self.classes)} classes.")
        if info["response"] == "simplex":
            # Proportions that were rounded to two decimals or more miss 1 by at most this.
            totals, rounding = y.sum(axis=0, dtype=np.float64), min(0.005 * len(y), 0.05) + 1e-9
            return np.divide(y, np.where(np.abs(totals - 1) <= rounding, totals, 1.0), order="C")
        is_one_hot = info["response"] == "one_hot" and ((y == 0) | (y == 1)).all()
        return np.ascontiguousarray(y, dtype=bool if is_one_hot else np.float64)

    def check(
        self, y: Array, kernel: Kernel, per_row: Mapping[str, Array], rows: Positions, counted: Mask | None
    ) -> None:
        """Refuse a counted row outside the support."""
        info = kernel.info
        constants: Mapping[str, Constant] = kernel.constants_for(per_row)
        if len(constants) < len(info["constants"]):
            # A constant that is yet to be estimated never bounds the support, so any value serves.
            constants = {constant["keyword"]: 1.0 for constant in info["constants"]} | dict(constants)
        good = kernel.module.in_support(y, **constants)
        for total in (c["keyword"] for c in info["constants"] if c["role"] == "row_sum"):
            good = good & kernel.module.in_sets(**{total: constants[total]})[total]
        if (bad := failures(good, counted)) is None:
            return
        first, where = locate(bad, rows)
        value = y[..., first]
        if np.isnan(value).any():
            raise DataError(f"The response {self.name!r} is missing (NaN) in {where}. Remove or fill in such rows.")
        if y.ndim == 2 and not value.any():
            raise DataError(f"The response {self.name!r} is 0 for every class in {where}. Remove such rows.")
        values = {c["name"]: constants[c["keyword"]] for c in info["constants"] if c["role"] in ("required", "row_sum")}
        given = "".join(f", with {n} = {show(np.broadcast_to(v, len(rows))[first])}" for n, v in values.items())
        total = f", which sums to {value.sum():.6g}," if y.ndim == 2 else ""
        raise DataError(
            f"The response {self.name!r} is {show(value)}{total} in {where}, outside the support of the "
            f"{info['family']} family, {info['support']}{given}. Correct the data or choose another family."
        )

    def _positions(self, labels: Labels, rows: Positions, counted: Mask | None) -> Any:
        classes = self.classes or ()
        positions = level_table(labels, classes)[labels.codes]
        if (bad := failures(positions >= 0, counted)) is not None:
            first, where = locate(bad, rows)
            if (code := labels.codes[first]) < 0:
                raise DataError(f"The response {self.name!r} is missing in {where}. Remove or fill in such rows.")
            label = show(labels.levels[code])
            raise DataError(f"The response {self.name!r} is {label} in {where}, but its classes are {listed(classes)}.")
        return positions


def response_kind(info: Info, n_columns: int) -> Kind:
    """How to read each column of the response. Refuses a number of columns that the family cannot take."""
    family, response = info["family"], info["response"]
    if n_columns == 1 and response in ("counts", "simplex"):
        raise DataError(
            f"The {family} family needs a column for each class, such as `a + b + c ~ x` or a y of shape (n, K), "
            "but the response is a single column."
        )
    if n_columns != 1 and response not in _VECTORS:
        constants = [constant["name"] for constant in info["constants"] if constant["role"] == "required"]
        hint = f' Give its constant as fixed={{"{constants[0]}": ...}}.' if constants else ""
        raise DataError(f"The {family} family takes one column as its response, but {n_columns} were given.{hint}")
    if n_columns == 1 and response in ("binary", "one_hot"):
        return "any" if response == "binary" else "labels"
    return "numbers"


def join_response(columns: Sequence[Any], names: Sequence[Any], info: Info) -> Column:
    """The response's columns as one column, or as a (K, n) array."""
    kind = response_kind(info, len(columns))
    if len(columns) > 1:
        return np.array([as_column(c, f"The response {n!r}", kind) for c, n in zip(columns, names, strict=True)])
    return as_column(columns[0], f"The response {names[0]!r}", kind)


def classes_seen(y: Column, info: Info, counted: Mask | None) -> Seen | None:
    """The labels of the counted rows, if the response is one of labels."""
    if isinstance(y, Labels):
        return seen_in(y, counted)
    return Seen(frozenset((False, True)), None, "found") if y.dtype == bool and info["response"] == "binary" else None


def settle_response(name: str, parts: Sequence[Level], seen: Seen | None, info: Info) -> Response:
    """`parts` names the response's columns, and `seen` holds its labels if it has any."""
    response, family = info["response"], info["family"]
    if seen is None:
        return Response(name, (0, 1) if response == "binary" else tuple(parts) if response in _VECTORS else None)
    classes = seen.settle()
    if response == "binary":
        values = [value_spelled(label) for label in classes]
        if set(values) <= {0, 1} and len(set(values)) == len(values):
            if len(values) == 1:
                return Response(name, (False, True) if isinstance(values[0], bool) else (0, 1))
            return Response(name, tuple(classes if values[1] else classes[::-1]))
    if len(classes) < 2 or len(classes) > (2 if response == "binary" else MOST_CLASSES):
        needs = "two" if response == "binary" else f"2 to {MOST_CLASSES:,}"
        hint = ' For more, use family="categorical".' if response == "binary" and len(classes) > 2 else ""
        raise DataError(
            f"The {family} family needs {needs} classes, but the response {name!r} has {len(classes):,}: "
            f"{listed(classes)}.{hint}"
        )
    if len(classes) > 20 and any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise DataError(
            f"The {family} family needs class labels, but the response {name!r} holds measurements: {listed(classes)}."
        )
    return Response(name, tuple(classes))


def _is_matrix(y: Column) -> bool:
    return not isinstance(y, Labels) and y.ndim == 2
