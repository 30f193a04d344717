"""What a term does inside its support and towards the ends."""

import sympy as sp

from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.algebra import Algebra


def is_smooth(expr: sp.Expr, x: sp.Symbol, algebra: Algebra) -> bool:
    """Whether the expression is known to be finite and continuous inside x's set."""
    for part in sp.preorder_traversal(expr):
        if not part.has(x) or part.is_Atom or part.is_Add or part.is_Mul:
            continue
        if part.is_Pow:
            whole = part.exp.is_Integer
            safe = (whole and (part.exp > 0 or algebra.sign(part.base))) or algebra.positive(part.base)
        elif isinstance(part, sp.log | sp.gamma):
            safe = algebra.positive(part.args[0])
        else:
            safe = isinstance(part, sp.exp | sp.sin | sp.cos | sp.atan | sp.erf | sp.Abs)
        if not safe:
            return False
    return True


def limit_at(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, side: str, algebra: Algebra) -> sp.Expr | None:
    """A one-sided limit, or None if it is not found or depends on an unknown sign."""
    factor, held = sp.factor_terms(expr).as_independent(x, as_Add=False)
    try:
        limit = sp.limit(held, x, end, side)
    except (NotImplementedError, ValueError, TypeError, sp.PoleError):
        return None
    if limit in (sp.oo, -sp.oo) or (limit.is_Mul and {sp.oo, -sp.oo} & set(limit.args)):
        direction = factor * limit.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One}).replace(sp.sign, lambda inner: inner)
        return sp.oo * sign if (sign := algebra.sign(direction)) else None
    return None if limit.has(sp.Limit, sp.AccumBounds, sp.oo, -sp.oo, sp.zoo, sp.nan) else factor * limit


def converges(term: sp.Expr, y: sp.Symbol, support: ValueSet, algebra: Algebra) -> bool:
    """Whether the sum or integral is proved finite: the term is continuous, and at each end below a summable power."""
    inside = Algebra({**algebra.sets, y: support})
    if not is_smooth(inside.tidy(term), y, inside):
        return False
    far = algebra.variable(sp.S.Zero, sp.oo)
    for end, inward in ((support.low, 1), (support.high, -1)):
        if support.discrete and not end.is_infinite:
            continue
        place, stretch = (-inward * far, far) if end.is_infinite else (end + inward / far, 1 / far)
        # The term is per unit of log(far), so any negative power of far is summable.
        shape = algebra.shape(term.xreplace({y: place}) * stretch, far)
        size = sp.log(abs(shape.rest)) + shape.exponent.replace(
            lambda part: isinstance(part, sp.log) and isinstance(part.args[0], sp.gamma),
            lambda part: sp.loggamma(part.args[0].args[0]),
        )
        power = limit_at(size / sp.log(far), far, sp.oo, "-", algebra)
        if power is None or not (power == -sp.oo or algebra.positive(-power)):
            return False
    return True
