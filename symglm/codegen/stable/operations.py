"""The operations that a graph may hold: how each is written, what it costs, and its exact value."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from symglm.codegen.routines import functions


@dataclass(frozen=True)
class Operator:
    """An operation that Python has a sign for."""

    template: str
    precedence: int
    function: Callable[..., Any]
    cost: float = 1


@dataclass(frozen=True)
class Function:
    """A function of NumPy, SciPy or `routines.functions`."""

    name: str  # as generated code spells it
    exact: Callable[..., Any]  # takes an mpmath context first
    cost: float  # roughly in array additions
    roundings: float = 4  # its own error, in units of the last place's half
    crosses_zero: bool = False  # near its zeros, the error is absolute
    whole: tuple[int, ...] = ()  # the arguments that are passed as Python integers

    @property
    def function(self) -> Callable[..., Any]:
        module, _, name = self.name.rpartition(".")
        return getattr({"np": np, "special": special, "": functions}[module], name)

    def inputs(self, values: Iterable[Any]) -> list[Any]:
        """The arguments as generated code passes them."""
        return [int(value) if position in self.whole else value for position, value in enumerate(values)]


OPERATORS = {
    "or": Operator("{} | {}", 2, operator.or_),
    "and": Operator("{} & {}", 3, operator.and_),
    "lt": Operator("{} < {}", 1, operator.lt),
    "le": Operator("{} <= {}", 1, operator.le),
    "gt": Operator("{} > {}", 1, operator.gt),
    "ge": Operator("{} >= {}", 1, operator.ge),
    "eq": Operator("{} == {}", 1, operator.eq),
    "ne": Operator("{} != {}", 1, operator.ne),
    "add": Operator("{} + {}", 4, operator.add),
    "sub": Operator("{} - {}", 4, operator.sub),
    "mul": Operator("{} * {}", 5, operator.mul),
    "div": Operator("{} / {}", 5, operator.truediv, 1.25),
    "neg": Operator("-{}", 6, operator.neg),
    "square": Operator("{}**2", 7, lambda x: x * x),
    "power": Operator("{} ** {}", 7, operator.pow, 6),
}
DEAR = 60  # from this cost on, mpmath may take very long over a function of extreme arguments
CONDITIONS = ("or", "and", "not", "lt", "le", "gt", "ge", "eq", "ne", "truth")
CHOICES = ("where", "patch")  # (condition, value if true, value if false); a patch's condition seldom holds
SERIES = ("series", "asymptotic")  # their data is (step, coefficients), for a polynomial in argument**step


def _named(name: str) -> Callable[..., Any]:
    return lambda mp, *args: getattr(mp, name)(*args)


def _exp_tail(mp: Any, x: Any, order: Any) -> Any:
    if abs(x) < 1:
        return mp.hyp1f1(1, order + 1, x) / mp.factorial(order)
    return (mp.exp(x) - sum(x**k / mp.factorial(k) for k in range(int(order)))) / x**order


def _log_tail(mp: Any, x: Any, order: Any) -> Any:
    if abs(x) < 0.5:
        return mp.hyp2f1(1, order, order + 1, -x) / order
    return (-mp.log1p(x) - sum((-x) ** k / k for k in range(1, int(order)))) / (-x) ** order


def _zeta_regular(mp: Any, x: Any, a: Any, order: Any) -> Any:
    with mp.extraprec(max(-mp.mag(x), 0) * (int(order) + 2)):
        return mp.zeta(1 + x, a, int(order)) - (-1) ** order * mp.factorial(order) / x ** (order + 1)


def _lerch(mp: Any, x: Any, s: Any, a: Any, order: Any) -> Any:
    if abs(x) > 0.9:
        raise ValueError("too slow to sum")
    count = int((mp.prec + 20 + 10 * max(-s, 0)) / -mp.log(abs(x), 2)) + 2 if x else 1
    return mp.fsum(x**k * (k + a) ** -s * (-mp.log(k + a)) ** order for k in range(count))


def _step(name: str, *order: int) -> Callable[..., Any]:
    def step(mp: Any, x: Any, size: Any) -> Any:
        with mp.extraprec(min(max(mp.mag(x) - mp.mag(size), 0), 200) if size else 0):
            return getattr(mp, name)(*order, x + size) - getattr(mp, name)(*order, x)

    return step


def _erfcx(mp: Any, x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x) if x < 1e9 else 1 / (x * mp.sqrt(mp.pi))


FUNCTIONS = {
    "not": Function("np.logical_not", lambda mp, x: not x, 1),
    "abs": Function("np.abs", _named("fabs"), 1, 0),
    **{name: Function(f"np.{name}", _named(name), 1, 0) for name in ("sign", "floor", "ceil")},
    "max": Function("np.maximum", lambda mp, a, b: max(a, b), 1, 0),
    "min": Function("np.minimum", lambda mp, a, b: min(a, b), 1, 0),
    "mod": Function("np.mod", lambda mp, a, b: a % b, 20, 1),
    "sqrt": Function("np.sqrt", _named("sqrt"), 2, 1),
    "exp": Function("np.exp", _named("exp"), 4, 2),
    "log": Function("np.log", _named("log"), 4, 2),
    "expm1": Function("np.expm1", _named("expm1"), 5, 2),
    "log1p": Function("np.log1p", _named("log1p"), 5, 2),
    **{name: Function(f"np.{name}", _named(name), 8) for name in ("sinh", "cosh", "tanh", "sin", "cos", "tan")},
    **{
        name: Function(f"np.arc{name[1:]}", _named(name), 8)
        for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
    },
    **{name: Function(f"special.{name}", _named(name), 30, 16) for name in ("erf", "erfc", "erfi", "erfinv", "gamma")},
    "erfcinv": Function("special.erfcinv", lambda mp, x: mp.erfinv(1 - x), 50, 16),
    "erfcx": Function("special.erfcx", _erfcx, 50, 8),
    "loggamma": Function("special.gammaln", lambda mp, x: mp.re(mp.loggamma(x)), 30, 3, True),
    "digamma": Function("special.psi", _named("digamma"), 25, 4, True),
    "trigamma": Function("_trigamma", lambda mp, x: mp.psi(1, x), 50, 6),
    "loggamma_step": Function("_loggamma_step", _step("loggamma"), 130, 16, True),
    "digamma_step": Function("_digamma_step", _step("psi", 0), 120, 16),
    "trigamma_step": Function("_trigamma_step", _step("psi", 1), 150, 16),
    "polygamma": Function("_polygamma", _named("psi"), 400, 16, whole=(0,)),
    "gammainc": Function("special.gammainc", lambda mp, a, x: mp.gammainc(a, 0, x, regularized=True), 200, 256),
    "gammaincc": Function("special.gammaincc", lambda mp, a, x: mp.gammainc(a, x, regularized=True), 200, 256),
    "betainc": Function("special.betainc", lambda mp, a, b, x: mp.betainc(a, b, 0, x, regularized=True), 300, 256),
    "Ei": Function("special.expi", _named("ei"), 100, 64),
    "scaled_expint": Function("_scaled_expint", lambda mp, s, x: mp.expint(s, x) * mp.exp(x), 5000, 64),
    "elliptic_k": Function("special.ellipk", _named("ellipk"), 40, 8),
    "elliptic_e": Function("special.ellipe", _named("ellipe"), 40, 8),
    "besselj": Function("special.jv", _named("besselj"), 300, 64, True),
    "bessely": Function("special.yv", _named("bessely"), 300, 64, True),
    "ive": Function("special.ive", lambda mp, v, x: mp.besseli(v, x) * mp.exp(-abs(x)), 200, 32),
    "i0e": Function("special.i0e", lambda mp, x: mp.besseli(0, x) * mp.exp(-abs(x)), 70, 8),
    "i1e": Function("special.i1e", lambda mp, x: mp.besseli(1, x) * mp.exp(-abs(x)), 70, 8),
    "kve": Function("special.kve", lambda mp, v, x: mp.besselk(v, x) * mp.exp(x), 400, 64),
    **{name: Function(f"special.{name}", _named(name), 300, 256) for name in ("hyp0f1", "hyp2f1")},
    "hyp1f1": Function("_hyp1f1", _named("hyp1f1"), 300, 256),
    "hyper": Function(
        "_hypergeometric", lambda mp, x, p, *b: mp.hyper(b[: int(p)], b[int(p) :], x), 300, 256, whole=(1,)
    ),
    "lambertw": Function("_lambertw", lambda mp, x, k: mp.lambertw(x, int(k)), 300, 16, whole=(1,)),
    "zeta": Function("_zeta", lambda mp, s, a, order: mp.zeta(s, a, int(order)) * a**s, 400, 16, whole=(2,)),
    "zeta_regular": Function("_zeta_regular", _zeta_regular, 600, 64, True, whole=(2,)),
    "lerch": Function("_lerch", _lerch, 5000, 128, whole=(3,)),
    "exp_tail": Function("_exp_tail", _exp_tail, 45, 32, whole=(1,)),
    "log_tail": Function("_log_tail", _log_tail, 45, 64, whole=(1,)),
    "times": Function("_times", lambda mp, a, b: a * b, 5, 1),
}


def cost(op: str) -> float:
    """What one operation on an array costs, roughly in additions."""
    if op in OPERATORS:
        return OPERATORS[op].cost
    if op in FUNCTIONS:
        return FUNCTIONS[op].cost
    return 25 if op in SERIES else 4 if op in CHOICES else 0
