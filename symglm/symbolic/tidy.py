"""Short, textbook-like forms by a few fixed rewrites. `sympy.simplify` is slower, and can hang."""

from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from symglm.symbolic.logs import factored, scaled, split_log
from symglm.symbolic.points import Point, sign
from symglm.symbolic.vocabulary import can_expand

_LOGARITHMIC = (sp.atanh, sp.acoth)


def tidy(expression: sp.Expr, points: Sequence[Point]) -> sp.Expr:
    """An equal expression, wherever signs are as at `points`: logarithms split, and like terms collected."""
    groups: defaultdict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(distributed(opened(expression, points))):
        coefficient, function = term.as_independent(sp.log, sp.loggamma, as_Add=False)
        groups[function] += coefficient
    return sp.Add(*(compact(coefficient, points) * function for function, coefficient in groups.items()))


def compact(expression: sp.Expr, points: Sequence[Point]) -> sp.Expr:
    """The shortest of the expression's factored, expanded and given forms."""
    if expression.is_Atom or not can_expand(expression):
        return expression
    product = _upright(factored(expression), points)
    return shortest(product, expression, sp.expand_mul(product, deep=False), sp.powsimp(product, combine="exp"))


def shortest(*forms: sp.Expr) -> sp.Expr:
    """The first of the forms with the fewest operations."""
    return min(forms, key=sp.count_ops)


def combined(expression: sp.Expr) -> sp.Expr:
    """c*log(u) - c*log(v) as c*log(u/v); anything else as it is."""
    terms = [term.as_independent(sp.log, as_Add=False) for term in sp.ordered(sp.Add.make_args(expression))]
    if len(terms) < 2 or not all(isinstance(function, sp.log) for _, function in terms):
        return expression
    unit = -terms[0][0] if terms[0][0].could_extract_minus_sign() else terms[0][0]
    if not all(coefficient in (unit, -unit) for coefficient, _ in terms):
        return expression
    return unit * sp.log(sp.Mul(*(function.args[0] ** (coefficient / unit) for coefficient, function in terms)))


def opened(expression: sp.Expr, points: Sequence[Point]) -> sp.Expr:
    """The expression with its logarithms split and its powers taken factor by factor, from the inside out."""
    if expression.is_Atom or isinstance(expression, sp.Sum | sp.Integral | sp.Subs | sp.Derivative | sp.hyper):
        return expression
    if isinstance(expression, sp.Piecewise):
        return sp.Piecewise(*((opened(piece, points), condition) for piece, condition in expression.args))
    if expression.is_Add or expression.is_Mul:
        return expression.func(*(opened(part, points) for part in expression.args))
    if isinstance(expression, sp.log):
        return split_log(opened(expression.args[0], points), points, factor=True)
    if isinstance(expression, _LOGARITHMIC):
        x = expression.args[0] if isinstance(expression, sp.atanh) else 1 / expression.args[0]
        return opened(sp.log(factored((1 + x) / (1 - x))), points) / 2
    arguments = [tidy(argument, points) for argument in expression.args]
    if expression.is_Pow and not expression.exp.is_Integer:
        return _power(arguments[0], arguments[1], points)
    return expression.func(*arguments)


def _power(base: sp.Expr, exponent: sp.Expr, points: Sequence[Point]) -> sp.Expr:
    result, rest = sp.S.One, sp.S.One
    for part in sp.Mul.make_args(_upright(factored(base), points)):
        inner, power = part.as_base_exp()
        if direction := sign(inner, points) if power.is_Integer else int(sign(inner, points) > 0):
            result *= (direction * inner) ** (power * exponent)
            rest *= sp.Integer(direction) ** power
        else:
            rest *= part
    return result * rest**exponent


def _upright(product: sp.Expr, points: Sequence[Point]) -> sp.Expr:
    """The product with each sum that is negative throughout turned round: -(p - 1) as 1 - p."""
    factors = []
    for part in sp.Mul.make_args(product):
        base, power = part.as_base_exp()
        # This is only for looks, so it is not worth evaluating special functions for.
        plain = all(isinstance(function, sp.exp | sp.log) for function in base.atoms(sp.Function))
        turn = product.is_Mul and base.is_Add and power.is_Integer and plain and sign(base, points) < 0
        factors += [sp.S.NegativeOne**power, (-base) ** power] if turn else [part]
    return sp.Mul(*factors)


def distributed(expression: sp.Expr) -> sp.Expr:
    """Multiplied out just far enough for each logarithm to stand in a term of its own."""
    terms = []
    for term in sp.Add.make_args(expression):
        coefficient, total = term.as_independent(sp.log, sp.loggamma, as_Add=False)
        terms.append(distributed(scaled(coefficient, total)) if total.is_Add else term)
    return sp.Add(*terms)
