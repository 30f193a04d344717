"""Derived forms against textbooks and SciPy."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import symglm
from symglm.symbolic.parse import parse_expression

POSITIVE, REAL, UNIT, COUNTS = "(0, oo)", "(-oo, oo)", "(0, 1)", "{0, 1, ...}"


def number(expression, **at):
    values = {symbol: sp.sympify(at[symbol.name]) for symbol in expression.free_symbols}
    return float(expression.subs(values).evalf(20))


def at_eta(family, **at):
    return at | {symbol.name: number(eta, **at) for symbol, eta in zip(family.eta_symbols, family.eta, strict=True)}


def log_density(family, **at):
    at = at_eta(family, **at)
    tilt = sum(at[symbol.name] * number(t, **at) for symbol, t in zip(family.eta_symbols, family.T, strict=True))
    return np.log(number(family.b, **at)) + tilt - number(family.a, **at)


def spelled(family, text):
    symbols = (family.y, *family.eta_symbols, *family.form.density.params, *family.form.density.fixed)
    return parse_expression(text, {symbol.name: symbol for symbol in symbols})


@pytest.mark.parametrize(
    ("name", "eta", "a", "b", "link", "domain"),
    [
        ("bernoulli", "log(p/(1 - p))", "log(1 + exp(eta))", "1", "log(mu/(1 - mu))", sp.S.Reals),
        ("binomial", "log(p/(1 - p))", "n*log(1 + exp(eta))", "binomial(n, y)", "log(mu/(-mu + n))", sp.S.Reals),
        ("poisson", "log(lam)", "exp(eta)", "1/y!", "log(mu)", sp.S.Reals),
        ("exponential", "-1/mu", "-log(-eta)", "1", "-1/mu", sp.Interval.open(-sp.oo, 0)),
    ],
)
def test_textbook_forms(name, eta, a, b, link, domain):
    family = symglm.family(name)
    assert (family.eta[0], family.a, family.b) == tuple(spelled(family, text) for text in (eta, a, b))
    assert family.T[0] == family.y
    assert str(family.canonical_link[0].rhs) == link
    assert family.domain == domain


def test_the_unit_gaussian_is_least_squares():
    family = symglm.derive("exp(-(y - mu)^2/2)/sqrt(2*pi)", REAL, {"mu": REAL})
    assert (str(family.eta[0]), str(family.a), str(family.response_function[0].rhs)) == ("mu", "eta**2/2", "eta")


def test_the_sigmoid_has_slope_g_times_one_minus_g():
    family = symglm.family("bernoulli")
    [g] = family.mean
    assert sp.cancel(family.variance[0] - g * (1 - g)) == 0


BUILT_INS = {
    "binomial": ({"p": 0.3, "n": 9}, 4, stats.binom(9, 0.3)),
    "gaussian": ({"mu": -1, "sigma": 2.5}, 0.7, stats.norm(-1, 2.5)),
    "gaussian_location_scale": ({"mu": -1, "sigma": 2.5}, 0.7, stats.norm(-1, 2.5)),
    "gamma": ({"mu": 3, "shape": 2.5}, 0.7, stats.gamma(2.5, scale=3 / 2.5)),
    "inverse_gaussian": ({"mu": 3, "shape": 2.5}, 0.7, stats.invgauss(3 / 2.5, scale=2.5)),
    "geometric": ({"mu": 3}, 0, stats.nbinom(1, 1 / 4)),
    "negative_binomial": ({"mu": 3, "r": 2.5}, 4, stats.nbinom(2.5, 2.5 / 5.5)),
    "logarithmic": ({"p": 0.6}, 4, stats.logser(0.6)),
    "beta": ({"mu": 0.25, "phi": 8}, 0.7, stats.beta(2, 6)),
    "student_t": ({"mu": -1, "sigma": 2.5, "nu": 3.5}, 0.7, stats.t(3.5, -1, 2.5)),
    "beta_binomial": ({"mu": 0.25, "phi": 8, "n": 9}, 4, stats.betabinom(9, 2, 6)),
    "weibull": ({"scale": 3, "shape": 2.5}, 0.7, stats.weibull_min(2.5, scale=3)),
}


def assert_matches(family, at, y, reference):
    expected = reference.logpmf(y) if hasattr(reference, "logpmf") else reference.logpdf(y)
    if family.form.natural is None:
        assert number(family.form.density.log_expression, y=y, **at) == pytest.approx(expected)
        return
    assert log_density(family, y=y, **at) == pytest.approx(expected)
    if family.T[0] == family.y:
        moments = [number(part, **at_eta(family, **at)) for part in (family.mean[0], family.variance[0])]
        assert moments == pytest.approx([reference.mean(), reference.var()])


@pytest.mark.parametrize("name", BUILT_INS)
def test_built_ins_follow_their_conventions(name):
    assert_matches(symglm.family(name), *BUILT_INS[name])


def table(values, weights):
    return stats.rv_discrete(values=(values, np.array(weights) / np.sum(weights)))


K = np.arange(150)
TYPED = {
    "mean and variance of a gamma": (
        ("(mu/v)^(mu^2/v)*y^(mu^2/v - 1)*exp(-mu*y/v)/gamma(mu^2/v)", POSITIVE, {"mu": POSITIVE, "v": POSITIVE}),
        ({"mu": 2, "v": 0.5}, 1.5, stats.gamma(8, scale=0.25)),
    ),
    "support from a constant": (
        ("a*m^a/y^(a + 1)", "(m, oo)", {"a": POSITIVE}, {"m": POSITIVE}),
        ({"a": 3, "m": 2}, 2.5, stats.pareto(3, scale=2)),
    ),
    "a power beside its logarithm": (
        ("(1 - (1 - p)^n)^y * (1 - p)^(n*(1 - y))", "{0, 1}", {"p": UNIT}, {"n": "{1, 2, ...}"}),
        ({"p": 0.1, "n": 5}, 1, stats.bernoulli(1 - 0.9**5)),
    ),
    "a count that a constant singles out": (
        ("w if y == c else (1 - w)*p*(1 - p)^y/(1 - p*(1 - p)^c)", COUNTS, {"w": UNIT, "p": UNIT}, {"c": COUNTS}),
        ({"w": 0.2, "p": 0.5, "c": 3}, 4, table(K, np.where(K == 3, 0.2, 0.8 * 0.5 ** (K + 1) / (1 - 0.5**4)))),
    ),
    "an eta with no closed-form inverse": (
        ("(t + sinh(t)) * exp(-(t + sinh(t))*y)", POSITIVE, {"t": POSITIVE}),
        ({"t": 0.7}, 1.5, stats.expon(scale=1 / (0.7 + np.sinh(0.7)))),
    ),
    "polar coordinates": (
        ("exp(k*cos(y - m))/(2*pi*besseli(0, k))", "(0, 2*pi)", {"m": "(0, 2*pi)", "k": POSITIVE}),
        ({"m": 5, "k": 2}, 4, stats.vonmises(2, 5)),
    ),
    "Lambert's W": (
        ("exp(-m*y)*(m*y)^(y - 1)/y!", "{1, 2, ...}", {"m": UNIT}),
        ({"m": 0.3}, 3, table(K[1:], stats.poisson.pmf(K[1:] - 1, 0.3 * K[1:]) / K[1:])),
    ),
    "a quadratic": (
        ("binomial(2*y - 1, y)/(2*y - 1)*a^(y - 1)/(1 + a)^(2*y - 1)", "{1, 2, ...}", {"a": UNIT}),
        ({"a": 0.25}, 3, table(K[1:], special.binom(2 * K[1:] - 1, K[1:]) / (2 * K[1:] - 1) * 0.16 ** K[1:])),
    ),
    "a sum on two points": (
        ("(1 + t*y)/2", "{-1, 1}", {"t": "(-1, 1)"}),
        ({"t": 0.5}, -1, table([-1, 1], [1, 3])),
    ),
    "pieces": (
        ("p + (1 - p)*exp(-m) if y == 0 else (1 - p)*m^y*exp(-m)/y!", COUNTS, {"m": POSITIVE, "p": UNIT}),
        ({"m": 2, "p": 0.25}, 0, table(K, 0.75 * stats.poisson.pmf(K, 2) + 0.25 * (K == 0))),
    ),
    "a constant that may be 0": (
        ("exp(-(y^2 - 2*y*E + E^2)/(2*S))/sqrt(2*pi*S)", REAL, {"S": POSITIVE}, {"E": REAL}),
        ({"S": 4, "E": 0}, 1.5, stats.norm(0, 2)),
    ),
    "a parameter called eta": (
        ("eta*exp(-eta*y)", POSITIVE, {"eta": POSITIVE}),
        ({"eta": 4}, 1.5, stats.expon(scale=0.25)),
    ),
    "a large number": (
        ("binomial(500, y)*p^y*(1 - p)^(500 - y)", "{0, ..., 500}", {"p": UNIT}),
        ({"p": 0.3}, 140, stats.binom(500, 0.3)),
    ),
}


@pytest.mark.parametrize("kind", TYPED)
def test_typed_densities(kind):
    arguments, check = TYPED[kind]
    assert_matches(symglm.derive(*arguments), *check)


def test_a_narrow_declared_set_narrows_the_domain():
    family = symglm.derive("lam^y*exp(-lam)/y!", COUNTS, {"lam": "(1, 5)"})
    assert family.domain == sp.Interval.open(0, sp.log(5))


def test_a_domain_that_is_no_box_has_a_condition():
    family = symglm.derive("y^(a - 1)*(1 + y)^(-a - b)/beta(a, b)", POSITIVE, {"a": POSITIVE, "b": POSITIVE})
    assert [family.domain.contains(point) for point in ((1, -3), (1, -1))] == [True, False]


def test_a_removable_singularity_is_filled():
    family = symglm.derive("2*atanh(1 - 2*p)/(1 - 2*p)*p^y*(1 - p)^(1 - y)", "[0, 1]", {"p": UNIT})
    at_zero = [part.subs(family.eta_symbols[0], 0) for part in (family.a, family.mean[0], family.variance[0])]
    assert at_zero == [0, sp.Rational(1, 2), sp.Rational(1, 12)]


def test_an_end_where_the_density_vanishes_leaves_the_support():
    rayleigh = symglm.derive("y/s*exp(-y^2/(2*s))", "[0, oo)", {"s": POSITIVE})
    assert not rayleigh.form.density.support.low_closed
    assert symglm.family("exponential").form.density.support.low_closed


def test_a_kernel_is_normalised_and_cut_to_where_it_converges():
    family = symglm.derive("y^a*exp(b*y)", POSITIVE, {"a": REAL, "b": REAL}, normalize=True)
    assert family.domain == sp.Interval.open(-sp.oo, 0) * sp.Interval.open(-1, sp.oo)
    assert [(values.low, values.high) for values in family.form.density.params.values()] == [(-1, sp.oo), (-sp.oo, 0)]
    assert_matches(family, {"a": 1.5, "b": -2}, 0.7, stats.gamma(2.5, scale=0.5))


def test_a_factor_that_changes_sign_far_out_keeps_a_real_logarithm():
    family = symglm.derive("(y - 25/2)^2*q^y", COUNTS, {"q": UNIT}, normalize=True)
    assert_matches(family, {"q": 0.5}, 20, table(K, (K - 12.5) ** 2 * 0.5**K))
    beyond, before = (number(family.form.natural.log_b, y=y) for y in (20, 10))
    assert beyond - before == pytest.approx(2 * np.log(3))


def test_a_sum_without_closed_form_still_evaluates():
    family = symglm.derive("lam^y/y!^nu", COUNTS, {"lam": POSITIVE}, {"nu": POSITIVE}, normalize=True)
    assert family.a.has(sp.Sum)
    assert_matches(family, {"lam": 2, "nu": 0.7}, 3, table(K, np.exp(K * np.log(2) - 0.7 * special.gammaln(K + 1))))


def test_an_integral_without_closed_form_still_evaluates():
    family = symglm.derive("exp(t*y - y^4)", REAL, {"t": REAL}, normalize=True)
    total, first = (integrate.quad(lambda y, m=m: y**m * np.exp(2 * y - y**4), -6, 6)[0] for m in (0, 1))
    assert [number(part, eta=2) for part in (family.a, family.mean[0])] == pytest.approx([np.log(total), first / total])


def test_sympy_input():
    from sympy import stats as symbolic

    rate, y = sp.Symbol("lam", positive=True), sp.Symbol("y")
    typed = symglm.family("poisson")
    expression = rate**y * sp.exp(-rate) / sp.factorial(y)
    for family in (
        symglm.derive(symbolic.Poisson("X", rate)),
        symglm.derive(expression, sp.S.Naturals0, {rate: sp.Interval.open(0, sp.oo)}),
    ):
        assert family.form.natural == typed.form.natural
    coin = symglm.derive(symbolic.Bernoulli("X", sp.Symbol("p")), params={"p": UNIT})
    assert coin.form.natural == symglm.family("bernoulli").form.natural


# rate(t), the set of t, and a value of t
RATES = [
    ("t", POSITIVE, 2),
    ("1/t^2", POSITIVE, 2),
    ("exp(-t)", REAL, -1),
    ("t/(1 - t)", UNIT, 0.6),
    ("-t^3", "(-oo, 0)", -2),
]
# u(y), its slope and the set of y, such that u runs over the positive reals
CHANGES = [("y", "1", POSITIVE), ("y^3", "3*y^2", POSITIVE), ("exp(y)", "exp(y)", REAL), ("-log(y)", "1/y", UNIT)]


@settings(max_examples=12)
@given(st.sampled_from(RATES), st.sampled_from(CHANGES), st.integers(1, 5))
def test_a_disguised_gamma_is_recovered(parameter, change, shape):
    """Reparameterised, with its variable changed and its base measure tilted, T is still affine in u(y)."""
    (rate, values, t), (u, slope, support) = parameter, change
    density = f"({rate})^{shape}*({u})^({shape} - 1)*exp(-({rate})*({u}))*({slope})/gamma({shape})"
    family = symglm.derive(density, support, {"t": values})
    scale = sp.cancel(family.T[0].diff(family.y) / spelled(family, u).diff(family.y))
    assert scale.is_number
    expected = float(scale) ** 2 * shape / number(spelled(family, rate), t=t) ** 2
    assert number(family.variance[0], **at_eta(family, t=t)) == pytest.approx(expected)
    assert log_density(family, y=0.4, t=t) == pytest.approx(np.log(number(spelled(family, density), y=0.4, t=t)))


def test_an_eta_with_no_closed_form_inverse_is_fitted_under_either_link():
    family = symglm.derive("(t + sinh(t)) * exp(-(t + sinh(t))*y)", POSITIVE, {"t": POSITIVE})
    ones, y = np.ones((4, 1)), np.array([0.2, 0.5, 0.9, 2.0])
    [eta], [log_t] = (
        symglm.fit(ones, y, family=family, link=link, intercept=False).coef for link in ("canonical", None)
    )
    assert [-eta, np.exp(log_t) + np.sinh(np.exp(log_t))] == pytest.approx([1 / y.mean()] * 2)
