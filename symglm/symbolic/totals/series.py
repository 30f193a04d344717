"""Sums in closed form: written out, or recognised as a hypergeometric, Lerch or Abel series."""

from collections import Counter

import sympy as sp

from symglm.symbolic.form import ValueSet
from symglm.symbolic.totals.algebra import Algebra, Shape, exponential
from symglm.symbolic.totals.pieces import break_points, irregular_head
from symglm.symbolic.totals.total import Total, added, affine, apply_polynomial, term_by_term, without_polynomial

ZERO, ONE = sp.S.Zero, sp.S.One
Parts = dict[sp.Expr, sp.Expr]

_MOST_WRITTEN_OUT = 30


def series(term: sp.Expr, y: sp.Symbol, support: ValueSet, algebra: Algebra) -> Total | None:
    """The sum over a discrete set."""
    low, high, step = support.low, support.high, support.step
    if support.members is not None or step is None:
        return _written_out(term, y, list(support.members or ()))
    if low.is_infinite and high.is_infinite:
        centre = next((kink for kink in break_points(term, y) if (kink / step).is_integer), ZERO)
        sides = (_from(term, y, centre + side, side, sp.oo, algebra) for side in (step, -step))
        return added([_written_out(term, y, [centre]), *sides])
    if low.is_infinite:
        return _from(term, y, high, -step, sp.oo, algebra)
    last = sp.oo if high.is_infinite else sp.cancel((high - low) / step)
    if last.is_Integer and last < _MOST_WRITTEN_OUT:
        return _written_out(term, y, [low + step * k for k in range(last + 1)])
    head = irregular_head(term, y, low, step)
    if last != sp.oo and not (last.is_integer and algebra.nonnegative(last - len(head))):
        return None
    first = [_written_out(term, y, head)] if head else []
    return added([*first, _from(term, y, low + step * len(head), step, last - len(head), algebra)])


def _written_out(term: sp.Expr, y: sp.Symbol, members: list[sp.Expr]) -> Total:
    return Total(sp.Add(*(term.subs(y, member) for member in members)), (), ("writing the terms out",))


def _from(term: sp.Expr, y: sp.Symbol, start: sp.Expr, step: sp.Expr, last: sp.Expr, algebra: Algebra) -> Total | None:
    k = algebra.variable(ZERO, last, discrete=True)
    return _series(term.xreplace({y: start + step * k}), k, algebra)


def _series(term: sp.Expr, k: sp.Symbol, algebra: Algebra) -> Total | None:
    shape = algebra.shape(term, k)
    if shape.constant == 0:
        return Total(ZERO, (), ())
    if found := without_polynomial(shape, k):
        polynomial, parts = found
        ratio = algebra.tidy(sp.exp(parts.pop(k, ZERO)))
        for rule in (_lerch, _hypergeometric):
            if total := rule(polynomial, ratio, parts, algebra):
                return total.times(shape.constant)
    return _abel(shape, k, algebra) or term_by_term(shape, algebra, lambda part: _series(part, k, algebra))


def _lerch(polynomial: sp.Poly, z: sp.Expr, parts: Parts, algebra: Algebra) -> Total | None:
    """Terms z**k / (k + c)**s, which give zeta and the polylogarithm."""
    k = polynomial.gen
    if len(parts) != 1:
        return None
    ((part, power),) = parts.items()
    line = affine(part.args[0], k) if isinstance(part, sp.log) else None
    if line is None or not algebra.positive(*line):
        return None
    c, last = line[1] / line[0], algebra.sets[k].high
    whole = c.is_Integer and c < _MOST_WRITTEN_OUT
    if last != sp.oo and not (whole and z == 1):
        return None
    if power == -1 and c.is_Rational and not whole:
        return None  # the term ratio finds an elementary function

    def total(s: sp.Expr) -> sp.Expr:
        if not whole:
            return sp.zeta(s, c) if z == 1 else sp.lerchphi(z, s, c)
        full = sp.harmonic(last + c, s) if last != sp.oo else sp.zeta(s) if z == 1 else sp.polylog(s, z)
        return (full - sp.Add(*(z**n / sp.Integer(n) ** s for n in range(1, c)))) / z**c

    shifted = sp.Poly(polynomial.as_expr().xreplace({k: k - c}), k)
    value = line[0] ** power * sp.Add(*(factor * total(-power - degree) for (degree,), factor in shifted.terms()))
    needs = () if last != sp.oo else (-power - polynomial.degree() - 1,) if z == 1 else (1 - z,)
    return Total(value, needs, ("the zeta series" if z == 1 else "the polylogarithm series",))


