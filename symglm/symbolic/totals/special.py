"""Identities of special functions, which write each in terms of as few others as possible."""

from collections.abc import Callable
from itertools import combinations, permutations

import sympy as sp

from symglm.symbolic.totals.signs import Domain

_BY_DEFINITION: dict[type, Callable[..., sp.Expr]] = {
    sp.factorial: lambda x: sp.gamma(x + 1),
    sp.binomial: lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    sp.RisingFactorial: lambda x, k: sp.gamma(x + k) / sp.gamma(x),
    sp.FallingFactorial: lambda x, k: sp.gamma(x + 1) / sp.gamma(x - k + 1),
    sp.loggamma: lambda x: sp.log(sp.gamma(x)),
    sp.sinh: lambda x: sp.exp(-x) * (sp.exp(2 * x) - 1) / 2,
    sp.cosh: lambda x: sp.exp(-x) * (sp.exp(2 * x) + 1) / 2,
    sp.tanh: lambda x: (sp.exp(2 * x) - 1) / (sp.exp(2 * x) + 1),
    sp.coth: lambda x: (sp.exp(2 * x) + 1) / (sp.exp(2 * x) - 1),
    sp.sech: lambda x: 2 * sp.exp(x) / (sp.exp(2 * x) + 1),
    sp.csch: lambda x: 2 * sp.exp(x) / (sp.exp(2 * x) - 1),
    sp.atanh: lambda x: sp.log((1 + x) / (1 - x)) / 2,
    sp.acoth: lambda x: sp.log((x + 1) / (x - 1)) / 2,
    sp.asinh: lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x**2 - 1)),
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.erfc: lambda x: 1 - sp.erf(x),
}


def by_definition(expr: sp.Expr) -> sp.Expr:
    """The expression with every function that merely abbreviates others written out."""
    if not expr.has(*_BY_DEFINITION):
        return expr
    return expr.replace(lambda part: type(part) in _BY_DEFINITION, lambda call: _BY_DEFINITION[type(call)](*call.args))


def reduce_call(call: sp.Expr, domain: Domain) -> sp.Expr:
    """A simpler form of one function call, where the domain allows it."""
    if isinstance(call, sp.Abs | sp.sign | sp.Heaviside):
        (inner, *_) = call.args
        if isinstance(call, sp.Abs):
            return inner if domain.nonnegative(inner) else -inner if domain.nonnegative(-inner) else call
        return call.func(domain.sign(inner)) if domain.sign(inner) else call
    if (
        isinstance(call, sp.Min | sp.Max)
        and len(call.args) == 2
        and (order := domain.sign(call.args[0] - call.args[1]))
    ):
        return call.args[(order == 1) == isinstance(call, sp.Min)]
    if isinstance(call, sp.KroneckerDelta) and domain.sign(call.args[0] - call.args[1]):
        return sp.S.Zero
    if isinstance(call, sp.sin | sp.cos):
        return _trigonometric(call)
    if isinstance(call, sp.besseli | sp.besselk):
        return _bessel(call)
    if isinstance(call, sp.polylog) and call.args[0].is_Integer:
        return sp.expand_func(call).replace(sp.exp_polar, sp.exp)
    if isinstance(call, sp.LambertW) and call.args[1:] in ((), (-1,)):
        return _lambert(call, domain)
    if isinstance(call, sp.atan):
        for angle in (cosine.args[0] for cosine in call.atoms(sp.cos)):
            if call.args[0] == sp.sin(angle) / sp.cos(angle) and domain.positive(sp.pi / 2 - angle, sp.pi / 2 + angle):
                return angle
    return call


def _trigonometric(call: sp.Expr) -> sp.Expr:
    """The addition theorem, and multiples of an inverse function."""
    angle = sp.expand_mul(call.args[0])
    if not angle.is_Add:
        return sp.expand_trig(call) if angle.has(sp.atan, sp.asin, sp.acos) else call
    a, b = angle.as_two_terms()
    if isinstance(call, sp.sin):
        return sp.sin(a) * sp.cos(b) + sp.cos(a) * sp.sin(b)
    return sp.cos(a) * sp.cos(b) - sp.sin(a) * sp.sin(b)


