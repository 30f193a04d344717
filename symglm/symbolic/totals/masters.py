"""The few integrals that all others are brought to, each with its condition of convergence."""

import sympy as sp

from symglm.symbolic.totals.algebra import Algebra, Shape
from symglm.symbolic.totals.total import Total, affine, apply_polynomial, without_polynomial

ZERO, ONE = sp.S.Zero, sp.S.One


def master_integral(shape: Shape, x: sp.Symbol, algebra: Algebra) -> Total | None:
    """The integral over x's set, which is (0, 1), (0, oo) or the whole line."""
    low, high = algebra.sets[x].low, algebra.sets[x].high
    total = None
    if low == 0 and shape.rest == 1:
        parts = dict(shape.parts)
        a = parts.pop(sp.log(x), ZERO) + 1
        total = (_on_half_line if high == sp.oo else _on_unit_interval)(a, parts, x, algebra)
    elif (low, high) == (0, sp.oo):
        total = _with_logarithms(shape, x, algebra)
    total = total or _gaussian(shape, x, low, high, algebra)
    return total and total.times(shape.constant)


def _with_logarithms(shape: Shape, x: sp.Symbol, algebra: Algebra) -> Total | None:
    """Each factor log(x) is a derivative with respect to the power of x."""
    a, logarithm, parts = sp.Dummy(real=True), sp.Dummy(), dict(shape.parts)
    polynomial = shape.rest.xreplace({sp.log(x): logarithm})
    if polynomial.has(x) or not polynomial.is_polynomial(logarithm):
        return None
    actual = {a: parts.pop(sp.log(x), ZERO) + 1}
    total = _on_half_line(a, parts, x, algebra)
    if total is None or total.value.has(sp.besselk):
        return None
    value = apply_polynomial(sp.Poly(polynomial, logarithm), lambda f: f.diff(a), algebra.tidy(total.value))
    return Total(value.xreplace(actual), tuple(need.xreplace(actual) for need in total.needs), total.steps)


def _monomial(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """b and c, if the expression is b * x**c."""
    coefficient, held = expr.as_independent(x, as_Add=False)
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(held)]
    if any(base != x or power.has(x) for base, power in powers):
        return None
    return coefficient, sp.Add(*(power for _, power in powers))


def _binomial(parts: dict[sp.Expr, sp.Expr], x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr] | None:
    """p, q, c and d, if the parts make up (p + q * x**c)**d. Factoring may have taken the base apart."""
    if len(set(parts.values())) != 1 or not all(isinstance(part, sp.log) for part in parts):
        return None
    p, held = sp.expand(sp.Mul(*(part.args[0] for part in parts))).as_independent(x, as_Add=True)
    monomial = _monomial(sp.factor_terms(held), x)
    return (p, *monomial, next(iter(parts.values()))) if monomial and p != 0 else None


def _on_half_line(a: sp.Expr, parts: dict[sp.Expr, sp.Expr], x: sp.Symbol, algebra: Algebra) -> Total | None:
    """The integral of x**(a - 1) * exp(parts) from 0 to infinity."""
    if not parts:
        return Total(ONE, (ZERO,), ("the integral of a power",))
    monomials = [_monomial(part, x) for part in parts]
    if all(monomials):
        rates = {found[1]: -rate for found, rate in zip(monomials, parts.values(), strict=True) if found}
        (c, b), *more = rates.items()
        if not (direction := algebra.sign(c)):
            return None
        if not more:
            return Total(sp.gamma(a / c) / (direction * c * b ** (a / c)), (b, a * direction), ("the gamma integral",))
        if list(rates) == [c, -c] and algebra.positive(b, d := rates[-c]):
            value = 2 * (d / b) ** (a / (2 * c)) * sp.besselk(a / c, 2 * sp.sqrt(b * d)) / (direction * c)
            return Total(value, (), ("the Bessel K integral",))
        return None
    if found := _binomial(parts, x):
        p, q, c, d = found
        if algebra.positive(p, q) and (direction := algebra.sign(c)):
            value = p**d * (p / q) ** (a / c) * sp.beta(a / c, -d - a / c) / (direction * c)
            return Total(value, (a * direction, -d - a / c), ("the beta integral",))
    rate = -parts.get(x, ZERO)
    others = {part: power for part, power in parts.items() if part != x}
    if others == {sp.log(sp.exp(x) - 1): -1}:
        return Total(sp.gamma(a) * sp.zeta(a, rate + 1), (a - 1, rate + 1), ("the Bose integral",))
    found = _binomial(others, x)
    if a == 1 and algebra.positive(rate) and found and found[2] == 1 and algebra.positive(*found[:2]):
        p, q, _, d = found
        if not (d.is_Integer and d > 0):
            value = q**d * sp.exp(rate * p / q) * sp.uppergamma(d + 1, rate * p / q) / rate ** (d + 1)
            return Total(value, (), ("the incomplete gamma integral",))
    return None