def _hypergeometric(polynomial: sp.Poly, z: sp.Expr, parts: Parts, algebra: Algebra) -> Total | None:
    """Terms whose ratio is rational in k."""
    k = polynomial.gen
    found = _term_ratio(parts, k)
    if found is None:
        return None
    upper, lower, scale = found
    z, last, w = algebra.tidy(z * scale), algebra.sets[k].high, sp.Dummy("w")
    first = exponential(sp.Add(*(power * part for part, power in parts.items())).xreplace({k: ZERO}))
    needs: tuple[sp.Expr, ...] = ()
    if last == sp.oo:
        function = _known_series(upper, lower, w)
        if len(upper) > len(lower) + 1:
            return Total(ONE, (ZERO,), ("the ratio test",))
        if len(upper) == len(lower) + 1:
            needs = (sum(lower) - sum(upper) - polynomial.degree(),) if z == 1 else (1 - z, 1 + z)
    elif upper == [1] and not lower and z == 1:
        return Total(first * sp.summation(polynomial.as_expr(), (k, 0, last)), (), ("the sums of powers",))
    elif (function := _partial_series(upper, lower, w, last)) is None:
        return None
    if z == 1 and any(algebra.nonnegative(-need) for need in needs):
        return Total(ONE, needs, ("Gauss's test",))
    value = apply_polynomial(polynomial, lambda f: w * f.diff(w), function)
    value = value.replace(sp.hyper, lambda a, b, _: _other_series(list(a), list(b), w, z, algebra)).xreplace({w: z})
    if value.has(sp.hyper, sp.meijerg, sp.exp_polar, sp.I, sp.nan, sp.zoo):
        return None
    return Total(first * value, needs, ("the hypergeometric term ratio",))


def _term_ratio(parts: Parts, k: sp.Symbol) -> tuple[list[sp.Expr], list[sp.Expr], sp.Expr] | None:
    """a, b and z for which term k + 1 is term k times z * prod(k + a) / (prod(k + b) * (k + 1))."""
    roots: Counter[sp.Expr] = Counter({ONE: 1})
    scale = ONE
    for part, power in parts.items():
        if not (isinstance(part, sp.log) and power.is_Integer):
            return None
        is_gamma = isinstance(part.args[0], sp.gamma)
        line = affine(part.args[0].args[0] if is_gamma else part.args[0], k)
        if line is None or (is_gamma and not (line[0].is_Integer and abs(line[0]) < 10)):
            return None
        slope, intercept = line
        if not is_gamma:
            factors = {slope: 1, ZERO: -1}
        else:
            factors = dict.fromkeys(range(slope), 1) if slope > 0 else dict.fromkeys(range(slope, 0), -1)
        for offset, exponent in factors.items():
            roots[sp.expand((intercept + offset) / slope)] += exponent * int(power)
            scale *= slope ** (exponent * power)
    return list(sp.ordered((+roots).elements())), list(sp.ordered((-roots).elements())), scale


def _known_series(upper: list[sp.Expr], lower: list[sp.Expr], w: sp.Symbol) -> sp.Expr:
    """The hypergeometric function, in simpler ones where it is one of the classical series or a tail of one."""
    if not lower and len(upper) < 2:
        return (1 - w) ** -upper[0] if upper else sp.exp(w)
    if not upper and len(lower) == 1:
        return sp.gamma(lower[0]) * w ** ((1 - lower[0]) / 2) * sp.besseli(lower[0] - 1, 2 * sp.sqrt(w))
    start = min((b - 1 for b in lower if b.is_Integer and 1 < b < _MOST_WRITTEN_OUT), default=None)
    if 1 in upper and start:
        a, b = ([value - start for value in values] for values in (upper, lower))
        a.remove(1 - start)
        b.remove(ONE)

        def term(n: int) -> sp.Expr:
            return sp.prod(sp.rf(value, n) for value in a) / sp.prod(sp.rf(value, n) for value in (*b, ONE)) * w**n

        if term(start) != 0 and not term(start).has(sp.zoo, sp.nan):
            return (_known_series(a, b, w) - sp.Add(*map(term, range(start)))) / term(start)
    if upper == [1] and len(lower) == 1:
        return (lower[0] - 1) * w ** (1 - lower[0]) * sp.exp(w) * sp.lowergamma(lower[0] - 1, w)
    return sp.hyper(upper, lower, w)


