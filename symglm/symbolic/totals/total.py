"""A sum or integral in closed form, and the parts that the rules for both share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import sympy as sp

from symglm.symbolic.totals.algebra import Algebra, Shape, exponential


@dataclass(frozen=True)
class Total:
    """A value, what must be positive for the sum or integral to converge to it, and how it was found."""

    value: sp.Expr
    needs: tuple[sp.Expr, ...]
    steps: tuple[str, ...]

    @property
    def condition(self) -> sp.Basic:
        """Where it converges absolutely."""
        return sp.And(*(sp.Gt(need, 0) for need in self.needs))

    def times(self, factor: sp.Expr) -> "Total":
        """The total of a constant multiple of the term."""
        return replace(self, value=self.value * factor)

    def after(self, step: str) -> "Total":
        """The same total, reached by a further step at the start."""
        return replace(self, steps=tuple(dict.fromkeys((step, *self.steps))))


def added(totals: Iterable[Total | None]) -> Total | None:
    """The sum of totals, which stops at the first that is not known."""
    known = []
    for total in totals:
        if total is None:
            return None
        known.append(total)
    needs = dict.fromkeys(need for total in known for need in total.needs)
    steps = dict.fromkeys(step for total in known for step in total.steps)
    return Total(sp.Add(*(total.value for total in known)), tuple(needs), tuple(steps))


def term_by_term(shape: Shape, algebra: Algebra, total_of: Callable[[sp.Expr], Total | None]) -> Total | None:
    """Multiply out the factors that are sums, and total each of the terms."""
    sums = {part: power for part, power in shape.parts.items() if _is_whole_power_of_sum(part, power)}
    factors = shape.rest * sp.Mul(*(part.args[0] ** power for part, power in sums.items()))
    others = exponential(shape.exponent - sp.Add(*(power * part for part, power in sums.items())))
    numerator, denominator = factors.as_numer_denom()
    terms = sp.Add.make_args(sp.expand(numerator, power_base=False, log=False))
    if not 1 < len(terms) <= 40:
        return None
    total = added(total_of(term * others / denominator) for term in terms)
    # Terms that diverge one by one may cancel, as in (exp(-y) - exp(-2*y)) / y.
    if total is None or (not factors.is_polynomial() and any(algebra.nonnegative(-need) for need in total.needs)):
        return None
    return total.times(shape.constant)


def _is_whole_power_of_sum(part: sp.Expr, power: sp.Expr) -> bool:
    return isinstance(part, sp.log) and part.args[0].is_Add and power.is_Integer and 0 < power <= 8


def without_polynomial(shape: Shape, x: sp.Symbol) -> tuple[sp.Poly, dict[sp.Expr, sp.Expr]] | None:
    """The factors that are polynomial in x, and the other parts; None if the rest is no polynomial."""
    if not shape.rest.is_polynomial(x):
        return None
    polynomial, others = shape.rest, {}
    for part, power in shape.parts.items():
        if isinstance(part, sp.log) and part.args[0].is_polynomial(x) and power.is_Integer and 0 < power <= 20:
            polynomial *= part.args[0] ** power
        else:
            others[part] = power
    return sp.Poly(polynomial, x), others


def apply_polynomial(polynomial: sp.Poly, operator: Callable[[sp.Expr], sp.Expr], total: sp.Expr) -> sp.Expr:
    """The total with a polynomial factor in its term, given the derivative that brings down one power."""
    *higher, constant = polynomial.all_coeffs()
    result = constant * total
    for coefficient in reversed(higher):
        total = operator(total)
        result += coefficient * total
    return result


def affine(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and the intercept, if the expression is a line in x."""
    slope = expr.diff(x)
    return None if slope == 0 or slope.has(x) else (slope, expr.xreplace({x: sp.S.Zero}))
