"""Where an expression changes from one formula to another."""

from collections.abc import Collection
from functools import cmp_to_key
from itertools import pairwise

import sympy as sp
from sympy.core.relational import Relational

from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.signs import Domain


def switches(expr: sp.Basic, y: sp.Symbol) -> list[sp.Expr]:
    """The expressions in y whose signs choose among the formulas."""
    found = {part.args[0] for part in expr.atoms(sp.Abs, sp.sign, sp.Heaviside)}
    found |= {part.args[0] - part.args[1] for part in expr.atoms(Relational, sp.KroneckerDelta, sp.Min, sp.Max)}
    found |= {part.exp for part in expr.atoms(sp.Pow) if part.base == 0}
    return sorted((part for part in found if part.has(y)), key=sp.default_sort_key)


def break_points(expr: sp.Basic, y: sp.Symbol) -> list[sp.Expr]:
    """The values of y at which a switch is zero, as far as they can be found."""
    points: list[sp.Expr] = []
    for switch in switches(expr, y):
        free = sp.Dummy(real=True)
        slope = switch.diff(y)
        if not slope.has(y):
            points.append(-switch.subs(y, 0) / slope)
        elif switch.count(y) == 1 or switch.is_polynomial(y):
            try:
                points += sp.solve(switch.subs(y, free), free, check=False, simplify=False)
            except NotImplementedError:
                continue
    return list(dict.fromkeys(points))


def pins(expr: sp.Basic, params: Collection[sp.Symbol], responses: Collection[sp.Symbol]) -> list[Relational]:
    """The conditions, free of the response, that pick out single values of a parameter."""
    return [c for c in sp.ordered(expr.atoms(sp.Eq, sp.Ne)) if c.has(*params) and not c.has(*responses)]


def generic(expr: sp.Expr, conditions: Collection[sp.Basic]) -> sp.Expr:
    """The expression where none of these equalities holds, and each of these inequalities does."""
    return expr.xreplace({condition: sp.S(isinstance(condition, sp.Ne)) for condition in conditions})


def intervals(
    expr: sp.Basic, y: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain
) -> list[tuple[sp.Expr, sp.Expr]]:
    """The interval, cut at the break points that are proved to lie inside it, if their order is known."""

    def below(first: sp.Expr, second: sp.Expr) -> bool:
        return first == -sp.oo or second == sp.oo or domain.positive(second - first)

    inside = [point for point in break_points(expr, y) if below(low, point) and below(point, high)]
    inside.sort(key=cmp_to_key(lambda first, second: -1 if below(first, second) else 1))
    return list(pairwise([low, *inside, high] if all(below(*pair) for pair in pairwise(inside)) else [low, high]))


def irregular_head(expr: sp.Basic, y: sp.Symbol, low: sp.Expr, step: sp.Expr) -> list[sp.Expr]:
    """The first points of a discrete set, as far as they follow another formula, as an inflated zero does."""
    offsets = [(point - low) / step for point in break_points(expr, y)]
    count = max((int(offset) + 1 for offset in offsets if offset.is_number and 0 <= offset < 10), default=0)
    return [low + step * k for k in range(count)]


def stretches(expr: sp.Basic, y: sp.Symbol, support: ValueSet, domain: Domain) -> list[sp.Expr]:
    """Values and new variables that cover the support, but for single points of an interval, one formula at a time."""
    low, high, step = support.low, support.high, support.step
    if support.members:
        return list(support.members)
    if step is None:
        return [domain.variable(*ends) for ends in intervals(expr, y, low, high, domain)]
    if low.is_infinite:
        return [y]
    head = irregular_head(expr, y, low, step)
    return [*head, low + step * (len(head) + domain.variable(sp.S.Zero, sp.oo, discrete=True))]
