"""Turn an expression into a fast mpmath function, with no generated source and no shared precision."""

import operator
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import mpmath
import sympy as sp

from symglm.symbolic.implicit import Inverse

Number = Any  # an mpmath number; each context has classes of its own
Point = Mapping[sp.Symbol, Number]
Compiled = Callable[[Point], Number]

_RENAMED = {"Abs": "fabs", "LambertW": "lambertw", "ceiling": "ceil", "RisingFactorial": "rf", "FallingFactorial": "ff"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
    sp.And: lambda *parts: all(parts),
    sp.Or: lambda *parts: any(parts),
    sp.Not: operator.not_,
    sp.Min: min,
    sp.Max: max,
    sp.Tuple: lambda *parts: list(parts),
    sp.functions.special.hyper.TupleArg: lambda *parts: list(parts),
    sp.KroneckerDelta: lambda left, right: int(left == right),
    sp.Heaviside: lambda x, middle: middle if x == 0 else int(x > 0),
}
_COSTLY = (sp.gamma, sp.loggamma, sp.factorial, sp.beta, sp.zeta, sp.besseli, sp.besselk, sp.Sum, sp.Integral)
_LARGEST_EXPONENT_BITS = 5000  # beyond this exp() is taken as 0 or infinite: mpmath would run for hours
_TOLERATED_LOSS = 24  # bits that may cancel in a sum
_RETRY_BITS = (64, 256, 1024)  # then it is computed again with so many more


class _State(threading.local):
    def __init__(self) -> None:
        self.context = mpmath.mp.clone()
        self.context._mp, self.context._fp = self.context, mpmath.fp
        self.retry_bits = 0
        self.cancelled = False  # whether a sum has lost all its digits at every precision


_state = _State()


class UnresolvedError(ArithmeticError):
    """A number could not be computed to the digits that were asked for."""


def context() -> Any:
    """This thread's own mpmath context: the precision of the default one is shared by all threads."""
    return _state.context


def compile_expression(expr: sp.Basic, at: Mapping[sp.Symbol, Any]) -> Compiled:
    """A function of the symbols that `at` leaves open, which works at the context's precision when called."""
    return compile_all([expr], at)[0]


def compile_all(expressions: Iterable[sp.Basic], at: Mapping[sp.Symbol, Any]) -> list[Compiled]:
    """Several expressions, with the constants that they share computed once. A value in `at` may be an expression."""
    ctx = context()
    known: dict[sp.Basic, Compiled] = {}

    def build(part: sp.Basic) -> Compiled:
        if part not in known:
            compiled = _compile_node(part, build, at, ctx)
            constant = part.free_symbols <= at.keys()
            known[part] = _remembered(compiled, ctx, once=part.has(*_COSTLY)) if constant else compiled
        return known[part]

    return [build(sp.sympify(expr, strict=True)) for expr in expressions]


def _remembered(compiled: Compiled, ctx: Any, once: bool) -> Compiled:
    """Compute a constant once per precision, so that it can cancel against y near an end of the support."""
    values: dict[int, Number] = {}

    def recall(point: Point) -> Number:
        key = _state.retry_bits if once else ctx.prec
        if key not in values:
            values[key] = compiled(point)
        return values[key]

    return recall


