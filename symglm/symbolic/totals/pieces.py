"""Where an expression changes from one formula to another."""

import sympy as sp
from sympy.core.relational import Relational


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
