"""How the rows of a table become blocks, once the levels and the transforms' states are settled."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design, Layout
from symglm.design.memory import MemoryDesign
from symglm.design.streamed import StreamedDesign
from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.kernel import Kernel
from symglm.tables.ambiguity import refuse_other_measure_of_time
from symglm.tables.arrays import ArrayCoding
from symglm.tables.coding import Coding
from symglm.tables.columns import Column, Kind, Labels, as_labels, as_numbers, gaps, kind_of, listed, locate, show
from symglm.tables.expressions import Basis, Scope, Value
from symglm.tables.formula import parse_formula
from symglm.tables.frames import Frame
from symglm.tables.levels import level_table
from symglm.tables.options import read_options_from
from symglm.tables.plan import Plan, Reading, read
from symglm.tables.response import Response, join_response
from symglm.tables.sides import Extra, Side, sides_of
from symglm.tables.sources import chunks_of, columns_read, is_path, open_table
from symglm.tables.syntax import Expression
from symglm.tables.terms import Columns, Positioned, Shape
from symglm.tables.transforms import State


@dataclass(frozen=True)
class Learned:
    """All that the columns' coding takes from the fitted rows."""

    kinds: dict[str, Kind]  # by column
    shapes: dict[str, Shape]  # by factor
    states: dict[str, list[State]]  # by expression


