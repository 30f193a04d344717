"""The first look at the rows, which settles the levels, the classes and the transforms' states over all of them."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.kernels.kernel import Kernel
from symglm.tables.ambiguity import quoted, refuse_gap_as_level, refuse_numbers_as_levels
from symglm.tables.coding import require_rows
from symglm.tables.columns import Column, Kind, Labels
from symglm.tables.expressions import Basis, Scope, Value, evaluating, name_of, options_of, stateful_calls
from symglm.tables.frames import Frame
from symglm.tables.levels import Seen, both_seen, seen_in, value_spelled
from symglm.tables.plan import Plan, Reading, read
from symglm.tables.response import classes_seen, settle_response
from symglm.tables.sides import Side
from symglm.tables.syntax import Expression
from symglm.tables.table_coding import Learned, TableCoding, response_in
from symglm.tables.terms import Shape
from symglm.tables.transforms import Spread, State, learn_from_spread, spread_size


@dataclass(frozen=True)
class Survey:
    """What some rows showed. Adding two gives what all their rows show."""

    n_rows: int
    n_counted: int
    n_dropped: int
    kinds: dict[str, Kind] = field(default_factory=dict)
    levels: dict[str, Seen] = field(default_factory=dict)
    classes: Seen | None = None
    spreads: dict[tuple[str, int], Spread] = field(default_factory=dict)
    example: Mapping[str, Column] | None = None  # one row, on which the settled transforms show their columns

    def __add__(self, other: "Survey") -> "Survey":
        for name in self.kinds.keys() & other.kinds.keys():
            if self.kinds[name] != other.kinds[name]:
                raise DataError(
                    f"Column {name!r} holds numbers in one part of the data and text in another. "
                    f"Correct it or, if it is a factor, write C({quoted(name)})."
                )
        return Survey(
            self.n_rows + other.n_rows,
            self.n_counted + other.n_counted,
            self.n_dropped + other.n_dropped,
            self.kinds | other.kinds,
            _merged(self.levels, other.levels),
            both_seen(self.classes, other.classes),
            _merged(self.spreads, other.spreads),
            self.example or other.example,
        )


def survey(reading: Reading, values: Mapping[str, Value], y: Column | None, kernel: Kernel) -> Survey:
    counts = len(reading.rows), reading.n_counted, reading.n_dropped
    if not reading.n_counted:
        return Survey(*counts)
    kinds: dict[str, Kind] = {n: "labels" if isinstance(c, Labels) else "numbers" for n, c in reading.columns.items()}
    levels = {name: seen_in(value, reading.counted) for name, value in values.items() if isinstance(value, Labels)}
    return Survey(*counts, kinds, levels, None if y is None else classes_seen(y, kernel.info, reading.counted))


def survey_chunk(frame: Frame, plan: Plan, kernel: Kernel, sides: Sequence[Side]) -> Survey:
    """The survey of one chunk among many, whose transforms must wait for the others."""
    reading = read(frame, plan.kinds(kernel.info), sides, plan.drop_missing)
    if not reading.n_counted:
        return survey(reading, {}, None, kernel)
    scope = Scope(reading.columns, plan.functions, {})
    waiting = {expression.name for expression, _, _ in chunkable_calls(plan)}
    values = {factor.name: scope.value(factor) for factor in plan.factors if factor.name not in waiting}
    y = None if any(part.name in waiting for part in plan.response) else response_in(scope, plan, kernel)
    spreads = {}
    for expression, position, call in chunkable_calls(plan):
        with evaluating(expression):
            x = np.asarray(scope.evaluate(call.args[0], expression), dtype=np.float64)
            x = x[np.isfinite(x) if reading.counted is None else np.isfinite(x) & reading.counted]
            if len(x):
                spreads[expression.name, position] = Spread.of(x, spread_size(name_of(call), *options_of(call)) or 1)
    first = np.array([0 if reading.counted is None else reading.counted.argmax()])
    example = {name: _alone(column) for name, column in reading.take(first).columns.items()}
    return replace(survey(reading, values, y, kernel), spreads=spreads, example=example)


def chunkable_calls(plan: Plan) -> Iterator[tuple[Expression, int, ast.Call]]:
    """Each stateful call with its position in its expression. Refuses those that one pass cannot settle."""
    for expression in plan.expressions:
        calls = stateful_calls(expression, plan.functions)
        for position, call in enumerate(calls):
            name = name_of(call)
            if name in plan.functions:
                reason = f"{name} would learn from each chunk alone"
            elif expression.options is not None or any(node in calls for node in ast.walk(call.args[0])):
                reason = (
                    f"it needs one pass for its inner transform and another for {'C' if expression.options else name}"
                )
            elif spread_size(name, *options_of(call)) is None:
                reason = f"{name} places knots and constraints by all the rows at once; give it knots=[...] alone"
            else:
                yield expression, position, call
                continue
            raise DataError(
                f"`{expression.name}` cannot be settled on data that are read in chunks: {reason}. "
                "Otherwise compute the column beforehand or, for files, pass read_options={'stream': False}."
            )


def settle_chunks(found: Survey, plan: Plan, kernel: Kernel, sides: Sequence[Side]) -> TableCoding:
    require_rows(found.n_rows, found.n_counted, found.n_dropped)
    states: dict[str, list[State]] = {}
    for expression, position, call in chunkable_calls(plan):
        with evaluating(expression):
            if (spread := found.spreads.get((expression.name, position))) is None:
                raise DataError("it has no finite value to learn from")
            states.setdefault(expression.name, []).append(learn_from_spread(name_of(call), spread, *options_of(call)))
    scope = Scope(found.example or {}, plan.functions, states)
    values = {factor.name: scope.value(factor) for factor in plan.factors}
    for name, value in values.items():
        if isinstance(value, Labels) and name not in found.levels:
            raise DataError(f"`{name}` cannot be settled on data that are read in chunks: its levels need a transform.")
    return settle(found, plan, kernel, sides, values, states)


def settle(
    found: Survey,
    plan: Plan,
    kernel: Kernel,
    sides: Sequence[Side],
    values: Mapping[str, Value],
    states: dict[str, list[State]],
) -> TableCoding:
    parts = [expression.name for expression in plan.response]
    response = settle_response(" + ".join(parts), parts, found.classes, kernel.info)
    if found.classes is not None and found.classes.origin == "spelled":
        refuse_gap_as_level(f"The response {response.name!r}", response.classes or ())
    shapes = {e.name: _shape(e, values[e.name], found.levels.get(e.name)) for e in plan.factors}
    return TableCoding(kernel, response, sides, plan, Learned(found.kinds, shapes, states))


def _shape(expression: Expression, value: Value, seen: Seen | None) -> Shape:
    if seen is None:
        return Shape(None, value.fields, value.spans_intercept) if isinstance(value, Basis) else Shape()
    levels, options = seen.settle(), expression.options
    if options is None:
        if expression.column is not None and seen.origin == "found":
            refuse_numbers_as_levels(expression.column, levels)
        return Shape(levels, None, True)
    if options.levels is not None:
        present = {*levels, *seen.levels, *map(value_spelled, seen.levels)}
        levels = [level for level in options.levels if level in present] or options.levels
    elif seen.origin == "spelled":
        refuse_gap_as_level(f"`{expression.name}`", levels)
    return Shape(levels, None, options.spans_intercept)


def _alone(column: Column) -> Column:
    return (
        replace(column, codes=np.zeros(1, np.int8), levels=column.to_array().tolist())
        if isinstance(column, Labels)
        else column
    )


def _merged(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return first | {key: first[key] + value if key in first else value for key, value in second.items()}
