"""The values of a formula's factors on some rows, from an interpreter of the syntax that the allow-list passes."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.tables import transforms
from symglm.tables.columns import Column, Labels, as_column, as_labels, as_numbers
from symglm.tables.frames import as_frame, is_table
from symglm.tables.syntax import ARITHMETIC, FUNCTIONS, Expression
from symglm.tables.transforms import STATEFUL, State

Functions = Mapping[str, Callable[..., Any]]
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: np.isin,
    ast.NotIn: lambda values, members: ~np.isin(values, members),
}


@dataclass(frozen=True)
class Basis:
    """A factor of several numeric columns, such as a spline."""

    values: Array  # (c, n)
    fields: list[str]
    spans_intercept: bool = False


Value = Column | Basis


def stateful_calls(expression: Expression, functions: Functions) -> list[ast.Call]:
    """A caller's own function has a state only if formulaic's `stateful_transform` made it."""
    return [call for call in expression.stateful if _is_stateful(function_of(call, functions))]


def function_of(call: ast.Call, functions: Functions) -> Callable[..., Any]:
    name = name_of(call)
    return functions[name] if name in functions else STATEFUL.get(name) or FUNCTIONS[name]


def name_of(call: ast.Call) -> str:
    assert isinstance(call.func, ast.Name)
    return call.func.id


def options_of(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    """The arguments after the first that are written out, and those given by keyword."""
    keywords = {str(k.arg): k.value.value for k in call.keywords if isinstance(k.value, ast.Constant)}
    return [argument.value for argument in call.args[1:] if isinstance(argument, ast.Constant)], keywords


@contextmanager
def evaluating(expression: Expression) -> Iterator[None]:
    """Overflow and the like are found in the result, where they have a row."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise DataError(f"Cannot evaluate `{expression.name}`: {str(error).rstrip('.')}.") from error


@dataclass(frozen=True)
class Scope:
    """Some rows' columns. If `learning`, transforms put what they learn from the counted rows into `states`."""

    columns: Mapping[str, Column]
    functions: Functions
    states: dict[str, list[State]]  # by expression, one for each of its stateful calls
    counted: Mask | None = None
    learning: bool = False

    def value(self, expression: Expression) -> Value:
        if expression.column is not None:
            column = self.columns[expression.column]
            return column if expression.options is None else as_labels(column, expression.name)
        with evaluating(expression):
            value = _as_value(self.evaluate(expression.node, expression))
            size = value.values.shape[1] if isinstance(value, Basis) else len(value)
            if size != len(self.columns[expression.uses[0][0]]):
                raise DataError("it must give one value for each row")
            if expression.options is None:
                return value
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                return _whole_levels(as_labels(value, "its value"))
            return as_labels(value, "its value")

    def evaluate(self, node: ast.expr, expression: Expression) -> Any:
        def number(child: ast.expr) -> Any:
            value = self.evaluate(child, expression)
            if isinstance(value, Labels | str | list | tuple | dict):
                raise DataError("arithmetic needs a single column of numbers")
            # Integers would wrap around, and Python's would grow without end.
            return np.asarray(value, dtype=np.float64)

        def truth(child: ast.expr) -> Any:
            values = number(child)
            # On integers, Python's & | ~ would work bit by bit.
            if not np.isin(values, (0, 1)).all():
                raise DataError("& | ~ take truth values, as in (x > 0) & (z < 1)")
            return values

        match node:
            case ast.Name(name):
                column = self.columns[name]
                return column if isinstance(column, Labels) else _read_only(column)
            case ast.Constant(value):
                return value
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
                return ARITHMETIC[type(op)](truth(left), truth(right))
            case ast.UnaryOp(ast.Invert(), operand):
                return np.logical_not(truth(operand))
            case ast.BinOp(left, op, right):
                return ARITHMETIC[type(op)](number(left), number(right))
            case ast.UnaryOp(op, operand):
                return ARITHMETIC[type(op)](number(operand))
            case ast.BoolOp(op, values):
                return reduce(ARITHMETIC[type(op)], map(number, values))
            case ast.Compare(left, ops, others):
                operands = pairwise(self.evaluate(operand, expression) for operand in (left, *others))
                return reduce(np.logical_and, (_compare(op, *pair) for op, pair in zip(ops, operands, strict=True)))
        assert isinstance(node, ast.Call)
        return self._call(node, expression)

    def _call(self, call: ast.Call, expression: Expression) -> Any:
        function, keywords = function_of(call, self.functions), options_of(call)[1]
        arguments = [_plain(self.evaluate(argument, expression)) for argument in call.args]
        if name_of(call) not in self.functions:
            arguments[0] = np.asarray(arguments[0], dtype=np.float64)
        if not _is_stateful(function):
            return function(*arguments, **keywords)
        x, *values = arguments
        if np.ndim(x) != 1:
            raise DataError(f"{name_of(call)} takes a single column")
        position = stateful_calls(expression, self.functions).index(call)
        states = self.states.setdefault(expression.name, []) if self.learning else self.states[expression.name]
        if self.learning and len(states) == position:
            usable = np.isfinite(x) if x.dtype.kind == "f" else np.ones(len(x), dtype=bool)
            states.append(
                transforms.learn(
                    function, x[usable if self.counted is None else usable & self.counted], values, keywords
                )
            )
        return transforms.apply(function, x, values, keywords, states[position])


def _is_stateful(function: Callable[..., Any]) -> bool:
    return getattr(function, "__is_stateful_transform__", False)


def _read_only(column: Any) -> Array:
    view = np.asarray(column, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def _plain(value: Any) -> Any:
    return value.to_array() if isinstance(value, Labels) else value


def _is_text(value: Any) -> bool:
    if isinstance(value, Labels | list | tuple):
        return any(isinstance(item, str) for item in (value.levels if isinstance(value, Labels) else value))
    return isinstance(value, str) or np.asarray(value).dtype.kind in "OU"


def _compare(op: ast.cmpop, left: Any, right: Any) -> Mask:
    is_empty = any(isinstance(side, Labels) and not len(side) for side in (left, right))
    if _is_text(left) != _is_text(right) and not is_empty:
        raise DataError("it compares text with a number")
    if isinstance(right, list | tuple) != isinstance(op, ast.In | ast.NotIn):
        raise DataError("a list goes after `in`, and only there")
    compare = _COMPARISONS[type(op)]
    if not isinstance(left, Labels) or isinstance(right, Labels | np.ndarray):
        return compare(_plain(left), _plain(right))
    if left.origin == "declared" and isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) and isinstance(right, str):
        raise DataError("categories have no order here; list the levels, as in `x in ['a', 'b']`")
    return compare(np.array(left.levels, dtype=object), right)[left.codes]


def _whole_levels(labels: Labels) -> Labels:
    """Arithmetic is done in floats, but C(age // 10) should have the levels 2 and 3."""
    whole = all(float(level).is_integer() for level in labels.levels)
    return Labels(labels.codes, [int(level) for level in labels.levels]) if whole else labels


def _as_value(result: Any) -> Value:
    metadata = getattr(result, "__formulaic_metadata__", None)
    result = getattr(result, "__wrapped__", result)
    if is_table(result):
        frame = as_frame(result)
        values = np.array([as_numbers(frame.column(name), name) for name in frame.names])
        return Basis(values, frame.names, metadata is not None and metadata.spans_intercept)
    if isinstance(result, np.ndarray) and result.ndim == 2:
        fields = (metadata and metadata.column_names) or range(result.shape[1])
        return Basis(np.ascontiguousarray(result.T, dtype=np.float64), [str(field) for field in fields])
    return as_column(result, "its value")
