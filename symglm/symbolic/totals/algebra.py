"""A normal form for products of powers, and the zero test that rests on it.

An expression is split as rest * exp(L), where L is a sum over the logarithms of its irreducible positive factors.
Every step is an identity on the domain: a power or a logarithm is taken apart only where the signs are proved.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp
from sympy.core.relational import Relational

from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.signs import Domain
from symglm.symbolic.totals.special import by_definition, reduce_call, relate_further, relate_gammas

Split = tuple[sp.Expr, sp.Expr]  # rest and L

ZERO, ONE = sp.S.Zero, sp.S.One


@dataclass(frozen=True)
class Shape:
    """A term as constant * rest * exp(sum of coefficient * part), where only `rest` and the parts hold the variable."""

    constant: sp.Expr
    rest: sp.Expr
    parts: Mapping[sp.Expr, sp.Expr]  # the coefficient of each

    @property
    def exponent(self) -> sp.Expr:
        """The sum in the exponential."""
        return sp.Add(*(coefficient * part for part, coefficient in self.parts.items()))


class Algebra(Domain):
    """Simplification that knows the domain."""

    def __init__(self, sets: Mapping[sp.Symbol, ValueSet]) -> None:
        super().__init__(sets)
        self._splits: dict[sp.Expr, Split] = {}

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        """The expression as a product of powers of irreducible factors."""
        tidied = self._product(by_definition(expr))
        related = relate_gammas(tidied)
        return tidied if related == tidied else self._product(related)

    def is_zero(self, expr: sp.Expr) -> bool:
        """True if the expression is proved to be 0 wherever it is defined."""
        tidied = self.tidy(expr)
        if tidied == 0:
            return True
        related = relate_further(tidied)
        return related != tidied and self.tidy(related) == 0

    def shape(self, term: sp.Expr, x: sp.Symbol) -> Shape:
        """The term, sorted by how it depends on x."""
        rest, exponent = self._split(self.tidy(term))
        coefficients = defaultdict(list)
        for summand in _distribute(exponent):
            coefficient, part = summand.as_independent(x, as_Add=False)
            coefficients[part].append(coefficient)
        constant, rest = rest.as_independent(x, as_Add=False)
        constant *= exponential(sp.Add(*coefficients.pop(ONE, [])))
        parts = {part: _collected(coefficients[part]) for part in sp.ordered(coefficients)}
        return Shape(constant, rest, {part: coefficient for part, coefficient in parts.items() if coefficient != 0})

    def _product(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Atom:
            return expr
        rest, exponent = self._split(expr)
        return rest * exponential(exponent)

    def _split(self, expr: sp.Expr) -> Split:
        if expr not in self._splits:
            self._splits[expr] = self._split_anew(expr)
        return self._splits[expr]

    def _split_anew(self, expr: sp.Expr) -> Split:
        if expr.is_Rational:
            primes = sp.factorrat(abs(expr), limit=1000) if expr else {}
            return sp.sign(expr), sp.Add(*(power * sp.log(prime) for prime, power in primes.items()))
        if expr.is_Mul:
            return _times([self._split(factor) for factor in expr.args])
        if expr.is_Add:
            return self._split_sum(expr)
        if isinstance(expr, sp.exp):
            return ONE, self._spread(expr.exp)
        if expr.is_Pow:
            return self._split_power(expr)
        if isinstance(expr, sp.log):
            rest, exponent = self._split(expr.args[0])
            value = sp.Add(*_distribute(exponent)) + sp.log(rest)
            return self._leaf(value) if isinstance(value, sp.log) else self._split(value)
        if isinstance(expr, sp.Abs) and (inner := self._split(expr.args[0]))[1] != 0:
            return _times([self._split(abs(inner[0])), (ONE, inner[1])])
        if isinstance(expr, sp.Piecewise):
            chosen = sp.Piecewise(*((value, self._decide(condition)) for value, condition in expr.args))
            return (chosen, ZERO) if isinstance(chosen, sp.Piecewise) else self._split(chosen)
        if isinstance(expr, sp.Function | sp.Min | sp.Max) and not isinstance(expr, sp.hyper):
            call = expr.func(*(self._argument(argument, expr) for argument in expr.args))
            reduced = by_definition(reduce_call(call, self))
            return self._leaf(call) if reduced == call and isinstance(call, type(expr)) else self._split(reduced)
        if isinstance(expr, sp.Subs):
            return self._leaf(sp.Subs(expr.expr, expr.variables, [self._product(place) for place in expr.point]).doit())
        return self._leaf(expr)

    def _argument(self, argument: sp.Expr, call: sp.Expr) -> sp.Expr:
        tidied = self._product(argument)
        return sp.Add(*_distribute(tidied)) if isinstance(call, sp.gamma | sp.polygamma) else tidied

    def _split_power(self, power: sp.Pow) -> Split:
        rest, exponent = self._split(power.base)
        if rest == 0:
            return (ZERO if self.positive(power.exp) else sp.Pow(0, power.exp)), ZERO
        if power.exp.is_integer or rest == -1:
            return rest**power.exp, self._spread(power.exp) * exponent
        return ONE, self._spread(power.exp) * (exponent + sp.log(rest))

    def _split_sum(self, expr: sp.Add) -> Split:
        total = sp.Add(*(self._product(term) for term in expr.args))
        if not total.is_Add:
            return self._split(total)
        if total.has(sp.Piecewise, sp.Sum, sp.Integral, sp.oo, -sp.oo):
            return self._leaf(total)
        numerator, denominator = sp.together(total).as_numer_denom()
        numerator = _without_squared_sines(sp.expand(numerator, power_base=False, log=False))
        pieces = [self._split(1 / denominator)]
        for factor in sp.Mul.make_args(sp.factor(numerator)):
            base, power = factor.as_base_exp()
            if base.is_Add and power.is_Integer:
                rest, exponent = self._leaf(base)
                pieces.append((rest**power, exponent * power))
            else:
                pieces.append(self._split(factor))
        return _times(pieces)

    def _leaf(self, factor: sp.Expr) -> Split:
        sign = self.sign(factor) if not factor.is_infinite else None
        return (sp.Integer(sign), sp.log(sign * factor)) if sign else (factor, ZERO)

    def _spread(self, exponent: sp.Expr) -> sp.Expr:
        """An exponent as a sum of tidy terms."""
        return sp.Add(*(part for term in sp.Add.make_args(exponent) for part in _distribute(self._product(term))))

    def _decide(self, condition: sp.Basic) -> sp.Basic:
        def decided(relation: Relational) -> sp.Basic:
            gap = relation.lhs - relation.rhs
            if self.sign(gap) is not None:
                return relation.func(self.sign(gap), 0)
            for side in (1, -1):
                if relation.func(side, 0) == relation.func(0, 0) and self.nonnegative(side * gap):
                    return relation.func(0, 0)
            return relation

        return condition.replace(lambda part: isinstance(part, Relational), decided)


def exponential(exponent: sp.Expr) -> sp.Expr:
    """exp(exponent), with each term that has a logarithm as a factor turned into a power."""
    powers = defaultdict(list)
    for term in _distribute(exponent):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if logs:
            chosen = max(logs, key=sp.default_sort_key) if len(logs) > 1 else logs[0]
            powers[chosen.args[0]].append(term / chosen)
        else:
            powers[sp.E].append(term)
    return sp.Mul(*(base**power for base, terms in powers.items() for power in _distribute(_collected(terms))))


def _collected(terms: list[sp.Expr]) -> sp.Expr:
    """A sum, put over one denominator if its terms could cancel that way."""
    total = sp.Add(*terms)
    if total.is_Add and any(power.base.is_Add and power.exp.is_negative for power in total.atoms(sp.Pow)):
        return sp.factor(total)
    return total


def _distribute(expr: sp.Expr) -> list[sp.Expr]:
    """The terms of an expression multiplied out. Unlike `expand`, it leaves denominators and arguments alone."""
    if expr.is_Add:
        return [term for part in expr.args for term in _distribute(part)]
    if expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer and expr.exp > 1:
        factors = [expr.base] * int(expr.exp)
    elif expr.is_Mul:
        factors = expr.args
    else:
        return [expr] if expr != 0 else []
    options = [_distribute(factor) for factor in factors]
    if all(len(option) == 1 for option in options):
        return [expr]
    terms = [ONE]
    for option in options:
        terms = list(sp.Add.make_args(sp.Add(*(term * choice for term in terms for choice in option))))
    return terms


def _times(pieces: list[Split]) -> Split:
    return sp.Mul(*(rest for rest, _ in pieces)), sp.Add(*(exponent for _, exponent in pieces))


def _without_squared_sines(polynomial: sp.Expr) -> sp.Expr:
    squares = {
        power: power.base ** (power.exp % 2) * (1 - sp.cos(power.base.args[0]) ** 2) ** (power.exp // 2)
        for power in polynomial.atoms(sp.Pow)
        if isinstance(power.base, sp.sin) and power.exp.is_Integer and power.exp > 1
    }
    return sp.expand(polynomial.xreplace(squares), power_base=False, log=False) if squares else polynomial
