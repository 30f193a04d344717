"""Whether a density sums to 1, and for a kernel, where and to what it sums."""

from collections.abc import Sequence
from dataclasses import replace

import mpmath
import sympy as sp

from symglm.errors import NotNormalizedError, ParseError
from symglm.symbolic import points, totals
from symglm.symbolic.bounded import attempt
from symglm.symbolic.declare import fresh_name
from symglm.symbolic.form import Natural, ValueSet, VectorSet
from symglm.symbolic.logs import exponential
from symglm.symbolic.parse import bound_symbol, parse_expression, to_text
from symglm.symbolic.points import Point, point_text
from symglm.symbolic.ranges import limit
from symglm.symbolic.separate import Separation, Variables
from symglm.symbolic.sets import listed, set_text

TOLERANCE = 1e-9
_TOTAL_SECONDS = 3


def require_total(expression: sp.Expr, variables: Variables, *, kernel: bool) -> None:
    """Refuse a density whose total is not 1, or a kernel whose total is infinite, at one of a few points.

    A total that cannot be computed quickly is left for `verify()` to judge.
    """
    sets = variables.declared
    for point in points.sample(sets, points.TYPICAL) + ([] if kernel else points.sample(sets, 2, decades=1.3)):
        judge(quick_total(expression, variables.y, variables.support, point), variables.support, point, kernel=kernel)


def quick_total(expression: sp.Expr, y: sp.Symbol, support: ValueSet, point: Point) -> mpmath.mpf | None:
    """The total at a point, or None if that is hard to compute."""
    try:
        return attempt(lambda: totals.numeric_total(expression, y, support, point, 12), _TOTAL_SECONDS)
    except totals.UnresolvedError:
        return None


def judge(total: mpmath.mpf | None, support: ValueSet | VectorSet, point: Point, *, kernel: bool) -> None:
    """Refuse a total that is known to be infinite or, unless it is a kernel's, other than 1."""
    if total is None or mpmath.isnan(total) or (total < mpmath.inf if kernel else abs(total - 1) < TOLERANCE):
        return
    scalar = isinstance(support, ValueSet)
    verb, where = "sums" if support.discrete else "integrates", f"over {set_text(support)} at {point_text(point)}"
    if mpmath.isinf(total):
        raise NotNormalizedError(
            f"The density {verb} to infinity {where}.\nNarrow the declared sets to where its total is finite."
        )
    remedy = ", or pass normalize=True to derive, which finds the normaliser" if scalar else ""
    raise NotNormalizedError(
        f"The density {verb} to {mpmath.nstr(total, 10)}, not 1, {where}.\nCheck its constant and its support{remedy}."
    )


def normalizer(kernel: sp.Expr, variables: Variables) -> sp.Expr | None:
    """The kernel's total in a closed form that can be written down and read back, or None."""
    sets = variables.declared
    total = totals.closed_form(kernel, variables.y, variables.support, sets)
    if total is None or total.has(sp.oo, sp.zoo, sp.nan):
        return None
    try:
        parse_expression(to_text(total), {symbol.name: symbol for symbol in sets})
    except ParseError:
        return None
    return total


def held_log_partition(form: Separation | Natural, eta: Sequence[sp.Symbol], variables: Variables) -> sp.Expr:
    """a(η) by its definition, with the sum or integral left unevaluated."""
    y, support = variables.y, variables.support
    tilt = sp.Add(*(symbol * statistic for symbol, statistic in zip(eta, form.T, strict=True)))
    term = exponential(form.log_b) * sp.exp(tilt)
    if support.members:
        return sp.log(sp.Add(*(term.subs(y, member) for member in listed(support) or ())))
    name = fresh_name(("j", "i") if support.discrete else ("u", "t"), [str(s) for s in (*variables.sets, *eta)])
    low, high, step = support.low, support.high, support.step
    if step is None or (step == 1 and y.is_integer):
        variable = bound_symbol(name, low, support.discrete)
        return sp.log((sp.Sum if step else sp.Integral)(term.subs(y, variable), (variable, low, high)))
    origin = next((end for end in (low, high) if not end.is_infinite), sp.S.Zero)
    variable = bound_symbol(name, first := (low - origin) / step, discrete=True)
    return sp.log(sp.Sum(term.subs(y, origin + step * variable), (variable, first, (high - origin) / step)))


def convergent(separation: Separation, box: Sequence[ValueSet], variables: Variables) -> list[ValueSet]:
    """The box around η, cut back to where the kernel's total is finite.

    At an end of the support where one statistic outgrows the others, its η is bounded by −lim log b / T.
    """
    narrowed, support, far = list(box), variables.support, sp.Dummy(positive=True)
    constants = points.probe(variables.fixed)
    for end, inward in ((support.low, 1), (support.high, -1)):
        if support.discrete and not end.is_infinite:
            continue
        place, stretch = (-inward * far, sp.log(far)) if end.is_infinite else (end + inward / far, -sp.log(far))
        statistics = [_stirling(statistic.subs(variables.y, place), far) for statistic in separation.T]
        log_b = _stirling(separation.log_b.subs(variables.y, place), far) + stretch
        for i, statistic in enumerate(statistics):
            rivals = (limit(other / statistic, far, sp.oo, "-") for other in statistics if other is not statistic)
            growth = limit(statistic, far, sp.oo, "-")
            if growth not in (sp.oo, -sp.oo) or any(rival != 0 for rival in rivals):
                continue
            bound = limit(-log_b / statistic, far, sp.oo, "-")
            if bound is not None and not bound.has(sp.oo, -sp.oo):
                narrowed[i] = _cut(narrowed[i], bound, "high" if growth == sp.oo else "low", constants)
    return narrowed


def _cut(values: ValueSet, bound: sp.Expr, side: str, constants: Sequence[Point]) -> ValueSet:
    inside = (values.high - bound, bound - values.low)
    if all(points.value(gap, point) > 1e-30 for gap in inside for point in constants):
        return replace(values, **{side: bound})
    return values


def _stirling(expression: sp.Expr, far: sp.Symbol) -> sp.Expr:
    """log Γ(x) by its leading terms wherever x grows with `far`."""

    def leading(x: sp.Expr) -> sp.Expr:
        return (x - sp.S.Half) * sp.log(x) - x if limit(x, far, sp.oo, "-") == sp.oo else sp.loggamma(x)

    return expression.replace(sp.loggamma, leading)
