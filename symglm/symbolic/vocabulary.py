"""The allow-list of functions and constants, and the limits that keep SymPy's automatic evaluation quick."""

import math
from collections.abc import Callable, Sequence

import sympy as sp

MAX_MAGNITUDE = 330  # numbers lie within 10**±330, a little beyond double precision
MAX_ORDER = 1000  # of a number in an exponent, or in an argument of the gamma function and its kin
MAX_SPECIAL_ORDER = 100  # of a number in an argument of any other special function
MAX_TERMS = 400  # of an expansion

CONSTANTS: dict[str, sp.Basic] = {
    **{"pi": sp.pi, "E": sp.E, "e": sp.E, "EulerGamma": sp.EulerGamma},
    **{"oo": sp.oo, "inf": sp.oo, "True": sp.true, "False": sp.false},
}

# Names, by the numbers of arguments that they take.
_ELEMENTARY = {
    (1,): "exp sqrt cbrt Abs sign floor ceiling sin cos tan cot sec csc asin acos atan acot sinh cosh tanh coth sech "
    "csch asinh acosh atanh acoth erf erfc erfi erfinv erfcinv Ei",
    (1, 2): "log LambertW Heaviside",
    (2,): "atan2 Mod KroneckerDelta",
    (2, 3, 4): "Min Max",
}
_GAMMAS = {(1,): "gamma loggamma factorial", (2,): "binomial beta"}
_SPECIAL = {
    (1,): "digamma trigamma factorial2 elliptic_k elliptic_e",
    (1, 2): "zeta harmonic",
    (2,): "polygamma lowergamma uppergamma expint polylog besseli besselj besselk bessely RisingFactorial "
    "FallingFactorial",
    (3,): "lerchphi",
}
_ALIASES = {
    **{"ln": "log", "abs": "Abs", "min": "Min", "max": "Max", "ceil": "ceiling", "lambertw": "LambertW"},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arcsinh": "asinh", "arctanh": "atanh"},
    **{"Gamma": "gamma", "lgamma": "loggamma", "gammaln": "loggamma", "Beta": "beta"},
    **{"choose": "binomial", "comb": "binomial", "rf": "RisingFactorial", "ff": "FallingFactorial"},
}

Entry = tuple[Callable[..., sp.Basic], tuple[int, ...], float]  # the function, its numbers of arguments, its limit
FUNCTIONS: dict[str, Entry] = {
    name: (getattr(sp, name), counts, limit)
    for table, limit in ((_ELEMENTARY, math.inf), (_GAMMAS, MAX_ORDER), (_SPECIAL, MAX_SPECIAL_ORDER))
    for counts, names in table.items()
    for name in names.split()
}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}
FUNCTIONS |= {
    "log1p": (lambda x: sp.log(1 + x), (1,), math.inf),
    "expm1": (lambda x: sp.exp(x) - 1, (1,), math.inf),
    "logit": (lambda x: sp.log(x / (1 - x)), (1,), math.inf),
    "expit": (lambda x: 1 / (1 + sp.exp(-x)), (1,), math.inf),
    "Phi": (lambda x: sp.erfc(-x / sp.sqrt(2)) / 2, (1,), math.inf),
}
EXPONENTIALS = ("exp", "expm1", "expit")


def largest_offset(expressions: Sequence[sp.Expr]) -> sp.Expr:
    """The largest number that stands as a term of its own. SymPy unrolls recurrences that far."""
    return max((abs(expression.as_coeff_Add()[0]) for expression in expressions), default=sp.S.Zero)


def largest_power(exponent: sp.Expr) -> sp.Expr:
    """The largest power to which exp(exponent) raises something, as it does in exp(3*log(x))."""
    terms = [term for term in sp.Add.make_args(exponent) if term.has(sp.log)]
    return max((abs(term.as_coeff_Mul()[0]) for term in terms), default=sp.S.Zero)


def fault(value: sp.Expr) -> str | None:
    """What makes a freshly built value unusable, given that its operands were sound."""
    if value in (sp.oo, -sp.oo):
        return None
    factors = [factor for term in sp.Add.make_args(value) for factor in sp.Mul.make_args(term)]
    for factor in factors:
        if factor.is_Rational and max(abs(factor.p), factor.q) > 10**MAX_MAGNITUDE:
            return f"This gives a number of more than {MAX_MAGNITUDE} digits."
        if factor.is_Pow and largest_offset([factor.exp]) > MAX_ORDER:
            return f"This gives an exponent above {MAX_ORDER}."
        if factor.is_number and not factor.is_Rational and not factor.has(sp.Sum, sp.Integral, sp.Product):
            size = factor.evalf(5)
            if not size.is_Number or not size.is_finite:
                return "This has no finite real value."
            if size and not sp.Float(10) ** -MAX_MAGNITUDE < abs(size) < sp.Float(10) ** MAX_MAGNITUDE:
                return f"This gives a number beyond 1e±{MAX_MAGNITUDE}."
    return None


def can_expand(expression: sp.Basic) -> bool:
    """Whether multiplying everything out is sure to stay small."""
    return _terms(expression) <= MAX_TERMS


def _terms(expression: sp.Basic) -> int:
    counts = [_terms(argument) for argument in expression.args]
    if max(counts, default=1) > MAX_TERMS:
        return MAX_TERMS + 1
    if expression.is_Add:
        return sum(counts)
    if expression.is_Mul:
        return math.prod(counts)
    if expression.is_Pow:
        degree = int(largest_offset([expression.exp]))
        return math.comb(counts[0] + degree - 1, degree) if degree <= 30 else MAX_TERMS + 1
    return 1
