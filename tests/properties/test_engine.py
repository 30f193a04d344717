"""Hypothesis builds families whose answer is known, and `derive` must find an equivalent form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp, factorial, log

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import symglm
from symglm.kernels.distribution import draw
from symglm.kernels.loading import kernel_for
from symglm.symbolic.totals import numeric_value


@dataclass(frozen=True)
class Known:
    """A density in <y> and the natural parameter <t>, with its statistic and that statistic's mean and variance."""

    density: str
    support: str
    ys: tuple[float, ...]
    statistic: Callable
    moments: Callable
    real: bool = False  # t ranges over all reals, not just the positive ones


SMALL = st.sampled_from([2, 3, 0.5, 1.5, 5])
POSITIVE = (0.3, 1.1, 2.6)


def gamma(shape):
    density = f"<t>^{shape} * <y>^({shape} - 1) * exp(-<t>*<y>) / gamma({shape})"
    return Known(density, "(0, oo)", POSITIVE, lambda y: -y, lambda t: (-shape / t, shape / t**2))


def gamma_by_shape(rate):
    density = f"{rate}^<t> * <y>^(<t> - 1) * exp(-{rate}*<y>) / gamma(<t>)"
    return Known(density, "(0, oo)", POSITIVE, log, lambda t: (special.psi(t) - log(rate), special.polygamma(1, t)))


def gaussian(variance):
    density = f"exp(-(<y> - {variance}*<t>)^2 / (2*{variance})) / sqrt(2*pi*{variance})"
    return Known(density, "(-oo, oo)", (-1.2, 0.4, 2.0), lambda y: y, lambda t: (variance * t, variance), True)


def poisson(tilt):
    density = f"{tilt}^<y> * exp(<t>*<y> - {tilt}*exp(<t>)) / factorial(<y>)"
    return Known(density, "{0, 1, ...}", (0, 2, 5), lambda y: y, lambda t: (tilt * exp(t),) * 2, True)


@st.composite
def finite(draw):
    """Any base measure and statistic on a few points, as a kernel."""
    top, shift, power = draw(st.integers(2, 5)), draw(SMALL), draw(st.sampled_from([-1, 1, 2]))
    measure, b = draw(st.sampled_from([("1", lambda y: 1), ("1/factorial(<y>)", lambda y: 1 / factorial(y))]))
    text, statistic = draw(st.sampled_from([("<y>", float), ("<y>^2", np.square), ("log(1 + <y>)", np.log1p)]))
    values = np.array([statistic(y) for y in range(top + 1)])

    def moments(t):
        p = special.softmax(t * values + np.log([b(y) * (y + shift) ** power for y in range(top + 1)]))
        return p @ values, p @ (values - p @ values) ** 2

    density = f"(<y> + {shift})^({power}) * {measure} * exp(<t>*{text})"
    return Known(density, f"{{0, ..., {top}}}", (0, 1, top), statistic, moments, True)


@st.composite
def tilted(draw):
    """The exponential's base measure times a polynomial, as a kernel."""
    weight, power = draw(SMALL), draw(st.integers(1, 3))

    def moments(t):
        total, first, second = (
            factorial(j) / t ** (j + 1) + weight * factorial(j + power) / t ** (j + power + 1) for j in range(3)
        )
        return -first / total, second / total - (first / total) ** 2

    return Known(f"(1 + {weight}*<y>^{power}) * exp(-<t>*<y>)", "(0, oo)", POSITIVE, lambda y: -y, moments)


CONTINUOUS = SMALL.map(gamma) | SMALL.map(gamma_by_shape) | SMALL.map(gaussian)
# t in terms of p, p's interval, and points of it
TO_POSITIVE = [
    ("{c}*p", "(0, oo)", POSITIVE),
    ("1/p^{c}", "(0, oo)", (0.7, 1.1, 1.4)),
    ("exp(-p/{c})", "(-oo, oo)", (-1, 0.2, 1)),
    ("{c}*p/(1 - p)", "(0, 1)", (0.2, 0.5, 0.7)),
    ("-log(p)/{c}", "(0, 1)", (0.2, 0.5, 0.7)),
    ("sqrt(p - {c})", "({c}, oo)", (5.5, 6, 9)),
    ("log(1 + {c}*p)", "(0, oo)", POSITIVE),
]
TO_REALS = [("{c} - p", "(-oo, oo)", (1, 2, 2.5)), ("sinh(p)/{c}", "(-oo, oo)", (-1, 0.2, 0.6))]
TO_REALS += [(f"log({text})", *rest) for text, *rest in TO_POSITIVE]
# the old variable in terms of the new, the absolute slope, the new support, and the new variable from the old
CHANGES = {
    "(0, oo)": [
        ("y^{c}", "{c}*y^({c} - 1)", "(0, oo)", lambda x, c: x ** (1 / c)),
        ("{c}/y", "{c}/y^2", "(0, oo)", lambda x, c: c / x),
        ("exp(y/{c})", "exp(y/{c})/{c}", "(-oo, oo)", lambda x, c: c * log(x)),
        ("-{c}*log(y)", "{c}/y", "(0, 1)", lambda x, c: exp(-x / c)),
        ("y - {c}", "1", "({c}, oo)", lambda x, c: x + c),
        ("{c}*y/(1 - y)", "{c}/(1 - y)^2", "(0, 1)", lambda x, c: x / (x + c)),
    ],
    "(-oo, oo)": [
        ("{c}*log(y)", "{c}/y", "(0, oo)", lambda x, c: exp(x / c)),
        ("log({c}*y/(1 - y))", "1/(y*(1 - y))", "(0, 1)", lambda x, c: 1 / (1 + c * exp(-x))),
        ("asinh({c}*y)", "{c}/sqrt(1 + ({c}*y)^2)", "(-oo, oo)", lambda x, c: np.sinh(x) / c),
    ],
}


