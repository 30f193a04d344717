"""Printed statements compute what SymPy does, for every function that a density may hold."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from stable.running import REALS, c, run, y, z

from symglm.codegen.routines import functions
from symglm.codegen.stable import Quantity, Space, inline, stabilize, statements
from symglm.errors import SymglmError
from symglm.symbolic.vocabulary import FUNCTIONS

X = sp.Rational(3, 8)


def call(name):
    function, counts, _ = FUNCTIONS[name]
    if name in ("acosh", "acoth", "zeta"):
        return function(z + 1)
    if name == "factorial2":
        return function(y)
    if name == "lerchphi":
        return function(z, y, 2)
    return function(*[y, z][-min(counts) :])


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_every_function_of_the_vocabulary(name):
    expression = call(name).subs(y, 3) if name == "polygamma" else call(name)
    got = run({"f": expression}, z=float(X), y=3)["f"]
    exact = expression.subs({z: X, y: 3}).replace(sp.erfcinv, lambda x: sp.erfinv(1 - x))
    assert got == pytest.approx(float(exact.evalf(20)), rel=1e-13)


@pytest.mark.parametrize("upper, lower", [([], [2]), ([1], [3]), ([1, 2], [4]), ([1, 1], [2, 3])])
def test_hypergeometric_functions(upper, lower):
    expression = sp.hyper(upper, lower, z)
    assert run({"f": expression}, z=0.375)["f"] == pytest.approx(float(expression.subs(z, X)), rel=1e-13)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_that_sympy_leaves_unevaluated(order):
    outputs = {"zeta": sp.zeta(-z).diff(z, order), "polylog": sp.polylog(z, X).diff(z, order)}
    got = run(outputs, z=-2.5)
    assert got["zeta"] == pytest.approx(float(mpmath.diff(lambda s: mpmath.zeta(-s), -2.5, order)), rel=1e-12)
    truth = mpmath.fsum(0.375**k * k**2.5 * (-mpmath.log(k)) ** order for k in range(1, 80))
    assert got["polylog"] == pytest.approx(float(truth), rel=1e-12)


@pytest.mark.parametrize("x, step", [(1e-9, 3), (0.7, 1e-9), (4, 900), (1e12, 2)])
def test_gamma_routines(x, step):
    with mpmath.workdps(50):
        for order, name in enumerate(("loggamma", "digamma", "trigamma")):
            function = mpmath.loggamma if order == 0 else lambda x, order=order: mpmath.psi(order - 1, x)
            truth = float(function(mpmath.mpf(x) + step) - function(x))
            assert getattr(functions, f"_{name}_step")(np.float64(x), step) == pytest.approx(truth, rel=1e-13, abs=0)
    assert functions._trigamma(np.float64(x)) == pytest.approx(float(mpmath.psi(1, x)), rel=1e-14, abs=0)


@pytest.mark.parametrize("x, s", [(0.9999, -1.5), (0.9999, 2), (-0.9, 0.5), (1, 3)])
def test_polylogarithm_near_the_edge_of_its_series(x, s):
    assert run({"f": sp.polylog(c, z)}, z=x, c=s)["f"] == pytest.approx(float(mpmath.polylog(s, x).real), rel=1e-12)


def test_polygamma_far_below_zero_returns():
    got = run({"first": sp.polygamma(1, z), "second": sp.polygamma(2, z)}, z=[-1.25, -1e15 + 0.5, 2])
    assert got["first"] == pytest.approx([float(mpmath.psi(1, -1.25)), np.pi**2, np.pi**2 / 6 - 1], rel=1e-13)
    assert np.isnan(got["second"]).tolist() == [False, True, False]


def test_kummers_function_far_beyond_overflow_returns():
    assert np.isnan(run({"f": sp.hyper([1], [3], z)}, z=[2, 1e18])["f"]).tolist() == [False, True]


def test_a_function_that_scipy_lacks_is_refused_by_name():
    with pytest.raises(SymglmError, match="derivative of besseli"):
        inline(sp.besseli(z, y).diff(z), {z: "z", y: "y"})


def test_temporaries_avoid_the_names_in_use():
    shared = sp.exp(z)
    code = statements({"t0": shared + 1, "out[0]": 2 * shared}, {z: "t1"}, reserved=["t2"])
    assert code == ["t3 = np.exp(t1)", "t0 = 1 + t3", "out[0] = 2 * t3"]


def test_an_irrational_number_is_explained():
    code = statements({"f": -sp.log(2) * z}, {z: "z"})
    assert code == ["# 0.6931471805599453 is log(2)", "f = -0.6931471805599453 * z"]


def test_conditions_keep_their_meaning():
    condition = ((z > 0) | sp.Eq(y, 1)) & sp.Not((z < 2) & (y > 5))
    assert run({"f": condition}, z=[1, -1, -1, 1], y=[0, 1, 0, 6])["f"].tolist() == [True, True, False, False]


def grow(parts):
    return st.one_of(
        st.builds(lambda a, b: a + b, parts, parts),
        st.builds(lambda a, b: a - b, parts, parts),
        st.builds(lambda a, b: a * b, parts, parts),
        st.builds(lambda a, b: a / (1 + b**2), parts, parts),
        st.builds(lambda a, k: (2 + sp.tanh(a)) ** k, parts, st.sampled_from([-3, sp.S.Half, -sp.Rational(2, 3), c])),
        st.builds(lambda a: sp.log(1 + sp.exp(a)), parts),
        st.builds(sp.erfc, parts),
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.recursive(st.sampled_from([z, -z, sp.exp(z), y, c, sp.Rational(-2, 3), sp.sqrt(2)]), grow, max_leaves=5))
def test_stabilising_changes_no_value(expression):
    derivative = (expression * z).diff(z)
    result = stabilize({"f": Quantity(derivative, relative=True)}, Space({z: REALS}, {y: REALS, c: REALS}))
    points = [-2.25, 0.375, 1.5]
    truth = [float(derivative.evalf(25, subs={z: point, y: 1.25, c: -0.75})) for point in points]
    for form in (derivative, result["f"]):
        got = run({"f": form}, z=points, y=1.25, c=-0.75)["f"]
        assert np.broadcast_to(got, 3) == pytest.approx(truth, rel=1e-9, abs=1e-12)
