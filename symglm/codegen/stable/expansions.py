"""The coefficients of power series and asymptotic series, exactly."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache

import sympy as sp

Coefficients = tuple[Fraction, ...]
_TERMS = 18


def _exact(value: sp.Expr) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _series(term: Callable[[int], Fraction]) -> Coefficients:
    return tuple(term(k) for k in range(_TERMS))


def _bernoulli(n: int) -> Fraction:
    return _exact(sp.bernoulli(n))


# Functions of the form x**power × (a series in x**2), by their power.
EVEN_OR_ODD = {"cos": 0, **dict.fromkeys(("sin", "tan", "asin", "atan", "asinh", "erf", "erfi"), 1)}


@cache
def taylor(name: str) -> Coefficients:
    """The series of one of EVEN_OR_ODD; that of an error function is to be multiplied by 2/√π."""
    x, unit = sp.Symbol("x"), sp.sqrt(sp.pi) / 2 if name.startswith("erf") else 1
    return _series(lambda k: _exact(unit * getattr(sp, name).taylor_term(2 * k + EVEN_OR_ODD[name], x).subs(x, 1)))


def lambert() -> Coefficients:
    """W(x) / x, in x."""
    return _series(lambda k: Fraction((-k - 1) ** k, math.factorial(k + 1)))


def erfcx() -> Coefficients:
    """√π x erfcx(x), in 1/x²."""
    return _series(lambda k: Fraction(math.prod(range(1, 2 * k, 2)), (-2) ** k))


def stirling(order: int) -> Coefficients:
    """A derivative of what Stirling's formula leaves of log Γ(x), times x**(order + 1), in 1/x²."""
    return _series(
        lambda k: (-1) ** order * _bernoulli(2 * k + 2) * math.factorial(2 * k + order) / math.factorial(2 * k + 2)
    )


def bessel_near_zero(order: Fraction) -> Coefficients:
    """Γ(order + 1) I(order, x) / (x/2)**order, in x²."""
    return _series(lambda k: 1 / math.prod((4 * j * (order + j) for j in range(1, k + 1)), start=Fraction(1)))


def bessel_far(order: Fraction, sign: int) -> Coefficients:
    """In 1/x: √(2πx) exp(−x) I(order, x) for sign −1, and √(2x/π) exp(x) K(order, x) for sign 1."""
    steps = [sign * (4 * order**2 - (2 * j - 1) ** 2) / (8 * j) for j in range(1, _TERMS)]
    return _series(lambda k: math.prod(steps[:k], start=Fraction(1)))