def _bessel(call: sp.Expr) -> sp.Expr:
    """Orders of half an odd number are elementary."""
    order, x = call.args
    second_kind = isinstance(call, sp.besselk)
    if order.could_extract_minus_sign() and (second_kind or order.is_integer):
        return call.func(-order, x)
    if not (order.is_Rational and order.q == 2 and -1 < order < 10):
        return call
    if order > 1:
        step = 2 * (order - 1) / x * _bessel(call.func(order - 1, x))
        return call.func(order - 2, x) + (step if second_kind else -step)
    if second_kind:
        return sp.sqrt(sp.pi / (2 * x)) * sp.exp(-x)
    return (sp.exp(x) - sp.sign(order) * sp.exp(-x)) / sp.sqrt(2 * sp.pi * x)


def _lambert(call: sp.Expr, domain: Domain) -> sp.Expr:
    """W(w exp(w)) is w: above -1 on the main branch, and below it on the other."""
    w = sp.Mul(*(factor for factor in sp.Mul.make_args(call.args[0]) if not isinstance(factor, sp.exp)))
    exponent = sp.Add(*(factor.exp for factor in sp.Mul.make_args(call.args[0]) if isinstance(factor, sp.exp)))
    return w if sp.cancel(exponent - w) == 0 and domain.sign(w + 1) == (-1 if call.args[1:] else 1) else call


def relate_gammas(expr: sp.Expr) -> sp.Expr:
    """Apply the recurrence and the reflection formula to the gamma functions that they connect."""
    arguments = {call: sp.cancel(call.args[0]) for call in sp.ordered(expr.atoms(sp.gamma))}
    replaced = {}
    for call, x in arguments.items():
        gaps = {other: gap for other in arguments if (gap := sp.expand(x - arguments[other])).is_Integer}
        # Down to the lowest that is there and no further, which brings in no new pole.
        lowest = max(gaps, key=gaps.__getitem__)
        if lowest != call and gaps[lowest] <= 20:
            replaced[call] = lowest * sp.Mul(*(arguments[lowest] + step for step in range(gaps[lowest])))
    for first, second in combinations([call for call in arguments if call not in replaced], 2):
        if sp.expand(arguments[first] + arguments[second]) == 1:
            reflected = sp.pi / (sp.sin(sp.expand(sp.pi * arguments[first])) * first)
            return expr.xreplace(replaced).xreplace({second: reflected})
    return expr.xreplace(replaced)


def relate_further(expr: sp.Expr) -> sp.Expr:
    """Identities that help to show an expression zero, though they make others longer."""
    expr = expr.replace(sp.uppergamma, lambda shape, x: sp.gamma(shape) - sp.lowergamma(shape, x))
    for half, whole in permutations(sp.ordered(expr.atoms(sp.gamma)), 2):
        x = whole.args[0]
        if not x.is_number and sp.expand(2 * half.args[0] - x).is_Integer:
            doubled = 2 ** (x - 1) * sp.gamma(x / 2) * sp.gamma(x / 2 + sp.S.Half) / sp.sqrt(sp.pi)
            expr = expr.xreplace({whole: doubled})
    for kind, sign in ((sp.besseli, -1), (sp.besselk, 1)):
        while top := next((call for call in sp.ordered(expr.atoms(kind)) if _is_above_two(call, expr)), None):
            order, x = top.args
            expr = expr.xreplace({top: kind(order - 2, x) + sign * 2 * (order - 1) / x * kind(order - 1, x)})
    expr = expr.replace(lambda part: isinstance(part, sp.polygamma | sp.lowergamma), sp.expand_func)
    return sp.expand_trig(expr) if expr.has(sp.sin, sp.cos) else expr


def _is_above_two(call: sp.Expr, expr: sp.Expr) -> bool:
    """Whether the expression holds the same Bessel function at an order that is lower by two or more."""
    gaps = (call.args[0] - other.args[0] for other in expr.atoms(type(call)) if other.args[1] == call.args[1])
    return any(gap.is_Integer and gap >= 2 for gap in gaps)
