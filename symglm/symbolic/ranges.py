"""The values that an expression takes over a box: η's domain, and the limits that it comes from."""

from collections.abc import Mapping, Sequence

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.bounded import attempt
from symglm.symbolic.form import ValueSet
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.points import Point
from symglm.symbolic.sets import Sets, between, interval

# A limit takes hundredths of a second or never ends, so this bound does not decide any result.
_LIMIT_SECONDS = 5


def limit(expression: sp.Expr, x: sp.Symbol, end: sp.Expr, direction: str) -> sp.Expr | None:
    """The limit as x nears `end` from above ("+") or below ("-"); None if SymPy finds none."""
    if not expression.has(x):
        return expression
    direct = expression.subs(x, end)
    if _is_definite(direct) and not expression.has(sp.Piecewise, sp.atan2, sp.sign):
        return direct
    far = sp.Dummy(positive=True)
    approach = sp.sign(end) * far if end.is_infinite else end + (1 if direction == "+" else -1) / far

    def take() -> sp.Expr | None:
        try:
            return sp.limit(expression.subs(x, approach), far, sp.oo)
        except Exception:  # SymPy gives up with errors of many types
            return None

    found = attempt(take, _LIMIT_SECONDS)
    return found if found is not None and _is_definite(found) else None


def image(expression: sp.Expr, variables: Sets, constants: Sets) -> ValueSet:
    """An open interval around the values of `expression`; the smallest one if it is monotone in each variable.

    Its ends are limits at corners of the variables' box, which are held against sampled values.
    """
    probes = points.probe({**constants, **variables})
    corners = list(sp.ordered(set(_corners(expression, list(variables.items()), probes))))
    return interval(*(_extreme(side, corners, expression, probes) for side in (-1, 1)))


def beyond_box(inverse: Mapping[sp.Symbol, sp.Expr], box: Sets, params: Sets, constants: Sets) -> sp.Basic:
    """What a point of the box around η must also meet for its parameters to lie in their sets."""
    if len(box) == 1 and isinstance(next(iter(inverse.values())), Inverse):
        return sp.true  # it is monotone, so it fills its interval
    sets = {**constants, **box}
    probes = points.sample(sets, 24) + points.sample(sets, 24, decades=1.3)
    conditions = []
    for symbol, values in params.items():
        for side, end in ((1, values.low), (-1, values.high)):
            margin = side * (inverse[symbol] - end.subs(inverse)) if end.is_finite else inverse[symbol] ** 2
            if not all(points.value(margin, point) >= 0 for point in probes):
                conditions.append(between(inverse[symbol], values).subs(inverse) if end.is_finite else margin >= 0)
    return sp.And(*conditions)


def _is_definite(value: sp.Expr) -> bool:
    if value.has(sp.nan, sp.zoo, sp.I, sp.AccumBounds, sp.Limit) or any(p.base == 0 for p in value.atoms(sp.Pow)):
        return False
    infinite = [factor for factor in sp.Mul.make_args(value) if factor.has(sp.oo, -sp.oo)]
    return all(factor.is_Atom for factor in infinite)


def _corners(
    expression: sp.Expr, variables: list[tuple[sp.Symbol, ValueSet]], probes: Sequence[Point]
) -> list[sp.Expr]:
    if expression.has(sp.oo, -sp.oo):
        direction = points.sign(expression.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One}), probes)
        return [direction * sp.oo] if direction else [-sp.oo, sp.oo]
    if not variables:
        return [expression]
    x, values = variables[-1]  # its set may depend on the others, but not theirs on it
    ends = [_end(expression, x, values.low, "+", probes), _end(expression, x, values.high, "-", probes)]
    if expression.has(sp.sin, sp.cos) and (values.high - values.low).is_finite:
        quarters = [turn * sp.pi / 2 for turn in range(-4, 5)]
        ends += [expression.subs(x, angle) for angle in quarters if between(angle, values) is sp.true]
    return [corner for end in ends if end is not None for corner in _corners(end, variables[:-1], probes)]


def _end(expression: sp.Expr, x: sp.Symbol, end: sp.Expr, direction: str, probes: Sequence[Point]) -> sp.Expr | None:
    """The limit. Where it turns on more than signs, as that of x^(1 - p) does, it is the one that trials agree on."""
    if (found := limit(expression, x, end, direction)) is not None:
        return found
    others = expression.free_symbols - {x}
    trials = [{s: sp.Rational(f"{float(point[s]):.4g}") for s in others} for point in probes[:6]] if others else []
    results = {limit(expression.subs(trial), x, end.subs(trial), direction) for trial in trials}
    return results.pop() if len(results) == 1 else None


def _extreme(side: int, corners: list[sp.Expr], expression: sp.Expr, probes: Sequence[Point]) -> sp.Expr:
    """The corner that bounds everything on one side, whatever the constants."""
    if side * sp.oo not in corners:
        finite = [corner for corner in corners if not corner.is_infinite]
        for corner in finite:
            gaps = (points.value(side * (corner - other), p) for other in (*finite, expression) for p in probes)
            if points.is_finite(points.value(corner, probes[0])) and not any(gap < -1e-30 for gap in gaps):
                return corner
    return side * sp.oo
