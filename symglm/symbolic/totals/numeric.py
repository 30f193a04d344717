"""Numerical sums and integrals of expressions over a support."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp

from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.evaluate import Number, Point, compile_all, compile_expression, context, real_value
from symglm.symbolic.totals.pieces import break_points
from symglm.symbolic.totals.quadrature import End, Integrand, Values, add_up, integrate, valleys

Ranges = Sequence[tuple[sp.Symbol, ValueSet]]  # outermost first; a set may hold the variables before it


def numeric_total(
    term: sp.Expr, y: sp.Symbol, support: ValueSet, at: Mapping[sp.Symbol, Any], digits: int = 30
) -> mpmath.mpf:
    """The sum or integral of `term` over the support, with the other symbols at the given values.

    It is infinite where the total diverges, and NaN where the term has no real value. Raises `UnresolvedError` if the
    digits cannot be reached.
    """
    return mpmath.mp.make_mpf(numeric_moments(term, [], [(y, support)], at, digits)[0]._mpf_)


def numeric_moments(
    weight: sp.Expr, factors: Sequence[sp.Expr], ranges: Ranges, at: Mapping[sp.Symbol, Any], digits: int
) -> Values:
    """The total of the weight, and then that of the weight times each factor, from one pass over the support."""
    components = [_moments(component, factors, ranges, at, digits) for component in _components(weight, ranges)]
    with context().workdps(max(digits + 12, context().dps)):
        return _added(components)


def _components(weight: sp.Expr, ranges: Ranges) -> list[sp.Expr]:
    """The parts of a mixture, whose peaks may lie too far apart for one search to find them all."""
    variables = dict(ranges)
    for factor in sp.Mul.make_args(weight):
        terms = sp.Add.make_args(factor)
        peaked = [term for term in terms if any(power.exp.has(*variables) for power in term.atoms(sp.exp, sp.Pow))]
        # Terms with a minus sign may cancel against the others.
        if len(peaked) > 1 and not any(term.as_coeff_Mul()[0] < 0 for term in terms):
            return [weight / factor * term for term in terms]
    return [weight]


def _added(parts: list[Values]) -> Values:
    return [context().fsum(column) for column in zip(*parts, strict=True)]


def _moments(
    weight: sp.Expr, factors: Sequence[sp.Expr], ranges: Ranges, at: Mapping[sp.Symbol, Any], digits: int
) -> Values:
    variables = [variable for variable, _ in ranges]
    at = {symbol: value for symbol, value in at.items() if symbol not in variables}
    compiled_weight, *compiled = compile_all([weight, *factors], at)
    kinks = {variable: break_points(sp.Tuple(weight, *factors), variable) for variable in variables}

    def values(point: Point) -> Values:
        mass = real_value(compiled_weight, point)
        return [mass, *(mass * real_value(factor, point) if mass else mass for factor in compiled)]

    def over(variable: sp.Symbol, support: ValueSet, inner: Callable[[Point], Values]) -> Callable[[Point], Values]:
        def total(point: Point) -> Values:
            def end(expr: sp.Expr) -> End:
                compiled_end = compile_expression(expr, at)
                return lambda: real_value(compiled_end, point)

            def function(value: Number) -> Values:
                return inner({**point, variable: value})

            known = [kink for kink in kinks[variable] if kink.free_symbols <= {*at, *point}]
            if support.discrete:
                return _added(_sums(function, support, known, end, digits))
            return _added(_integrals(function, support, known, end, digits))

        return total

    nested: Callable[[Point], Values] = values
    for variable, support in reversed(ranges):
        nested = over(variable, support, nested)
    with context().workdps(max(digits + 12, context().dps)):
        return nested({})


def _integrals(
    function: Integrand, support: ValueSet, kinks: list[sp.Expr], end: Callable[[sp.Expr], End], digits: int
) -> list[Values]:
    low, high = end(support.low), end(support.high)
    inside = {kink(): kink for kink in map(end, kinks) if low() < kink() < high()}
    if not inside and (support.low, support.high) == (-sp.oo, sp.oo):
        inside = {valley: partial(context().mpf, valley) for valley in valleys(function)}
    ends = [low, *(inside[place] for place in sorted(inside)), high]
    return [integrate(function, start, stop, digits) for start, stop in pairwise(ends)]


def _sums(
    function: Integrand, support: ValueSet, kinks: list[sp.Expr], end: Callable[[sp.Expr], End], digits: int
) -> list[Values]:
    ctx = context()
    if support.members is not None:
        return [function(end(member)()) for member in support.members]
    low, high, step = end(support.low)(), end(support.high)(), end(support.step)()
    origin = next((bound for bound in (low, high) if not ctx.isinf(bound)), ctx.zero)

    def index(place: Number) -> Number:
        return place if ctx.isinf(place) else ctx.floor((place - origin) / step + ctx.mpf(10) ** -digits)

    def run(start: Number, stop: Number) -> Values:
        first, direction = (stop - 1, -1) if ctx.isinf(start) else (start, 1)
        return add_up(lambda k: function(origin + step * (first + direction * k)), stop - start, digits)

    # A series ends once its terms die out, so it starts anew where its formula changes, as at an inflated count.
    first, stop = index(low), index(high) + 1
    cuts = {
        index(place) + shift for place in (end(kink)() for kink in kinks) if low <= place <= high for shift in (0, 1)
    }
    if not cuts and ctx.isinf(low) and ctx.isinf(high):
        cuts = {ctx.zero}
    return [run(*ends) for ends in pairwise([first, *sorted(cuts - {first, stop}), stop])]


def held_ranges(held: sp.Sum | sp.Integral) -> Ranges:
    """What an unevaluated Sum or Integral runs over."""
    step = sp.S.One if isinstance(held, sp.Sum) else None
    return [(y, ValueSet(low, high, low.is_finite, high.is_finite, step)) for y, low, high in reversed(held.limits)]


def held_total(held: sp.Sum | sp.Integral, at: Mapping[sp.Symbol, Any]) -> Number:
    """The value of an unevaluated Sum or Integral, to nearly the context's precision, or 50 digits."""
    return numeric_moments(held.function, [], held_ranges(held), at, min(context().dps - 10, 50))[0]