class TableCoding(Coding):
    """Formulas, with the levels and the states that they took from the fitted rows."""

    def __init__(self, kernel: Kernel, response: Response, sides: Sequence[Side], plan: Plan, learned: Learned) -> None:
        super().__init__(kernel, response, sides)
        self.plan, self.learned = plan, learned
        self.columns = [Columns(formula, learned.shapes) for formula in plan.formulas]
        predictors = response.predictors(kernel.info)
        self._each = each = self.columns * (len(predictors) // len(self.columns))
        names, intercepts = tuple(c.names for c in each), tuple(c.intercept for c in each)
        self.layout = Layout(predictors, names, intercepts, response.name, tuple(c.baselines for c in each))

    @property
    def terms(self) -> tuple[dict[str, list[int]], ...]:
        return tuple(columns.terms for columns in self._each)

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
        drop_missing: bool = False,
    ) -> Design:
        """An `offset` replaces all those of the fit, the formula's too.

        Rows with a missing value are left out if `drop_missing`, or `with_response` if the fit left them out.
        """
        options = read_options_from(read_options, self.plan.spelling if is_path(data) else None)
        passed = sides_of(self.kernel, weights, offset, fixed, extra)
        table = open_table(data, options, columns_read(self.learned.kinds, [*self.sides, *passed]))
        sides = self.new_sides(passed, with_response, table.names)
        drop = drop_missing or (self.plan.drop_missing if with_response else None)
        needs_total = self.unknown_total(sides) is not None
        with_y = with_response or (needs_total and {*_columns_of(self.plan.response)} <= {*table.names})
        used = [*self.plan.factors, *(self.plan.response if with_y else ())]
        offsets = _columns_of(self.plan.offsets if offset is None else ())
        for name in (*offsets, *(side.column for side in sides if side.role == "offset")):
            if name is not None and name not in table.names:
                raise DataError(
                    f"The offset needs the column {name!r}, which the new data lack. "
                    "Add it, or pass offset=..., or offset=0 to leave the offset out."
                )
        kinds = {name: self.learned.kinds[name] for name in (*_columns_of(used), *offsets)}
        encode = partial(self.encode, kinds=kinds, sides=sides, drop=drop, with_y=with_y, with_offsets=offset is None)
        with table.explaining_rows():
            # A model of an intercept alone needs some column by which to count the rows.
            if (frame := table.whole(columns_read(kinds, sides) or table.names[:1])) is not None:
                return MemoryDesign(encode(frame), self.layout)
        return StreamedDesign(chunks_of(table, kinds or table.names[:1], sides), encode, self.layout)

    def encode(
        self,
        frame: Frame,
        kinds: Mapping[str, Kind],
        sides: Sequence[Side],
        drop: bool | None,
        with_y: bool = True,
        with_offsets: bool = True,
    ) -> Block:
        reading = read(frame, kinds, sides, drop)
        for name, column in reading.columns.items() if len(reading.rows) else ():
            refuse_other_measure_of_time(name, kinds[name], kind_of(column), frame.is_text)
        scope = Scope(reading.columns, self.plan.functions, self.learned.states)
        values = {factor.name: scope.value(factor) for factor in self.plan.factors}
        y = response_in(scope, self.plan, self.kernel) if with_y else None
        return self.block_of(reading, scope, values, y, with_offsets)

    def block_of(
        self, reading: Reading, scope: Scope, values: Mapping[str, Value], y: Column | None, with_offsets: bool = True
    ) -> Block:
        """Rows of weight zero that cannot be coded, as with a level of their own, are left out."""
        checks = _RowChecks(reading)
        coded = {e.name: checks.coded(e, values[e.name], self.learned.shapes[e.name]) for e in self.plan.factors}
        sides = list(reading.sides)
        for position, formula in enumerate(self.plan.formulas if with_offsets else ()):
            for offset in formula.offsets:
                column = as_numbers(scope.value(offset), f"`{offset.name}`")
                sides.append(Side("offset", position, None, checks.finite(offset, column[None])[0]))
        matrices = tuple(columns.matrix(coded, len(reading.rows)) for columns in self.columns)
        block = self.block(matrices, y, sides, reading.rows, reading.counted)
        return block if checks.unusable is None else block.take(np.flatnonzero(~checks.unusable))

    def to_json(self) -> dict[str, Any]:
        try:
            learned = json.loads(json.dumps(asdict(self.learned), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise DataError(f"The state of one of the formula's transforms cannot be saved: {error}.") from None
        formulas = [{"text": f.text, "dot": None if f.dot is None else list(f.dot)} for f in self.plan.formulas]
        missing = "drop" if self.plan.drop_missing else "error"
        own = {"kind": "table", "formulas": formulas, "functions": sorted(self.plan.functions), "missing": missing}
        return own | {"read_options": dict(self.plan.spelling)} | learned | super().to_json()


def for_tables(coding: Coding) -> TableCoding:
    """A coding that reads files. That of arrays finds its columns by their names, x0, x1 and so on if they had none."""
    if not isinstance(coding, ArrayCoding):
        assert isinstance(coding, TableCoding)
        return coding
    names = coding.layout.columns[0][coding.intercept :]
    plan = Plan((parse_formula(f"`the response` ~ {coding.intercept:d} + .", dot=names),), {}, False, {})
    learned = Learned(dict.fromkeys(names, "numbers"), dict.fromkeys(names, Shape()), {})
    return TableCoding(coding.kernel, coding.response, coding.sides, plan, learned)


def response_in(scope: Scope, plan: Plan, kernel: Kernel) -> Column:
    values = [scope.value(expression) for expression in plan.response]
    if any(isinstance(value, Basis) for value in values):
        raise DataError("Each part of the response must be a single column.")
    return join_response(values, [expression.name for expression in plan.response], kernel.info)


def _columns_of(expressions: Sequence[Expression]) -> list[str]:
    return [name for expression in expressions for name, _ in expression.uses]


class _RowChecks:
    """Refuses counted rows that cannot be coded, and notes the others."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.unusable: Mask | None = None

    def coded(self, expression: Expression, value: Value, shape: Shape) -> Array | Positioned:
        fields = value.fields if isinstance(value, Basis) else None
        if fields != shape.fields:
            raise DataError(f"`{expression.name}` gives other columns than it did when the model was fitted.")
        if isinstance(value, Basis):
            return self.finite(expression, value.values)
        if shape.levels is None:
            numbers = as_numbers(value, f"`{expression.name}`")[None]
            return numbers if expression.column is not None else self.finite(expression, numbers)
        labels = as_labels(value, expression.name)
        table = level_table(labels, shape.levels)
        if expression.column is None:
            self.finite(expression, labels)
        if (table[:-1] < 0).any() and (bad := self._counted(table[labels.codes] < 0)) is not None:
            first, where = locate(bad, self.reading.rows)
            raise DataError(
                f"`{expression.name}` is {show(labels.levels[labels.codes[first]])} in {where}, which is not among "
                f"the model's levels: {listed(shape.levels)}. Recode or remove such rows."
            )
        return Positioned(labels.codes, table)

    def finite(self, expression: Expression, values: Any) -> Any:
        if (holes := gaps(values)) is None:
            return values
        if (bad := self._counted(holes)) is None:
            return values if isinstance(values, Labels) else np.where(holes, 0.0, values)
        first, where = locate(bad, self.reading.rows)
        columns = {name: self.reading.columns[name] for name, _ in expression.uses}
        inputs = [
            f"{n} = {show(c.levels[c.codes[first]] if isinstance(c, Labels) else c[first])}" for n, c in columns.items()
        ]
        spline = " A B-spline ends at its bounds, unless it is given extrapolation='extend' or 'clip'."
        raise DataError(
            f"`{expression.name}` has no finite value in {where}, where {', '.join(inputs)}."
            + (spline if "bs(" in expression.name else " Change the term, or remove such rows.")
        )

    def _counted(self, bad: Mask) -> Mask | None:
        if not bad.any():
            return None
        self.unusable = bad if self.unusable is None else self.unusable | bad
        bad = bad if self.reading.counted is None else bad & self.reading.counted
        return bad if bad.any() else None