def assert_recovered(known, t="p", values=None, points=(0.4, 0.9, 1.7), normalize=False):
    """A form is unique up to an affine map of T, so that map is fitted, and the moments must then follow it."""
    values = values or ("(-oo, oo)" if known.real else "(0, oo)")
    text = known.density.replace("<y>", "y").replace("<t>", f"({t})")
    family = symglm.derive(text, support=known.support, params={"p": values}, normalize=normalize)
    [eta], [symbol], [T], [p] = family.eta, family.eta_symbols, family.T, family.form.density.params

    def at(expression, point):
        return float(numeric_value(expression, point))

    found, true = [at(T, {family.y: y}) for y in known.ys], [known.statistic(y) for y in known.ys]
    slope, intercept = np.polyfit(true, found, 1)
    np.testing.assert_allclose(np.polyval([slope, intercept], true), found, atol=1e-9)
    entered = sp.sympify(text.replace("^", "**"), {"y": family.y, "p": p}, rational=True)
    for point in points:
        natural = {symbol: numeric_value(eta, {p: point})}
        mean, variance = known.moments(float(sp.sympify(t.replace("^", "**")).subs("p", point)))
        assert at(family.mean[0], natural) == pytest.approx(slope * mean + intercept, rel=1e-8, abs=1e-9)
        assert at(family.variance[0, 0], natural) == pytest.approx(slope**2 * variance, rel=1e-8)
        assert at(family.form.natural.params_of_eta[p], natural) == pytest.approx(point)
        rebuilt = family.b * sp.exp(symbol * T - family.a)
        ratios = [at(rebuilt / entered, {family.y: y, p: point, **natural}) for y in known.ys]
        assert ratios == pytest.approx([ratios[0] if normalize else 1] * 3)


@settings(max_examples=12)
@given(finite() | tilted())
def test_a_tilted_base_measure(known):
    assert_recovered(known, normalize=True)


@settings(max_examples=15)
@given(CONTINUOUS | SMALL.map(poisson), SMALL, st.data())
def test_a_reparameterisation(known, c, data):
    t, values, points = data.draw(st.sampled_from(TO_REALS if known.real else TO_POSITIVE))
    assert_recovered(known, t.format(c=c), values.format(c=c), points)


@settings(max_examples=15)
@given(CONTINUOUS, SMALL, st.data())
def test_a_change_of_variable(known, c, data):
    *texts, forward = data.draw(st.sampled_from(CHANGES[known.support]))
    old, slope, support = (text.format(c=c) for text in texts)
    statistic = {forward(x, c): known.statistic(x) for x in known.ys}
    density = f"{known.density.replace('<y>', f'({old})')} * {slope}"
    assert_recovered(replace(known, density=density, support=support, ys=tuple(statistic), statistic=statistic.get))


FITTED = [
    ("zero_truncated_poisson", {}, 1),
    ("binomial", {"n": 7}, 1),
    ("inverse_gaussian", {"shape": 4}, 1),
    ("logarithmic", {}, 1),
    ("beta", {}, 2),
    ("weibull", {}, 2),
    ("multinomial", {"n": 5}, 2),
    ("dirichlet", {}, 3),
]


@pytest.mark.parametrize(("family", "fixed", "k"), FITTED)
@settings(max_examples=4)
@given(data=st.data())
def test_fitting_recovers_the_coefficients_of_simulated_data(family, fixed, k, data):
    true = np.array(data.draw(st.lists(st.integers(-8, 8), min_size=2 * k, max_size=2 * k))) / 10
    rng = np.random.default_rng(abs(hash(tuple(true))))
    x = rng.uniform(-1, 1, 3000)
    y = draw(kernel_for(family), true.reshape(k, 2) @ [np.ones_like(x), x], fixed, rng)
    model = symglm.fit(x, y.T, family, fixed=fixed)
    assert (model.se < 0.1).all()
    assert (np.abs(model.coef - true) < 4.5 * model.se).all()
