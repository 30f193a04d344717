"""What arrays and tables have in common once they are read: checked blocks, and the record of how to make more."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symglm.design.block import Block, Design, Layout, Matrix
from symglm.design.memory import MemoryDesign
from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.tables.columns import Column, Level, Positions
from symglm.tables.frames import as_frame
from symglm.tables.response import Response
from symglm.tables.sides import Extra, Side, constant_named, extra_sides, require, stack_offsets


class Coding(ABC):
    """How the fitted rows became a Design, so that new rows become one in the same way. It holds no rows."""

    layout: Layout

    def __init__(self, kernel: Kernel, response: Response, sides: Sequence[Side]) -> None:
        self.kernel = kernel
        self.response = response
        self.sides = [side.remembered() for side in sides if side.role != "extra"]

    @property
    def classes(self) -> tuple[Level, ...] | None:
        """The labels of a binary or vector response, the baseline first."""
        return self.response.classes

    @property
    @abstractmethod
    def terms(self) -> tuple[dict[str, list[int]], ...]:
        """For each predictor, the positions of each term's columns. The intercept is no term."""

    @abstractmethod
    def encode_new(
        self,
        data: Any,
        *,
        offset: Any = None,
        fixed: Mapping[str, Any] | None = None,
        weights: Any = None,
        with_response: bool = False,
        extra: Extra = None,
        read_options: Any = None,
    ) -> Design:
        """New rows. An offset or constant that is not passed is taken from where the fit took it."""

    def to_json(self) -> dict[str, Any]:
        return {
            "response": self.response.name,
            "classes": None if self.classes is None else list(self.classes),
            "sides": [{"role": s.role, "key": s.key, "column": s.column, "number": s.values} for s in self.sides],
        }

    def new_sides(self, sides: list[Side], with_response: bool, columns: Container[str] = ()) -> list[Side]:
        """The sides that were passed, and those of the fit that they do not replace. `columns` are the new data's."""
        passed = {(side.role, side.key) for side in sides}
        replaces_offsets = any(side.role == "offset" for side in sides)
        for side in self.sides:
            known = side.column is not None or side.values is not None
            if (side.role, side.key) in passed or (side.role == "offset" and replaces_offsets):
                continue
            if side.role == "weights":
                sides[:0] = [side] if with_response and known else []
            elif side.role == "fixed" and not with_response and self._is_dispersion(side):
                sides += [side] if side.column is not None and side.column in columns else []
            elif known:
                sides.append(side)
            elif side.role == "offset":
                raise DataError(
                    "The model was fitted with an offset for each row, so new rows need one too. "
                    "Pass offset=..., or offset=0 to leave it out."
                )
            else:
                raise DataError(
                    f"The model was fitted with a value of {side.key} for each row, so new rows need one too. "
                    f'Pass fixed={{"{side.key}": ...}}.'
                )
        return sides

    def block(
        self,
        matrices: tuple[Matrix, ...],
        y: Column | None,
        sides: Sequence[Side],
        rows: Positions,
        counted: Mask | None,
    ) -> Block:
        """Check the counted rows' response and sides, which have been read, and put them beside the matrices."""
        kernel = self.kernel
        weights = offset = dispersion = None
        fixed: dict[str, Array] = {}
        extra = {}
        if sides:
            weights = sides[0].values if sides[0].role == "weights" else None
            offset = self._offset([side for side in sides if side.role == "offset"], rows, counted)
            fixed, dispersion = self._constants([side for side in sides if side.role == "fixed"], rows, counted)
            extra = {side.key: side.values for side in sides if side.role == "extra"}
            if dispersion is not None:
                weights = 1 / dispersion if weights is None else weights / dispersion
        encoded = None if y is None else self.response.encode(y, kernel.info, rows, counted)
        if (total := self.unknown_total(sides)) is not None:
            if encoded is None:
                raise DataError(
                    f'New rows need their total {total}. Pass fixed={{"{total}": ...}}, with 1 for probabilities.'
                )
            fixed[constant_named(kernel, total)["keyword"]] = encoded.sum(axis=0, dtype=np.float64)
        if encoded is not None:
            self.response.check(encoded, kernel, fixed, rows, counted)
        return Block(matrices, encoded, rows, weights, offset, fixed, dispersion, extra)

    def unknown_total(self, sides: Sequence[Side]) -> str | None:
        """The name of the constant that must be taken from the response's row sums, if there is one."""
        for constant in self.kernel.info["constants"]:
            if constant["role"] == "row_sum" and constant["keyword"] not in self.kernel.constants:
                given = any(side.role == "fixed" and side.key == constant["name"] for side in sides)
                return None if given else constant["name"]
        return None

    def _is_dispersion(self, side: Side) -> bool:
        return constant_named(self.kernel, side.key)["role"] == "dispersion"

    def _offset(self, sides: Sequence[Side], rows: Positions, counted: Mask | None) -> Array | None:
        if not sides:
            return None
        predictors = self.layout.predictors
        partial = not self.kernel.info["predictors"] and len({side.key for side in sides}) != len(predictors)
        if partial and any(side.values.any() for side in sides):
            raise DataError(
                f"A vector response needs an offset for each of its predictors ({', '.join(predictors)}): "
                f"an array of shape (n, {len(predictors)}) or a list of column names."
            )
        for side in sides:
            require(np.isfinite(side.values), side, rows, counted, "finite")
        return stack_offsets(sides, len(predictors), len(rows))

    def _constants(
        self, sides: Sequence[Side], rows: Positions, counted: Mask | None
    ) -> tuple[dict[str, Array], Array | None]:
        constants = [constant_named(self.kernel, side.key) for side in sides]
        fixed = {constant["keyword"]: side.values for constant, side in zip(constants, sides, strict=True)}
        inside = self.kernel.module.in_sets(**self.kernel.constants_for(fixed)) if fixed else {}
        dispersion = None
        for constant, side in zip(constants, sides, strict=True):
            good = inside[constant["keyword"]]
            require(good, side, rows, counted, f"in {constant['set']}")
            if constant["role"] == "dispersion":
                dispersion = np.where(good, self.kernel.module.dispersion_of(fixed.pop(constant["keyword"])), 1.0)
        return fixed, dispersion


@dataclass(frozen=True)
class Encoded:
    """The user's data, ready for the solver."""

    design: Design
    kernel: Kernel  # the given constants bound, and the dispersion's at dispersion 1
    dispersion: float | None  # as given; 1 if given for each row
    given: Mapping[str, float | str]  # by name: a number, a column's name or "per row"
    n_dropped: int
    coding: Coding
    # The same design with further columns in each block's `extra`, given by name or as values for all the user's rows.
    with_extra: Callable[[Extra], Design]


def carrying(block: Block, layout: Layout, data: Any, n_rows: int, extra: Extra) -> Design:
    """`Encoded.with_extra` for rows in memory. `data` is the user's table, if there is one."""
    frame = None if data is None else as_frame(data)
    rows = slice(None) if len(block) == n_rows else block.rows
    carried = {side.key: side.read(frame, n_rows).values[rows] for side in extra_sides(extra)}
    return MemoryDesign(replace(block, extra={**block.extra, **carried}), layout)


def require_rows(n_rows: int, n_counted: int, n_dropped: int = 0) -> None:
    """Refuse data that leave nothing to fit."""
    if n_counted:
        return
    if n_rows:
        raise DataError("Every row has weight zero, so there is nothing to fit.")
    raise DataError(f"All {n_dropped:,} rows have a missing value." if n_dropped else "The data have no rows.")
