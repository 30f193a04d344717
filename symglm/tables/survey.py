"""The first look at the rows, which settles the levels, the classes and the transforms' states over all of them."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.kernels.kernel import Kernel
from symglm.tables import ambiguity
from symglm.tables.ambiguity import BLANKS, Ending, quoted
from symglm.tables.coding import require_rows
from symglm.tables.columns import Column, Kind, Labels, kind_of
from symglm.tables.expressions import Basis, Scope, Value, evaluating, name_of, options_of, stateful_calls
from symglm.tables.frames import Frame
from symglm.tables.levels import Seen, both_seen, seen_in, value_spelled
from symglm.tables.plan import Plan, Reading, read
from symglm.tables.response import classes_seen, settle_response
from symglm.tables.sides import Side
from symglm.tables.syntax import Expression, FactorOptions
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
    endings: dict[str, Ending] = field(default_factory=dict)
    spreads: dict[tuple[str, int], Spread] = field(default_factory=dict)
    example: Mapping[str, Column] | None = None  # one row, on which the settled transforms show their columns

    def __add__(self, other: "Survey") -> "Survey":
        for name in self.kinds.keys() & other.kinds.keys():
            if self.kinds[name] != other.kinds[name]:
                raise DataError(
                    f"Column {name!r} holds {self.kinds[name]} in one part of the data and {other.kinds[name]} in "
                    f"another. Correct it or, if it is a factor, write C({quoted(name)})."
                )
        return Survey(
            self.n_rows + other.n_rows,
            self.n_counted + other.n_counted,
            self.n_dropped + other.n_dropped,
            self.kinds | other.kinds,
            _merged(self.levels, other.levels),
            both_seen(self.classes, other.classes),
            _merged(self.endings, other.endings),
            _merged(self.spreads, other.spreads),
            self.example or other.example,
        )


def glanced(table: Any, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """`kinds`, with those fixed by the table's first rows that a chunk by itself could get wrong.

    In a text file, a factor's chunk may hold only NA, or only codes without a zero in front. In other tables, a
    short chunk of numbers stored as text looks like a factor.
    """
    settled, undecided = dict(kinds), [name for name, kind in kinds.items() if kind == "any"]
    for frame in table.heads(undecided[:]) if undecided else ():
        for name, column in [(name, frame.column(name)) for name in undecided if name in frame]:
            is_factor = isinstance(column, Labels)
            if frame.is_text and (set(column.levels) <= {*BLANKS} if is_factor else np.isnan(column).all()):
                continue
            undecided.remove(name)
            if is_factor == frame.is_text:
                settled[name] = kind_of(column)
        if not undecided:
            break
    return settled


def survey(frame: Frame, reading: Reading, values: Mapping[str, Value], y: Column | None, kernel: Kernel) -> Survey:
    counts, counted = (len(reading.rows), reading.n_counted, reading.n_dropped), reading.counted
    if not reading.n_counted:
        return Survey(*counts)
    kinds = {name: kind_of(column) for name, column in reading.columns.items()}
    levels = {name: seen_in(value, counted) for name, value in values.items() if isinstance(value, Labels)}
    classes = None if y is None else classes_seen(y, kernel.info, counted)
    return Survey(*counts, kinds, levels, classes, _endings(frame, reading) if frame.is_text else {})


def _endings(frame: Frame, reading: Reading) -> dict[str, Ending]:
    """A total covers the rows that are dropped too, and does no harm if it is itself left out."""
    is_fitted = reading.rows[-1] == frame.rows[-1] and (reading.counted is None or reading.counted[-1])
    is_whole = len(reading.rows) == len(frame.rows)
    return {
        name: Ending.of(column if is_whole else frame.column(name, "numbers"), frame.rows[-1] if is_fitted else None)
        for name, column in reading.columns.items()
        if kind_of(column) == "numbers"
    }


def survey_chunk(frame: Frame, kinds: Mapping[str, Kind], plan: Plan, kernel: Kernel, sides: Sequence[Side]) -> Survey:
    """The survey of one chunk among many, whose transforms must wait for the others."""
    reading = read(frame, kinds, sides, plan.drop_missing)
    if not reading.n_counted:
        return survey(frame, reading, {}, None, kernel)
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
    return replace(survey(frame, reading, values, y, kernel), spreads=spreads, example=example)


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
    _refuse_doubts(found, plan)
    parts = [expression.name for expression in plan.response]
    response = settle_response(" + ".join(parts), parts, found.classes, kernel.info)
    if found.classes is not None and found.classes.origin == "spelled":
        ambiguity.refuse_gap_as_level(f"The response {response.name!r}", response.classes or ())
    shapes = {e.name: _shape(e, values[e.name], found.levels.get(e.name)) for e in plan.factors}
    return TableCoding(kernel, response, sides, plan, Learned(found.kinds, shapes, states))


def _refuse_doubts(found: Survey, plan: Plan) -> None:
    """What shows only over all the rows: a row of totals, or a column that is a factor by accident."""
    ambiguity.refuse_row_of_totals(found.endings)
    for expression in (*plan.response, *plan.factors):
        is_response, name = expression in plan.response, expression.column
        seen = found.classes if is_response else found.levels.get(expression.name)
        if seen is None or name is None or expression.options is not None or name in plan.as_labels:
            continue
        if seen.origin in ("found", "spelled") and not is_response:
            ambiguity.refuse_numbers_as_levels(name, seen.settle())
        if seen.origin == "spelled":
            ambiguity.refuse_two_spellings(name, seen.settle())


def _shape(expression: Expression, value: Value, seen: Seen | None) -> Shape:
    if seen is None:
        return Shape(None, value.fields, value.spans_intercept) if isinstance(value, Basis) else Shape()
    levels, options = seen.settle(), expression.options or FactorOptions()
    if options.levels is not None:
        present = {*levels, *seen.levels, *map(value_spelled, seen.levels)}
        levels = [level for level in options.levels if level in present] or options.levels
    elif seen.origin == "spelled":
        ambiguity.refuse_gap_as_level(f"`{expression.name}`", levels)
    return Shape(levels, None, options.spans_intercept)


def _alone(column: Column) -> Column:
    return (
        replace(column, codes=np.zeros(1, np.int8), levels=column.to_array().tolist())
        if isinstance(column, Labels)
        else column
    )


def _merged(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return first | {key: first[key] + value if key in first else value for key, value in second.items()}
