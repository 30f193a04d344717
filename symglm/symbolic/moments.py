"""What follows from a(η): its derivatives, their values at removable singularities, and the canonical link."""

from collections.abc import Sequence
from functools import lru_cache

import sympy as sp

from symglm.symbolic import points, vector
from symglm.symbolic.declare import fresh_name, indexed, scope
from symglm.symbolic.form import Density, Natural
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.invert import invert
from symglm.symbolic.logs import exponential, factored, split_log
from symglm.symbolic.normalization import held_log_partition
from symglm.symbolic.parse import INDEX
from symglm.symbolic.points import Point
from symglm.symbolic.ranges import limit
from symglm.symbolic.separate import Variables
from symglm.symbolic.sets import REALS, interval
from symglm.symbolic.tidy import combined, compact, shortest, tidy
from symglm.symbolic.totals import numeric_value


class _Evaluated:
    """SymPy's own `evalf` of an infinite sum or an integral can be slow, or wrong without a sign."""

    def _eval_evalf(self: sp.Expr, prec: int) -> sp.Float | None:
        return None if self.free_symbols else _number(self, max(prec, 150))


class NumericSum(_Evaluated, sp.Sum):
    """A Sum with no closed form, which `evalf` adds up numerically."""


class NumericIntegral(_Evaluated, sp.Integral):
    """An Integral with no closed form, which `evalf` integrates numerically."""


