"""A module's RECORD, parsed, and the true values that follow from it, in mpmath at any precision.

Derivatives here are difference quotients at high precision, so they share nothing with the generator's.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import Any

import numpy as np
import sympy as sp

from symglm.families import Family
from symglm.symbolic import vector
from symglm.symbolic.declare import scope
from symglm.symbolic.form import Form, ValueSet
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.parse import parse_expression
from symglm.symbolic.sets import symbols_of
from symglm.symbolic.totals.evaluate import Number, compile_expression, context, real_value

Numbers = Any  # an object array of mpmath numbers
Point = dict[sp.Symbol, Number]


class Formula:
    """Expressions whose values, NaN where they are not real, come as an object array."""

    def __init__(self, *expressions: sp.Basic) -> None:
        self.compiled = [compile_expression(expression, {}) for expression in expressions]
        self.symbols = tuple(sp.Tuple(*expressions).free_symbols)
        # The link is the same for every y, and b(y) for every z.
        self._remembered = lru_cache(maxsize=1024)(self._values)

    def __call__(self, at: Point) -> Numbers:
        return np.array(self._remembered(context().prec, *(at[symbol] for symbol in self.symbols)), object)

    def _values(self, _bits: int, *values: Number) -> list[Number]:
        at = dict(zip(self.symbols, values, strict=True))
        return [real_value(compiled, at) for compiled in self.compiled]


class Law:
    """A family under a link, with a vector response written out for a number of entries."""

    def __init__(self, form: Form, record: Mapping[str, Any], entries: int) -> None:
        density, natural = form.density, form.natural
        names = dict(scope(density))
        self.baseline = density.classes is not None and density.classes.baseline
        self.is_vector = density.classes is not None
        self.z = [sp.Symbol(name, real=True) for name in record["predictors"]]
        names |= {symbol.name: symbol for symbol in self.z}
        source: Any = natural
        link: dict[sp.Symbol, sp.Expr] = {}
        if self.is_vector:
            source = vector.expand(form, entries)
            self.y, self.parameters, expression = source.y, source.params, source.expression
            self._link = Formula(parse_expression(record["eta"][0], names))
            self._of_eta = Formula(*source.params_of_eta.values())
        else:
            self.y, self.parameters, expression = (density.y,), tuple(density.params), density.expression
            link = {p: parse_expression(record["inverse_link"][p.name], names) for p in self.parameters}
            self._link = Formula(*link.values())
        parts = [sp.S.One if expression is None else expression, sp.S.One if natural is None else source.a]
        self.is_numeric = sp.Tuple(*parts).has(sp.Sum, sp.Integral, Inverse)
        # Written in z, 1 - p cancels in the algebra. No precision would do where p = 1 - exp(-exp(z)).
        link = {} if self.is_numeric else link
        self.eta_symbols = () if natural is None else source.eta_symbols
        self.eta_sets = () if natural is None else natural.eta_sets * (entries if self.is_vector else 1)
        self.has_statistic_y = natural is not None and tuple(source.T[: len(self.y)]) == tuple(self.y)
        if natural is not None:
            self._eta, self._a = Formula(*(eta.xreplace(link) for eta in source.eta)), Formula(source.a)
        condition = sp.true if natural is None else natural.eta_condition
        self.eta_condition = None if condition is sp.true else compile_expression(condition, {})
        self._set_loss(expression, source, density.is_kernel, link)
        sets = list(density.params.values()) * (entries if self.is_vector else 1)
        self._ends = [Formula(s.low, s.high) if isinstance(s, ValueSet) else Formula(sp.S.Zero, sp.S.One) for s in sets]
        coupled = any(isinstance(s, ValueSet) and symbols_of(s) & {*self.parameters} for s in sets)
        self.domain_is_box = len(self.parameters) == 1 or (self.eta_condition is None and not coupled)
        self.estimated: dict[sp.Symbol, tuple[sp.Symbol, Formula]] = {}
        for name, (predictor, text) in (record.get("estimated") or {}).items():
            u = sp.Symbol(predictor, real=True)
            self.estimated[names[name]] = u, Formula(parse_expression(text, names | {predictor: u}))

    def _set_loss(self, expression: sp.Expr | None, natural: Any, is_kernel: bool, link: Mapping[Any, Any]) -> None:
        """The density as it was entered, unless it lacks its normaliser or there is none."""
        self._in_eta = expression is None or is_kernel
        if self._in_eta:
            tilt = sp.Add(*(eta * statistic for eta, statistic in zip(natural.eta_symbols, natural.T, strict=True)))
            varying, steady = natural.a - tilt, -(natural.log_b or sp.S.Zero)
        else:
            assert expression is not None
            parts = expression.as_independent(*self.parameters, as_Add=False)
            steady, varying = (-sp.log(sp.Abs(part.xreplace(link), evaluate=False), evaluate=False) for part in parts)
        self._varying, self._steady = Formula(varying), Formula(steady)

    def placed(self, z: Sequence[Number], at: Point) -> Point:
        """`at` with the parameters that the predictors give. Predictors past the model's stand for constants."""
        at = dict(at)
        if self.is_vector:
            eta = [context().zero] * self.baseline + [self._link(at | {self.z[0]: entry})[0] for entry in z]
            at |= zip(self.eta_symbols, eta, strict=True)
            return at | dict(zip(self.parameters, self._of_eta(at), strict=True))
        for (constant, (u, formula)), value in zip(self.estimated.items(), z[len(self.z) :], strict=False):
            at[constant] = formula(at | {u: value})[0]
        at |= zip(self.z, z, strict=False)
        return at | dict(zip(self.parameters, self._link(at), strict=True))

    def eta(self, z: Sequence[Number], at: Point) -> Numbers:
        placed = self.placed(z, at)
        return np.array([placed[eta] for eta in self.eta_symbols], object) if self.is_vector else self._eta(placed)

    def a(self, eta: Sequence[Number], at: Point) -> Number:
        return self._a(at | dict(zip(self.eta_symbols, eta, strict=True)))[0]

    def loss(self, z: Sequence[Number], at: Point) -> Number:
        """The negative log density; without b(y), a(eta) − eta T(y)."""
        placed = self.placed(z, at)
        if self._in_eta:
            placed |= zip(self.eta_symbols, self.eta(z, at), strict=True)
        # Unless it varies with the predictors, b(y) needs few digits, and gamma functions are slow at many.
        with context().workprec(context().prec if self.estimated and len(z) > len(self.z) else 128):
            steady = self._steady(placed)[0]
        return self._varying(placed)[0] + steady

    def gives_distribution(self, z: Sequence[Number], at: Point) -> bool:
        placed = self.placed(z, at)
        ends = (formula(placed) for formula in self._ends)
        inside = all(
            low < placed[parameter] < high for parameter, (low, high) in zip(self.parameters, ends, strict=True)
        )
        if not inside or self.eta_condition is None:
            return inside
        return bool(self.eta_condition(placed | dict(zip(self.eta_symbols, self.eta(z, at), strict=True))))


