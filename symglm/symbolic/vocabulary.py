"""The allow-list of functions and constants, and the limits that keep SymPy's automatic evaluation quick."""

import math
from collections.abc import Callable, Iterable, Sequence

import sympy as sp

MAX_MAGNITUDE = 330  # numbers lie within 10**±330, a little beyond double precision
MAX_ORDER = 1000  # of a number in an exponent, or in an argument of the gamma function and its kin
MAX_SPECIAL_ORDER = 100  # of a number in an argument of any other special function
MAX_ROOT = 10_000  # of the denominator of an exponent that applies to a number
MAX_DEGREE = 200  # of a sum, were its inner sums multiplied out
MAX_TERMS = 400  # of an expansion

CONSTANTS: dict[str, sp.Basic] = {
    "pi": sp.pi,
    "E": sp.E,
    "e": sp.E,
    "EulerGamma": sp.EulerGamma,
    "oo": sp.oo,
    "inf": sp.oo,
    "True": sp.true,
    "False": sp.false,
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
    "ln": "log",
    "abs": "Abs",
    "min": "Min",
    "max": "Max",
    "ceil": "ceiling",
    "lambertw": "LambertW",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arcsinh": "asinh",
    "arctanh": "atanh",
    "Gamma": "gamma",
    "lgamma": "loggamma",
    "gammaln": "loggamma",
    "Beta": "beta",
    "choose": "binomial",
    "comb": "binomial",
    "rf": "RisingFactorial",
    "ff": "FallingFactorial",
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
    "expit": (lambda x: 1 / (1 + sp.exp(-x)), (1,), MAX_ORDER),
    "Phi": (lambda x: sp.erfc(-x / sp.sqrt(2)) / 2, (1,), math.inf),
}
EXPONENTIALS = ("exp", "expm1", "expit")


def largest_offset(expressions: Sequence[sp.Expr]) -> sp.Expr:
    """The largest number that stands as a term of its own. SymPy unrolls recurrences that far."""
    return max((abs(expression.as_coeff_Add()[0]) for expression in expressions), default=sp.S.Zero)


def largest_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """A bound on the numbers to which base**exponent can come to raise anything, as exp(3*log(x)) raises x to 3."""
    sizes = [sp.S.Zero]
    for factor in sp.Mul.make_args(base):
        inner, power = factor.as_base_exp()
        size, logarithmic = _coefficient(sp.Mul(power, exponent))
        sizes += [size] * (inner is not sp.E or logarithmic)
    return max(sizes)


def deepest_root(powers: Iterable[tuple[sp.Expr, sp.Expr]]) -> int:
    """The common denominator of the exponents that fall on numbers, in a product of (base, exponent)."""
    denominators = [1]
    for base, exponent in powers:
        for inner, power in (factor.as_base_exp() for factor in sp.Mul.make_args(base)):
            total = sp.Mul(power, exponent)
            if inner is sp.E:  # exp(c*log(2)) is 2^c
                logs = {log: sp.Dummy() for log in total.atoms(sp.log) if log.is_number}
                total = sp.Tuple(*(term.xreplace(logs) for term in sp.Add.make_args(total) if term.has(*logs)))
            if inner.is_Rational or inner is sp.E:
                denominators += [number.q for number in total.atoms(sp.Rational)]
    return math.lcm(*denominators)


def _degree(expression: sp.Expr) -> int:
    if expression.is_Add or expression.is_Mul:
        return (max if expression.is_Add else sum)(map(_degree, expression.args))
    if expression.is_Pow:
        return _degree(expression.base) * max(int(largest_offset([expression.exp])), 1)
    return int(not expression.is_number)


def _coefficient(expression: sp.Expr) -> tuple[sp.Expr, bool]:
    """The largest coefficient once products are multiplied out, and whether a term then has a logarithm as a factor."""
    if expression.is_Add or expression.is_Mul:
        sizes, logarithmic = zip(*map(_coefficient, expression.args), strict=True)
        return max(sizes) if expression.is_Add else sp.Mul(*sizes), any(logarithmic)
    return abs(expression) if expression.is_Number else sp.S.One, isinstance(expression, sp.log)


def fault(value: sp.Expr) -> str | None:
    """What makes a freshly built value unusable, given that its operands were sound."""
    if value in (sp.oo, -sp.oo):
        return None
    if isinstance(value, sp.Sum | sp.Integral | sp.Product) and not value.free_symbols:
        return "This is a plain number. Write its value, or leave it out and pass normalize=True."
    if value.is_Add and _degree(value) > MAX_DEGREE:
        return f"This sum has a degree above {MAX_DEGREE}. Declare large exponents in fixed."
    factors = [factor for term in sp.Add.make_args(value) for factor in sp.Mul.make_args(term)]
    for factor in factors:
        if factor.is_Rational and max(abs(factor.p), factor.q) > 10**MAX_MAGNITUDE:
            return f"This gives a number of more than {MAX_MAGNITUDE} digits."
        if factor.is_Pow and largest_offset([factor.exp]) > MAX_ORDER:
            return f"This gives an exponent above {MAX_ORDER}."
        if factor.is_number and not factor.is_Rational:
            size = factor.evalf(5)
            if not size.is_Number or not size.is_finite:
                return "This has no finite real value."
            if size and not sp.Float(10) ** -MAX_MAGNITUDE < abs(size) < sp.Float(10) ** MAX_MAGNITUDE:
                return f"This gives a number beyond 1e±{MAX_MAGNITUDE}."
    return None


def can_expand(expression: sp.Basic) -> bool:
    """Whether multiplying everything out is sure to stay small."""
    if _terms(expression) <= MAX_TERMS:
        return True
    # In a few symbols, most products of terms fall together.
    count = len(expression.free_symbols)
    return expression.is_rational_function() is True and math.comb(_degree(expression) + count, count) <= 10 * MAX_TERMS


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