def _partial_series(upper: list[sp.Expr], lower: list[sp.Expr], w: sp.Symbol, last: sp.Expr) -> sp.Expr | None:
    """The sum of the terms up to `last`, if the series ends there by itself or has known partial sums."""
    if -last in upper:
        return _known_series(upper, lower, w)
    if not lower and upper == [1]:
        return (1 - w ** (last + 1)) / (1 - w)
    if not lower and not upper:
        return sp.exp(w) * sp.uppergamma(last + 1, w) / sp.gamma(last + 1)
    if -last - 1 in upper:
        beyond = sp.prod(_rising(a, last + 1) for a in upper) / sp.prod(_rising(b, last + 1) for b in (*lower, ONE))
        return _known_series(upper, lower, w) - beyond * w ** (last + 1)
    return None


def _rising(x: sp.Expr, count: sp.Expr) -> sp.Expr:
    """x (x + 1) ... (x + count - 1), in gamma functions that are away from their poles."""
    falling = sp.expand(x + count).is_nonpositive
    return (-1) ** count * sp.rf(1 - x - count, count) if falling else sp.gamma(x + count) / sp.gamma(x)


def _other_series(upper: list[sp.Expr], lower: list[sp.Expr], w: sp.Symbol, z: sp.Expr, algebra: Algebra) -> sp.Expr:
    """Gauss's and Vandermonde's theorems at 1, and elsewhere SymPy's reduction to named functions."""
    if z != 1 or (len(upper), len(lower)) != (2, 1):
        return sp.hyperexpand(sp.hyper(upper, lower, w)) if len(upper) + len(lower) <= 3 else sp.hyper(upper, lower, w)
    (a, b), (c,) = upper, lower
    if algebra.positive(c):
        return sp.gamma(c) * sp.gamma(c - a - b) / (sp.gamma(c - a) * sp.gamma(c - b))
    for ending, other in ((a, b), (b, a)):
        if ending.is_integer and algebra.positive(1 - c + ending):
            # (c - other)_n / (c)_n with n = -ending, each product read from its far end.
            return sp.rf(1 - c + other + ending, -ending) / sp.rf(1 - c + ending, -ending)
    return sp.hyper(upper, lower, w)


def _abel(shape: Shape, k: sp.Symbol, algebra: Algebra) -> Total | None:
    """Terms (k + r)**(k - 1) * z**k / k!, whose sum is exp(r*t) / r where t * exp(-t) = z, by Lagrange inversion."""
    lines = [affine((part / k).args[0], k) for part in shape.parts if isinstance(part / k, sp.log)]
    if len(lines) != 1 or lines[0] is None or not algebra.positive(*lines[0]) or algebra.sets[k].high != sp.oo:
        return None
    r = lines[0][1] / lines[0][0]
    left = algebra.shape(shape.rest * sp.exp(shape.exponent) * sp.gamma(k + 1) / (k + r) ** (k - 1), k)
    found = without_polynomial(left, k)
    if found is None or not found[1].keys() <= {k}:
        return None
    z, t = sp.exp(found[1].get(k, ZERO)), sp.Dummy("t")
    root = algebra.tidy(-sp.LambertW(-z))
    value = apply_polynomial(found[0], lambda f: t / (1 - t) * f.diff(t), sp.exp(r * t) / r).xreplace({t: root})
    need = sp.exp(-1) - z if root.has(sp.LambertW) else 1 - root
    return Total(shape.constant * left.constant * value, (need,), ("Lagrange inversion",))
