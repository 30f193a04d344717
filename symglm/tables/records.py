"""A Coding from its JSON record, which may come from anyone and so is checked like typed input."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symglm.errors import ParseError, SymglmError
from symglm.kernels.kernel import Kernel
from symglm.tables.arrays import ArrayCoding
from symglm.tables.coding import Coding
from symglm.tables.columns import Level, listed
from symglm.tables.response import Response
from symglm.tables.sides import Side, constant_named

_WIDEST = 100_000_000


def coding_from_json(record: Any, kernel: Kernel, functions: Mapping[str, Any] | None = None) -> Coding:
    """The inverse of `Coding.to_json`. `kernel` has its constants bound, and `functions` are those given to the fit."""
    try:
        classes = None if record["classes"] is None else tuple(_levels(record["classes"]))
        _expect((classes is None) == (kernel.info["response"] in ("discrete", "continuous")), "the classes")
        response = Response(_typed(record["response"], str), classes)
        sides = [_side(side, kernel) for side in record["sides"]]
        if record["kind"] == "table":
            return _table_coding(record, kernel, response, sides, functions)
        _expect(record["kind"] == "arrays", "its kind")
        columns = record["columns"]
        _expect(0 <= columns <= _WIDEST if type(columns) is int else _texts(columns) == columns, "the columns")
        return ArrayCoding(kernel, response, sides, columns, _typed(record["intercept"], bool))
    except SymglmError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ParseError(f"The record of the columns' coding is damaged ({type(error).__name__}: {error}).") from None


def _table_coding(record: Any, kernel: Kernel, response: Response, sides: list[Side], functions: Any) -> Coding:
    # Imported here, since a model of arrays has no need of formulaic.
    from symglm.tables.expressions import stateful_calls
    from symglm.tables.formula import parse_formula
    from symglm.tables.options import read_options_from
    from symglm.tables.plan import Plan, checked_functions
    from symglm.tables.table_coding import Learned, TableCoding
    from symglm.tables.terms import Shape

    given, needed = checked_functions(functions), _texts(record["functions"])
    if lacking := [name for name in needed if name not in given]:
        raise ParseError(f"The model's formula calls {listed(lacking)}. Pass functions={{name: function}} to load it.")
    formulas = [parse_formula(f["text"], needed, f["dot"] and _texts(f["dot"])) for f in record["formulas"]]
    _expect(len(formulas) == max(len(kernel.info["predictors"]), 1), "the number of formulas")
    spelling = read_options_from(record["read_options"]).spelling
    plan = Plan(tuple(formulas), {name: given[name] for name in needed}, record["missing"] == "drop", spelling)
    kinds = {name: record["kinds"][name] for name in plan.kinds(kernel.info)}
    _expect(set(kinds.values()) <= {"numbers", "times", "labels"}, "the kinds of the columns")
    shapes = {}
    for factor in plan.factors:
        shape = record["shapes"][factor.name]
        levels = None if shape["levels"] is None else _levels(shape["levels"])
        fields = None if shape["fields"] is None else _texts(shape["fields"])
        shapes[factor.name] = Shape(levels, fields, _typed(shape["spans_intercept"], bool))
    states = {}
    for expression in plan.expressions:
        if calls := stateful_calls(expression, plan.functions):
            states[expression.name] = [_typed(state, dict) for state in record["states"][expression.name]]
            _expect(len(states[expression.name]) == len(calls), f"the state of `{expression.name}`")
            sizes = [np.size(state.get("knots", ())) for state in states[expression.name]]
            _expect(max(sizes) <= 1000, f"the knots of `{expression.name}`")
    return TableCoding(kernel, response, sides, plan, Learned(kinds, shapes, states))


def _side(record: Any, kernel: Kernel) -> Side:
    role, key, column, number = (record[name] for name in ("role", "key", "column", "number"))
    _expect(role in ("weights", "offset", "fixed") and isinstance(column, str | None), "a weight, offset or constant")
    _expect(role != "offset" or _typed(key, int) >= 0, "an offset's predictor")
    key = constant_named(kernel, key)["name"] if role == "fixed" else None if role == "weights" else key
    return Side(role, key, column, None if number is None else float(number))


def _levels(levels: Any) -> list[Level]:
    _expect(all(isinstance(level, Level) for level in _typed(levels, list)), "a level")
    _expect(0 < len(levels) == len(set(levels)), "the levels")
    return levels


def _texts(texts: Any) -> list[str]:
    return [_typed(text, str) for text in _typed(texts, list)]


def _typed(value: Any, kind: type) -> Any:
    _expect(type(value) is kind, f"{type(value).__name__} in place of {kind.__name__}")
    return value


def _expect(holds: bool, what: str) -> None:
    if not holds:
        raise ParseError(f"The record of the columns' coding is damaged: {what}.")
