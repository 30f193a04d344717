"""Limits, inverses and comparisons, in bounded time."""

from collections.abc import Callable, Mapping, Sequence

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction, InverseHyperbolicFunction
from sympy.functions.elementary.trigonometric import InverseTrigonometricFunction, TrigonometricFunction

from symglm.codegen import stable
from symglm.errors import SymglmError
from symglm.symbolic import points
from symglm.symbolic.bounded import attempt
from symglm.symbolic.form import ValueSet
from symglm.symbolic.invert import invert
from symglm.symbolic.points import Point
from symglm.symbolic.ranges import limit
from symglm.symbolic.sets import Sets

# Far above what the problems that can be solved take, so that the outcome does not depend on the machine.
SECONDS = 5
_INVERTIBLE = (
    *(sp.exp, sp.log, sp.Abs, sp.LambertW, sp.erf, sp.erfc, sp.erfinv, sp.erfcinv),
    *(TrigonometricFunction, InverseTrigonometricFunction, HyperbolicFunction, InverseHyperbolicFunction),
)


def agree(first: sp.Expr, second: sp.Expr, at: Sequence[Point]) -> bool:
    """Whether two expressions have the same finite value at every point."""
    if first == second:
        return True
    return bool(at) and all(points.close(points.value(first, point), points.value(second, point)) for point in at)


def replaced(expression: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Symbols replaced by values that are free of them, also where a derivative that SymPy cannot take is in them."""
    return expression.subs(values) if expression.has(sp.Derivative) else expression.xreplace(values)


def solved(expression: sp.Expr, value: sp.Symbol, unknown: sp.Symbol, sets: Sets) -> sp.Expr | None:
    """The unknown for which the expression has that value, on the branch in its set; None without a closed form."""
    if expression == unknown:
        return value
    if any(call.has(unknown) and not isinstance(call, _INVERTIBLE) for call in expression.atoms(sp.Function)):
        return None
    if expression.has(sp.sin) and expression.has(sp.cos):
        expression = attempt(lambda: sp.trigsimp(expression), SECONDS) or expression
    found = attempt(lambda: invert({value: expression}, [unknown], sets), SECONDS)
    return None if found is None else found[unknown]


def at_ends(expression: sp.Expr, x: sp.Symbol, values: ValueSet) -> list[sp.Expr | None]:
    """The limits at the low and the high end of an interval, where they are found."""
    return [limit(expression, x, values.low, "+"), limit(expression, x, values.high, "-")]


def has_code(*expressions: sp.Expr) -> bool:
    """Whether NumPy and SciPy have all the functions in some expressions."""
    # These are themselves series, no quicker than the sum that they stand for, and take mpmath minutes to measure.
    series = sp.Tuple(*expressions).atoms(sp.polylog, sp.lerchphi, sp.hyper)
    if any(not isinstance(call, sp.polylog) or not call.args[0].is_Integer for call in series):
        return False
    try:
        for expression in expressions:
            stable.inline(expression, dict.fromkeys(expression.free_symbols, "x"))
    except SymglmError:
        return False
    return True


def by_case(
    change: Callable[[sp.Expr], sp.Expr], expression: sp.Expr, constants: set[sp.Symbol], beside: sp.Basic = sp.true
) -> sp.Expr:
    """Change an expression case by case, where it or what stands `beside` it singles out values of the constants."""
    tests = sp.ordered(sp.Tuple(expression, beside).atoms(sp.Eq, sp.Ne))
    test = next((test for test in tests if test.free_symbols <= constants and test.lhs.is_Symbol), None)
    if test is None:
        return change(expression)
    symbol, value = test.args
    special = by_case(change, expression.subs(symbol, value), constants, beside.subs(symbol, value))
    others = {sp.Eq(symbol, value): sp.false, sp.Ne(symbol, value): sp.true}
    general = by_case(change, expression.xreplace(others), constants, beside.xreplace(others))
    rest = general.args if isinstance(general, sp.Piecewise) else [(general, True)]
    return sp.Piecewise((special, sp.Eq(symbol, value)), *rest)


def with_plain_exponents(expression: sp.Expr) -> sp.Expr:
    """Products of powers as single powers with factored exponents, so that equal ones are computed once."""
    merged = sp.powsimp(expression, combine="exp", deep=True)
    return merged.replace(sp.exp, lambda exponent: sp.exp(sp.factor(exponent)))