def marks_of(form: Form) -> dict[sp.Symbol, tuple[float, ...]]:
    """For y and each constant, the numbers that the family compares it with. Random values would seldom hit them."""
    parts = [form.density.expression, *(() if form.natural is None else (form.natural.a, *form.natural.eta))]
    marks: dict[sp.Symbol, set[float]] = {}
    for test in sp.Tuple(*(part for part in parts if part is not None)).atoms(sp.Rel, sp.KroneckerDelta):
        for symbol, number in permutations(test.args[:2]):
            if symbol.is_Symbol and number.is_Rational:
                marks.setdefault(symbol, set()).add(float(number))
    return {symbol: tuple(sorted(numbers)) for symbol, numbers in marks.items()}


def form_of(record: Mapping[str, Any]) -> Form:
    """The family of a module's RECORD. Its text is only parsed."""
    return _form(json.dumps(record["family"]))


def law_of(record: Mapping[str, Any], entries: int) -> Law:
    return _law(json.dumps(record), entries, context())


@lru_cache(maxsize=64)
def _form(text: str) -> Form:
    return Family.from_record(json.loads(text)).form


@lru_cache(maxsize=64)
def _law(text: str, entries: int, _thread_context: Any) -> Law:
    record = json.loads(text)
    return Law(form_of(record), record, entries)


def slopes(function: Callable[[Numbers], Any], x: Numbers, steps: Numbers) -> Numbers:
    """The first derivatives, with the variable last."""
    moves = np.diag(steps)
    return np.array(
        [(function(x + move) - function(x - move)) / (2 * h) for move, h in zip(moves, steps, strict=True)]
    ).T


def derivatives(function: Callable[[Numbers], Number], x: Numbers, steps: Numbers) -> tuple[Number, Numbers, Numbers]:
    """The value, gradient and Hessian."""
    moves = np.diag(steps)
    value = function(x)
    up, down = (np.array([function(x + sign * move) for move in moves], object) for sign in (1, -1))
    bends = up + down - np.array([2 * value], object)
    hessian = np.diag(bends / steps**2)
    for i, j in combinations(range(len(x)), 2):
        both = function(x + moves[i] + moves[j]) + function(x - moves[i] - moves[j]) - 2 * value
        hessian[i, j] = hessian[j, i] = (both - bends[i] - bends[j]) / (2 * steps[i] * steps[j])
    return value, (up - down) / (2 * steps), hessian
