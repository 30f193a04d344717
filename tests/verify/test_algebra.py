"""A proof is only as good as the signs and the rewriting under it, so both are held against numbers."""

import random

import mpmath
import pytest
import sympy as sp

from symglm.symbolic.form import ValueSet
from symglm.symbolic.points import sample, value
from symglm.symbolic.sets import REALS, interval
from symglm.symbolic.totals.algebra import Algebra

a, p, h = sp.symbols("a p h", positive=True)
m, t = sp.symbols("m t", real=True)
n, k = sp.symbols("n k", integer=True, nonnegative=True)
SETS = {
    a: interval(sp.S.Zero, sp.oo),
    p: interval(sp.S.Zero, sp.S.One),
    h: interval(a, sp.oo),
    m: REALS,
    t: interval(-sp.pi / 2, sp.pi / 2),
    n: ValueSet(sp.S.One, sp.oo, True, False, sp.S.One),
    k: ValueSet(sp.S.Zero, n, True, True, sp.S.One),
}
POINTS = sample(SETS, 10, decades=0.9)
FUNCTIONS = [sp.exp, sp.log, sp.sqrt, sp.Abs, sp.gamma, sp.cos, sp.sin, sp.tanh, sp.erfc, sp.atan, lambda x: x**2]


@pytest.mark.parametrize(
    ("expr", "sign"),
    [
        (1 - p, 1),
        (sp.log(p), -1),
        (1 - (1 - p) ** n, 1),
        (1 - sp.exp(a), -1),
        (1 - (a / h) ** p, 1),
        (sp.cos(t), 1),
        (n - k + 1, 1),
        (sp.expand(a + (m - t) ** 2), 1),
        (1 + sp.erf(m), 1),
        (1 - a + sp.sqrt(a**2 + 6 * a + 1), 1),
        (sp.sqrt(a**2 + 1) - a - 1, -1),
        (sp.sqrt(a) - a, None),
        (n - k, None),
        (k, None),
        (1 + sp.cos(m), None),
        (m**2, None),
        (1 - 2 * p, None),
        (sp.log(a), None),
        (sp.sin(t), None),
        (sp.gamma(m), None),
    ],
)
def test_a_sign_is_given_only_where_it_holds_throughout(expr, sign):
    assert Algebra(SETS).sign(expr) == sign


@pytest.mark.parametrize(
    ("expr", "zero"),
    [
        (sp.log(1 + p / (1 - p)) + sp.log(1 - p), True),
        ((a / (a + h)) ** m * (1 + h / a) ** m - 1, True),
        (sp.gamma(a + 2) - a * (a + 1) * sp.gamma(a), True),
        (sp.gamma(p) * sp.gamma(1 - p) * sp.sin(sp.pi * p) - sp.pi, True),
        (sp.gamma(2 * a) * sp.sqrt(sp.pi) - 2 ** (2 * a - 1) * sp.gamma(a) * sp.gamma(a + sp.S.Half), True),
        (sp.besseli(0, a) - sp.besseli(2, a) - 2 * sp.besseli(1, a) / a, True),
        (sp.sqrt(sp.cos(t) ** 2 * a**2) - a * sp.cos(t), True),
        (sp.atan(sp.tan(t)) - t, True),
        (sp.LambertW(-p * sp.exp(-p)) + p, True),
        (sp.LambertW(-a * sp.exp(-a)) + a, False),
        (sp.atan(sp.tan(m)) - m, False),
        (sp.sqrt(m**2) - m, False),
        (sp.sqrt((1 - 2 * p) ** 2) - 1 + 2 * p, False),
        (sp.log(m**2) - 2 * sp.log(m), False),
        (sp.Piecewise((1, k > 0), (0, True)) - 1, False),
        (sp.exp(a) * (1 + sp.Rational(1, 10**60)) - sp.exp(a), False),
    ],
)
def test_the_zero_test(expr, zero):
    assert Algebra(SETS).is_zero(expr) is zero


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice([*SETS, *SETS, sp.S.One, sp.Integer(2), -sp.S.Half])
    left, right = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(
        [left + right, left - right, left * right, left / right, left**right, rng.choice(FUNCTIONS)(left)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_keep_their_values_and_their_signs(seed, count=40):
    rng, compared = random.Random(seed), 0
    for expr in (random_expression(rng, 3) for _ in range(count)):
        parts = [part for part in sp.preorder_traversal(expr) if isinstance(part, sp.Expr)]
        # The algebra is for expressions that are real throughout, as a density is.
        if not all(abs(value(part, point)) < 1e30 for part in parts for point in POINTS):
            continue
        algebra = Algebra(SETS)
        tidied, sign = algebra.tidy(expr), algebra.sign(expr)
        for point in POINTS:
            before, after = value(expr, point), value(tidied, point)
            removable = mpmath.isnan(after) and point[k] in (0, point[n])  # as k**a / k is at 0
            assert removable or abs(after - before) <= 1e-30 * (1 + abs(before)), (expr, tidied, point)
            assert sign in (None, mpmath.sign(before)), (expr, point)
        compared += 1
    assert compared >= count // 4
