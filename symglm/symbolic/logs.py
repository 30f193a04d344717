"""Logarithms taken apart over products and powers, and put back together."""

from collections.abc import Callable, Sequence

import sympy as sp

from symglm.symbolic.points import Point, sign
from symglm.symbolic.vocabulary import can_expand


def split_log(expression: sp.Expr, points: Sequence[Point], *, factor: bool = False) -> sp.Expr:
    """log(expression) as a sum of real terms, for an expression that is positive at `points`.

    Factors whose sign varies stay together under one logarithm. With `factor`, sums are factored first.
    """
    logarithm, rest = _split(expression, points, factor)
    return logarithm + sp.log(rest)


def exponential(logarithm: sp.Expr) -> sp.Expr:
    """exp(logarithm) as a product: the reverse of `split_log`."""
    factors, rest = [], []
    for term in sp.Add.make_args(logarithm):
        coefficient, function = term.as_independent(sp.log, sp.loggamma, as_Add=False)
        if isinstance(function, sp.log | sp.loggamma):
            base = function.args[0] if isinstance(function, sp.log) else sp.gamma(function.args[0])
            whole = isinstance(base, sp.gamma) and base.args[0].is_integer
            factors.append((sp.factorial(base.args[0] - 1) if whole else base) ** coefficient)
        else:
            rest.append(term)
    return sp.Mul(*factors, sp.exp(sp.Add(*rest)))


def scaled(coefficient: sp.Expr, total: sp.Expr) -> sp.Expr:
    """coefficient * total, term by term."""
    return sp.Add(*(coefficient * term for term in sp.Add.make_args(total)))


def factored(expression: sp.Expr) -> sp.Expr:
    """The expression in factors, with the arguments of its functions left as they are."""
    if not can_expand(expression):
        return expression
    opaque = {part: sp.Dummy() for part in sp.ordered(expression.atoms(sp.Function, sp.Sum, sp.Integral, sp.Subs))}
    opaque = {part: dummy for part, dummy in opaque.items() if not isinstance(part, sp.exp)}
    numerator, denominator = sp.together(expression.xreplace(opaque)).as_numer_denom()
    return sp.factor(numerator / denominator).xreplace({dummy: part for part, dummy in opaque.items()})


def _split(expression: sp.Expr, points: Sequence[Point], factor: bool) -> tuple[sp.Expr, sp.Expr]:
    """L and r with expression = exp(L) * r, where r is 1 or -1 if the sign does not vary."""
    if factor and expression.is_Add and not (product := factored(expression)).is_Add:
        return _split_product(product, points, factor=False)
    if expression.is_Mul:
        return _split_product(expression, points, factor)
    if isinstance(expression, sp.exp):
        return expression.args[0], sp.S.One
    if expression.is_Pow:
        return _split_power(expression.base, expression.exp, points, factor)
    if isinstance(expression, sp.Piecewise) and all(sign(piece, points) > 0 for piece, _ in expression.args):
        pieces = [(split_log(piece, points, factor=factor), condition) for piece, condition in expression.args]
        return sp.Piecewise(*pieces), sp.S.One
    if (gammas := _gamma_ratio(expression, points)) is not None:
        return gammas
    direction = sign(expression, points)
    if direction and isinstance(expression, sp.LambertW):
        return split_log(direction * expression.args[0], points, factor=factor) - expression, sp.Integer(direction)
    return (sp.log(direction * expression), sp.Integer(direction)) if direction else (sp.S.Zero, expression)


def _split_product(product: sp.Expr, points: Sequence[Point], factor: bool) -> tuple[sp.Expr, sp.Expr]:
    logarithms, rests = zip(*(_split(part, points, factor) for part in sp.Mul.make_args(product)), strict=True)
    return sp.Add(*logarithms), sp.powsimp(sp.Mul(*rests))


def _split_power(base: sp.Expr, exponent: sp.Expr, points: Sequence[Point], factor: bool) -> tuple[sp.Expr, sp.Expr]:
    logarithm, rest = _split(base, points, factor)
    if rest.is_number or (exponent.is_integer and not exponent.is_even):
        return scaled(exponent, logarithm), rest**exponent
    return scaled(exponent, logarithm + sp.log(abs(rest) if exponent.is_even else rest)), sp.S.One


def _gamma_ratio(expression: sp.Expr, points: Sequence[Point]) -> tuple[sp.Expr, sp.Expr] | None:
    """As `_split`, for a function that is a ratio of gamma functions of positive arguments."""
    if isinstance(expression, sp.binomial) and sign(expression.args[0], points) < 0:
        n, k = expression.args
        reflected = _gamma_ratio(sp.binomial(k - n - 1, k, evaluate=False), points) if k.is_integer else None
        if reflected and sign(-n, points) > 0:
            return reflected[0], (-1) ** k
    if (ratio := _GAMMA_RATIOS.get(type(expression))) is None:
        return None
    upper, lower = ratio(*expression.args)
    if not all(sign(argument, points) > 0 for argument in (*upper, *lower)):
        return None
    return sp.Add(*map(sp.loggamma, upper)) - sp.Add(*map(sp.loggamma, lower)), sp.S.One


# The arguments of the gamma functions above and below the line.
_GAMMA_RATIOS: dict[type, Callable[..., tuple[list[sp.Expr], list[sp.Expr]]]] = {
    sp.gamma: lambda x: ([x], []),
    sp.factorial: lambda x: ([x + 1], []),
    sp.beta: lambda a, b: ([a, b], [a + b]),
    sp.binomial: lambda n, k: ([n + 1], [k + 1, n - k + 1]),
    sp.RisingFactorial: lambda x, k: ([x + k], [x]),
    sp.FallingFactorial: lambda x, k: ([x + 1], [x - k + 1]),
}