def _on_unit_interval(a: sp.Expr, parts: dict[sp.Expr, sp.Expr], x: sp.Symbol, algebra: Algebra) -> Total | None:
    """The integral of x**(a - 1) * exp(parts) from 0 to 1."""
    b = parts.pop(sp.log(1 - x), ZERO) + 1
    if not parts:
        return Total(1 / a if b == 1 else sp.beta(a, b), (a, b), ("the beta integral",))
    if b == 1 and (found := _binomial(parts, x)) and a == found[2] and algebra.positive(a, found[0]):
        p, q, _, d = found
        if algebra.positive(p + q):
            value = sp.log(1 + q / p) if d == -1 else ((p + q) ** (d + 1) - p ** (d + 1)) / (d + 1)
            return Total(value / (q * a), (), ("the integral of a power",))
    if list(parts) != [x] or all(power.is_Integer and power > 0 for power in (a, b)):
        return None
    rate = parts[x]
    if b == 1 and algebra.positive(-rate):
        return Total(sp.lowergamma(a, -rate) / (-rate) ** a, (a,), ("the incomplete gamma integral",))
    if sp.expand(a - b) == 0 and (algebra.sign(rate) or a == sp.S.Half):
        size = rate * (algebra.sign(rate) or 1)
        bessel = size ** (sp.S.Half - a) * sp.besseli(a - sp.S.Half, size / 2)
        return Total(sp.sqrt(sp.pi) * sp.gamma(a) * sp.exp(rate / 2) * bessel, (a,), ("the Bessel I integral",))
    return None


def _gaussian(shape: Shape, x: sp.Symbol, low: sp.Expr, high: sp.Expr, algebra: Algebra) -> Total | None:
    """The integral of a polynomial times exp(b*x - a*x**2)."""
    found = without_polynomial(shape, x)
    if found is None or not found[1].keys() <= {x, x**2}:
        return None
    polynomial, parts = found
    a, b = -parts.get(x**2, ZERO), sp.Dummy(real=True)
    if not parts and high == 1:
        return Total(polynomial.integrate().eval(1), (), ("the integral of a polynomial",))
    if a == 0 and high == 1:
        total = Total((sp.exp(b) - 1) / b, (), ("the integral of an exponential",))
    elif a == 0:
        return Total(ONE, (ZERO,), ("the integral of an exponential",)) if low != 0 else None
    elif high == 1 and not algebra.positive(a):
        return None
    else:
        start, end = (sp.erf(sp.sqrt(a) * (t - b / (2 * a))) if t.is_finite else sp.sign(t) for t in (low, high))
        total = Total(sp.sqrt(sp.pi / a) * sp.exp(b**2 / (4 * a)) * (end - start) / 2, (a,), ("the Gaussian integral",))
    value = apply_polynomial(polynomial, lambda f: f.diff(b), total.value).xreplace({b: parts.get(x, ZERO)})
    return Total(value, total.needs, total.steps)


def periodic_integral(shape: Shape, x: sp.Symbol, length: sp.Expr) -> Total | None:
    """The integral of exp(a*cos(m*x) + b*sin(m*x)) over whole periods."""
    angles = {part.args[0] if isinstance(part, sp.sin | sp.cos) else None for part in shape.parts}
    if shape.rest != 1 or len(angles) != 1 or (angle := angles.pop()) is None or not (line := affine(angle, x)):
        return None
    if not (line[0] * length / (2 * sp.pi)).is_integer:
        return None
    amplitude = sp.sqrt(sp.Add(*(coefficient**2 for coefficient in shape.parts.values())))
    return Total(shape.constant * length * sp.besseli(0, amplitude), (), ("the Bessel I integral",))
