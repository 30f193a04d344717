"""A formula's factors as NumPy source. The text of the formula itself is never copied, only rebuilt from its tree."""

import ast
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from symglm.codegen.source import literal, quoted
from symglm.errors import SymglmError
from symglm.export import runtime
from symglm.kernels.contract import Array
from symglm.tables import transforms
from symglm.tables.expressions import name_of, options_of
from symglm.tables.syntax import ARITHMETIC, FUNCTIONS, Expression
from symglm.tables.table_coding import TableCoding

_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


@dataclass
class Printer:
    """Collects in `tables`, by name, the long constants that the printed expressions refer to."""

    coding: TableCoding
    tables: dict[str, Any] = field(default_factory=dict)

    def table(self, stem: str, content: Any) -> str:
        name = f"{stem}_{sum(known.startswith(stem) for known in self.tables) + 1}"
        self.tables[name] = content
        return name

    def factor(self, expression: Expression) -> str:
        """Its level's position in each row, or its columns."""
        shape, name = self.coding.learned.shapes[expression.name], quoted(expression.name)
        if shape.levels is None:
            return f"_basis({self.value(expression)}, {name}{', with_one=True' * shape.spans_intercept})"
        labels = self.value(expression) if expression.column is None else f"_labels(data, {quoted(expression.column)})"
        return f"_codes({labels}, {name}, {self.table('LEVELS', list(shape.levels))})"

    def value(self, expression: Expression) -> str:
        return self._node(expression.node, expression)

    def _node(self, node: ast.expr, expression: Expression) -> str:
        def number(child: ast.expr) -> str:
            text = self._node(child, expression)
            is_real = isinstance(child, ast.BinOp) and type(child.op) in _SIGNS
            return text if is_real or isinstance(child, ast.Name | ast.Constant) else f"_real({text})"

        match node:
            case ast.Name(name):
                is_text = self.coding.learned.kinds[name] == "labels" and (name, "numbers") not in expression.uses
                return f"{'_labels' if is_text else '_numbers'}(data, {quoted(name)})"
            case ast.Constant(value):
                return literal(value)
            case ast.BinOp(left, op, right) if type(op) in _SIGNS:
                # Python's own numbers would raise, or grow without end, where NumPy's give inf.
                first = f"_real({number(left)})" if isinstance(left, ast.Constant) else number(left)
                return f"({first} {_SIGNS[type(op)]} {number(right)})"
            case ast.BinOp(left, op, right):
                return f"np.{ARITHMETIC[type(op)].__name__}(_truth({number(left)}), _truth({number(right)}))"
            case ast.UnaryOp(ast.Invert(), operand):
                return f"np.logical_not(_truth({number(operand)}))"
            case ast.UnaryOp(op, operand):
                return f"np.{ARITHMETIC[type(op)].__name__}({number(operand)})"
            case ast.BoolOp(op, [first, *rest]):
                other = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                return f"np.{ARITHMETIC[type(op)].__name__}({number(first)}, {number(other)})"
            case ast.Compare(left, ops, others):
                pairs = pairwise(self._compared([left, *others], expression))
                return f"({' & '.join(_comparison(op, *pair) for op, pair in zip(ops, pairs, strict=True))})"
        assert isinstance(node, ast.Call)
        return self._call(node, expression, number(node.args[0]))

    def _compared(self, operands: list[ast.expr], expression: Expression) -> list[str]:
        """A column is read as what it is compared with, since NumPy would only find that "7" is not 7."""
        written = [np.asarray(operand.value).dtype.kind for operand in operands if isinstance(operand, ast.Constant)]
        reader = "_text" if "U" in written else "_numbers"
        return [
            f"{reader}(data, {quoted(operand.id)})"
            if written and isinstance(operand, ast.Name)
            else self._node(operand, expression)
            for operand in operands
        ]

    def _call(self, call: ast.Call, expression: Expression, x: str) -> str:
        name, (values, keywords) = name_of(call), options_of(call)
        if name in self.coding.plan.functions:
            raise SymglmError(
                f"The term `{expression.name}` cannot be exported, because {name} is a function of your own. "
                "Compute that column beforehand, and fit the model to it."
            )
        if name == "exp10":
            return f"np.power(10.0, {x})"
        if name in FUNCTIONS:
            others = [self._node(argument, expression) for argument in call.args[1:]]
            options = [f"{keyword}={literal(value)}" for keyword, value in keywords.items()]
            return f"np.{name.removeprefix('np.')}({', '.join([x, *others, *options])})"
        state = self.coding.learned.states[expression.name][expression.stateful.index(call)]
        if "knots" in state:
            return f"_spline({x}, **{self.table('SPLINE', _spline(name, values, keywords, state, expression))})"
        if name != "poly":
            return f"(({x} - {literal(state['center'] or 0.0)}) / {literal(state['scale'] or 1.0)})"
        if state:
            return (
                f"_orthogonal({x}, **{self.table('POLYNOMIAL', {'centres': state['alpha'], 'norms': state['norms2']})})"
            )
        degree = values[0] if values else keywords.get("degree", 1)
        return f"({x}[:, None] ** np.arange(1, {degree + 1}))"


def _comparison(op: ast.cmpop, left: str, right: str) -> str:
    if isinstance(op, ast.In | ast.NotIn):
        return f"np.isin({left}, {right}{', invert=True' * isinstance(op, ast.NotIn)})"
    return f"({left} {_SIGNS[type(op)]} {right})"


def _spline(name: str, values: list[Any], keywords: dict[str, Any], state: Any, expression: Expression) -> Any:
    """Any kind of spline as polynomials between its knots, found by evaluating it, and checked at other points."""

    def true(x: Array) -> Array:
        try:
            columns = transforms.apply(transforms.STATEFUL[name], x, values, keywords, state)
        except ValueError:  # it refuses to extrapolate
            return np.full((len(x), 1), np.nan)
        return np.column_stack(list(columns.values()))

    knots = np.unique(state["knots"])
    width = knots[-1] - knots[0]
    edges = np.r_[knots[0] - width, knots, knots[-1] + width]
    degree = int((np.array(state["knots"]) == knots[0]).sum()) - 1 if name == "bs" else 3
    nodes = chebyshev.chebpts1(degree + 1)
    pieces: list[Any] = []
    for start, end in pairwise(edges):
        x = start + (end - start) * (nodes + 1) / 2
        series = np.linalg.solve(chebyshev.chebvander(2 * (x - start) / (end - start) - 1, degree), true(x))
        series[np.abs(series) < 1e-13 * np.abs(series).max()] = 0  # rounding, which extrapolation would magnify
        pieces.append(series.tolist() if np.isfinite(series).all() else None)
    inside, one_period_on = true(knots[0] + width * np.array([0.3, 1.3])) if name == "cc" else (0, 1)
    repeats = np.allclose(inside, one_period_on, atol=1e-12)
    table = {"edges": edges.tolist(), "pieces": pieces, "cyclic": bool(repeats)}
    for x in (knots, knots[:-1] + np.diff(knots) / 7, *(knots[0] + width * np.array([[-2.3], [3.1]]))):
        if not np.allclose(runtime._spline(x, **table), true(x), rtol=1e-8, atol=1e-10, equal_nan=True):
            raise SymglmError(f"The spline in `{expression.name}` cannot be exported accurately. Lower its degree.")
    return table