@lru_cache(maxsize=64)
def _number(total: sp.Expr, bits: int) -> sp.Float:
    return sp.Float(numeric_value(total, {}, bits * 3 // 10), precision=bits)


def base_measure(density: Density, log_b: sp.Expr) -> sp.Expr:
    """b(y), keeping factors such as binomial(n, y) as the user wrote them."""
    if density.classes:
        sums = vector.Sums()
        outside, inside = sums.lift(log_b).as_independent(*sums.bodies, as_Add=True)
        body = sp.expand_mul(inside).xreplace(sums.bodies)
        factors = sp.Product(sums.restore(exponential(body)), (INDEX, 1, density.classes.count)) if body != 0 else 1
        return exponential(outside) * factors
    written = sp.Mul(*(f for f in sp.Mul.make_args(density.expression) if not f.has(*density.params, sp.Piecewise)))
    probes = points.probe(Variables.of(density).sets)
    written *= points.sign(written, probes) or 1 / written
    return shortest(written * exponential(tidy(log_b - split_log(written, probes), probes)), exponential(log_b))


def derivatives(density: Density, natural: Natural) -> tuple[tuple[sp.Expr, ...], sp.ImmutableMatrix]:
    """∇a and ∇²a. For a vector family they are the entries k and (k, l)."""
    if density.classes:
        base = natural.eta_symbols[0].base
        mean = vector.partial(natural.a, base, INDEX)
        return (mean,), sp.ImmutableMatrix([vector.partial(mean, base, vector.OTHER_INDEX)])
    if density.variance is not None:
        [(symbol, mean)] = natural.params_of_eta.items()
        return (mean,), sp.ImmutableMatrix([density.variance.subs(symbol, mean)])
    probes = _probes(density, natural)
    gradient = [natural.a.diff(symbol) for symbol in natural.eta_symbols]
    if gradient[1:] and sp.Tuple(*gradient).has(sp.Derivative):
        # SymPy gets mixed derivatives by the order of a special function wrong, so these come from a's definition.
        held = held_log_partition(natural, natural.eta_symbols, Variables.of(density))
        gradient = [held.diff(symbol) for symbol in natural.eta_symbols]
    hessian = [[_short(part.diff(symbol), probes) for symbol in natural.eta_symbols] for part in gradient]
    return tuple(_short(part, probes) for part in gradient), sp.ImmutableMatrix(hessian)


def evaluable(expression: sp.Expr, density: Density, natural: Natural) -> sp.Expr:
    """The expression with a value all over η's domain: removable singularities filled, and held totals computable."""
    if density.classes or expression.has(Inverse):
        return expression
    if expression.has(sp.Sum, sp.Integral):
        return expression.replace(sp.Sum, NumericSum).replace(sp.Integral, NumericIntegral)
    pieces = [
        (filled, sp.Eq(symbol, place))
        for symbol, place in _holes(expression, density, natural)
        if (filled := limit(expression, symbol, place, "+")) is not None and not filled.has(sp.oo, -sp.oo)
    ]
    return sp.Piecewise(*pieces, (expression, True))


def mean_symbols(density: Density, natural: Natural) -> tuple[sp.Expr, ...]:
    """Names for the entries of E[T]."""
    taken = [*map(str, density.fixed), *(str(getattr(symbol, "base", symbol)) for symbol in natural.eta_symbols)]
    if density.classes:
        return (indexed(fresh_name(("mu", "m"), scope(density)), interval(sp.S.Zero, sp.oo))[INDEX],)
    stem, count = fresh_name(("mu", "m"), taken), len(natural.eta)
    return tuple(sp.Symbol(stem if count == 1 else f"{stem}{i + 1}", real=True) for i in range(count))


def canonical_link(density: Density, natural: Natural, mean: Sequence[sp.Expr]) -> tuple[sp.Expr, ...] | None:
    """η in `mean_symbols`, or None if no closed form is found."""
    names = mean_symbols(density, natural)
    if density.classes:
        return _vector_link(natural, mean[0], names[0]) if density.classes.baseline else None
    if density.variance is not None:
        return (natural.eta[0].subs(next(iter(density.params)), names[0]),)
    if sp.Tuple(*mean).has(sp.Sum, sp.Integral, sp.Derivative):
        return None
    variables = Variables.of(density)
    sets = variables.declared
    probes, levels = points.probe(sets), [sp.Dummy(real=True) for _ in names]
    in_params = dict(zip(natural.eta_symbols, natural.eta, strict=True))
    equations = {level: tidy(part.xreplace(in_params), probes) for level, part in zip(levels, mean, strict=True)}
    if (inverse := invert(equations, list(variables.params), sets)) is None:
        return None
    mapped = points.extended(probes, equations)
    links = (combined(tidy(eta.subs(inverse), mapped)) for eta in natural.eta)
    return tuple(link.xreplace(dict(zip(levels, names, strict=True))) for link in links)


def _vector_link(natural: Natural, mean: sp.Expr, name: sp.Indexed) -> tuple[sp.Expr] | None:
    """Whatever all classes share cancels from the ratio of a class's mean to the baseline's."""
    sums, ratio = vector.Sums(), sp.Dummy(positive=True)
    eta, lifted = sums.entry(natural.eta_symbols[0].base), sums.lift(mean)
    relative = sp.cancel(lifted / lifted.subs(eta, 0))
    inverse = invert({ratio: relative}, [eta], {eta: REALS}) if relative.free_symbols == {eta} else None
    return None if inverse is None else (inverse[eta].subs(ratio, name / name.base[1]),)


def _probes(density: Density, natural: Natural) -> list[dict]:
    variables = Variables.of(density)
    declared = points.probe(variables.declared)
    return points.extended(declared, dict(zip(natural.eta_symbols, natural.eta, strict=True)))


def _short(expression: sp.Expr, probes: Sequence[Point]) -> sp.Expr:
    if roots := {root: sp.Dummy() for root in expression.atoms(Inverse)}:
        return factored(expression.xreplace(roots)).xreplace({symbol: root for root, symbol in roots.items()})
    return expression if expression.has(sp.Sum, sp.Integral, sp.Derivative) else compact(expression, probes)


def _holes(expression: sp.Expr, density: Density, natural: Natural) -> list[tuple[sp.Symbol, sp.Expr]]:
    """Single values of an η, inside its interval, at which the formula gives no number."""
    typical = _probes(density, natural)[: points.TYPICAL]
    divisors = [power.base for power in expression.atoms(sp.Pow) if power.exp.is_negative]
    holes = []
    for symbol, values in zip(natural.eta_symbols, natural.eta_sets, strict=True):
        # A divisor vanishes where it is linear and 0, or as exp(u) - 1 does, where the u inside it is.
        inner = [part for divisor in divisors for f in divisor.atoms(sp.Function) for part in f.args]
        lines = [(part, part.diff(symbol)) for part in (*divisors, *inner) if isinstance(part, sp.Expr)]
        places = {sp.expand(symbol - part / slope) for part, slope in lines if slope != 0 and not slope.has(symbol)}
        for place in sp.ordered({place for place in places if not place.has(*natural.eta_symbols)} | {sp.S.Zero}):
            inside = all(points.value(gap, p) > 0 for gap in (place - values.low, values.high - place) for p in typical)
            if inside and expression.subs(symbol, place).has(sp.nan, sp.zoo):
                holes.append((symbol, place))
    return holes