def _compile_node(part: Any, build: Callable[[sp.Basic], Compiled], at: Mapping[sp.Symbol, Any], ctx: Any) -> Compiled:
    if part in at:
        value = at[part]
        return build(value) if isinstance(value, sp.Basic) else lambda point: ctx.convert(value)
    if part.is_Symbol:
        return operator.itemgetter(part)
    if part in (sp.true, sp.false):
        return lambda point: bool(part)
    if part.is_Rational:
        return lambda point: ctx.mpf(part.p) / part.q
    if part.is_Float:
        return lambda point: ctx.mpf(part._mpf_)
    if part.is_Atom:
        return lambda point: _from_sympy(part, ctx)
    if isinstance(part, sp.Piecewise):
        pieces = [(build(value), build(condition)) for value, condition in part.args]
        return lambda point: next((value(point) for value, condition in pieces if condition(point)), ctx.nan)
    if isinstance(part, sp.Sum | sp.Integral):
        from symglm.symbolic.totals.numeric import held_total  # totals and their terms hold each other

        outer = {symbol: build(symbol) for symbol in part.free_symbols}
        return lambda point: held_total(part, {symbol: value(point) for symbol, value in outer.items()})
    if isinstance(part, sp.Subs):
        inner = compile_expression(part.expr, {})
        places = {symbol: build(symbol) for symbol in part.free_symbols}
        places |= {variable: build(place) for variable, place in zip(part.variables, part.point, strict=True)}
        return lambda point: inner({variable: place(point) for variable, place in places.items()})
    if isinstance(part, Inverse):
        return _compile_inverse(part, build, ctx)
    if isinstance(part, sp.Derivative):
        return _compile_derivative(part, build, at, ctx)
    if part.is_Add and (tail := _as_erfc(part)) != part:
        return build(tail)
    if part.is_Add and not part.is_polynomial() and not part.has(sp.Sum, sp.Integral, sp.KroneckerDelta):
        return _careful_sum([build(term) for term in part.args], ctx)
    if part.is_Pow and part.exp.is_Integer:
        base, power = build(part.base), int(part.exp)
        return lambda point: base(point) ** power
    function, arguments = _function_of(part, ctx), [build(argument) for argument in part.args]
    if len(arguments) == 1:
        return lambda point: function(arguments[0](point))
    return lambda point: function(*[argument(point) for argument in arguments])


def _as_erfc(total: sp.Add) -> sp.Expr:
    """2 - erfc(x) and 1 ± erf(x) as one erfc: no precision could make up for what cancels in their tails."""
    number, term = total.as_coeff_Add()
    weight, call = term.as_coeff_Mul()
    if isinstance(call, sp.erfc) and number == -2 * weight:
        return sp.Mul(-weight, sp.erfc(-call.args[0], evaluate=False), evaluate=False)
    if isinstance(call, sp.erf) and abs(number) == abs(weight):
        return sp.Mul(number, sp.erfc(-weight / number * call.args[0], evaluate=False), evaluate=False)
    return total


def _careful_sum(terms: list[Compiled], ctx: Any) -> Compiled:
    """A sum that is computed again at a higher precision if its terms cancel."""

    def lossy(point: Point) -> tuple[Number, Number]:
        values = [term(point) for term in terms]
        total = reduce(operator.add, values)
        return total, max(map(ctx.mag, values)) - ctx.mag(total)

    def careful(point: Point) -> Number:
        total, lost = lossy(point)
        if not lost > _TOLERATED_LOSS or _state.retry_bits:
            return total
        for bits in _RETRY_BITS:
            _state.retry_bits = bits
            try:
                with ctx.extraprec(bits):
                    total, lost = lossy(point)
            finally:
                _state.retry_bits = 0
            if not lost > bits + _TOLERATED_LOSS:
                return total
        _state.cancelled = True
        return total

    return careful


def _compile_derivative(
    part: sp.Derivative, build: Callable[[sp.Basic], Compiled], at: Mapping[sp.Symbol, Any], ctx: Any
) -> Compiled:
    """A derivative that SymPy cannot take, such as that of zeta, by finite differences at raised precision."""
    variables, orders = zip(*part.variable_count, strict=True)
    # Nothing is bound, as a remembered constant would hold too few digits.
    inner = compile_expression(part.expr, {})
    symbols = {symbol: build(symbol) for symbol in part.expr.free_symbols}

    def derivative(point: Point) -> Number:
        here = {symbol: value(point) for symbol, value in symbols.items()}
        return ctx.diff(
            lambda *moved: inner(here | dict(zip(variables, moved, strict=True))),
            [here[variable] for variable in variables],
            [int(order) for order in orders],
        )

    return derivative


def _compile_inverse(part: Inverse, build: Callable[[sp.Basic], Compiled], ctx: Any) -> Compiled:
    """The root, sought over the logarithm of its distance to the ends; NaN where the level is out of reach."""
    level, function, *ends = part.args
    inner, [x] = compile_expression(function.expr, {}), function.variables
    symbols, given = {symbol: build(symbol) for symbol in function.free_symbols}, [build(a) for a in (level, *ends)]

    def root(point: Point) -> Number:
        here = {symbol: value(point) for symbol, value in symbols.items()}
        goal, low, high = (value(point) for value in given)

        def gap(u: Number) -> Number:
            return inner(here | {x: stretched(u, low, high)}) - goal

        reach = next((2**power for power in range(12) if gap(-(2**power)) < 0 < gap(2**power)), None)
        if reach is None:
            return ctx.nan
        near = ctx.findroot(gap, (-reach, reach), "bisect", verify=False, maxsteps=30)
        return stretched(ctx.findroot(gap, (near, near + 1e-9), "secant", verify=False), low, high)

    def stretched(u: Number, low: Number, high: Number) -> Number:
        if ctx.isinf(high):
            return ctx.sinh(u) if ctx.isinf(low) else low + ctx.exp(u)
        return high - ctx.exp(-u) if ctx.isinf(low) else low + (high - low) / (1 + ctx.exp(-u))

    return root


def _function_of(part: Any, ctx: Any) -> Callable[..., Number]:
    def exp(x: Number) -> Number:
        if ctx.mag(x) > _LARGEST_EXPONENT_BITS:
            return ctx.zero if ctx.re(x) < 0 else ctx.inf
        return ctx.exp(x)

    def erfcinv(x: Number) -> Number:
        with ctx.extraprec(min(max(-ctx.mag(x), 0), _LARGEST_EXPONENT_BITS)):
            return ctx.erfinv(1 - x)

    special: dict[type, Callable[..., Number]] = {
        sp.Add: lambda *terms: reduce(operator.add, terms),
        sp.Mul: lambda *factors: reduce(operator.mul, factors),
        sp.Pow: lambda base, power: exp(power * ctx.log(base)) if ctx.mag(power) > 64 else base**power,
        sp.exp: exp,
        sp.erfcinv: erfcinv,
        sp.lowergamma: lambda shape, x: ctx.gammainc(shape, 0, x),
        sp.uppergamma: ctx.gammainc,
        sp.polygamma: lambda order, x: ctx.psi(int(order), x),
        sp.LambertW: lambda x, branch=0: ctx.lambertw(x, int(branch)),
        sp.harmonic: lambda n, power=1: ctx.harmonic(n) if power == 1 else ctx.zeta(power) - ctx.zeta(power, n + 1),
    }
    name = type(part).__name__
    found = (special | _OPERATORS).get(type(part)) or getattr(ctx, _RENAMED.get(name, name), None)
    return found or (lambda *values: _from_sympy(part.func(*[_to_sympy(value, ctx) for value in values]), ctx))


def _to_sympy(value: Number, ctx: Any) -> sp.Expr:
    return sp.Integer(int(value)) if ctx.isint(value) else sp.Float(value, precision=ctx.prec)


def _from_sympy(number: sp.Expr, ctx: Any) -> Number:
    if number.is_infinite or number is sp.nan:
        return {sp.oo: ctx.inf, -sp.oo: -ctx.inf}.get(number, ctx.nan)
    parts = number.evalf(ctx.dps + 3).as_real_imag()
    if not all(part.is_Number for part in parts):
        raise UnresolvedError(f"{number} has no numerical value")
    real, imaginary = (ctx.mpf(sp.Float(part, ctx.dps + 3)._mpf_) for part in parts)
    return ctx.mpc(real, imaginary) if imaginary else real


def real_value(compiled: Compiled, point: Point) -> Number:
    """The value at a point; NaN where there is none, or where it is not real."""
    ctx = context()
    try:
        value = ctx.convert(compiled(point))
    except (ZeroDivisionError, ValueError, TypeError, OverflowError):  # a pole, or a comparison of complex numbers
        return ctx.nan
    except ctx.NoConvergence as error:
        raise UnresolvedError(str(error)) from error
    if isinstance(value, ctx.mpc):
        return value.real if abs(value.imag) <= abs(value.real) * ctx.eps * 2**20 else ctx.nan
    return value


def take_cancellation() -> bool:
    """Whether, since the last call, some sum came out too near 0 for any precision tried."""
    cancelled, _state.cancelled = _state.cancelled, False
    return cancelled


def numeric_value(expr: sp.Basic, at: Mapping[sp.Symbol, Any], digits: int = 30) -> Number:
    """The value of an expression, which may hold a Sum, Integral or Derivative; NaN where it has no real value."""
    with context().workdps(digits + 10):
        return real_value(compile_expression(expr, at), {})
