"""Vector families, variance functions and hand-derived forms."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symglm
from symglm.symbolic import vector


def numbers(symbols, values):
    return dict(zip(symbols, map(sp.sympify, values), strict=True))


@pytest.mark.parametrize(
    ("name", "params", "y", "expected"),
    [
        ("categorical", [0.2, 0.5, 0.3], [0, 1, 0], np.log(0.5)),
        (
            "multinomial",
            [0.2, 0.1, 0.3, 0.4],
            [1, 0, 4, 2],
            stats.multinomial.logpmf([1, 0, 4, 2], 7, [0.2, 0.1, 0.3, 0.4]),
        ),
        ("dirichlet", [2, 0.5, 3], [0.2, 0.5, 0.3], stats.dirichlet.logpdf([0.2, 0.5, 0.3], [2, 0.5, 3])),
    ],
)
def test_a_vector_form_gives_back_its_density(name, params, y, expected):
    form = symglm.family(name).form
    full = vector.expand(form, len(y))
    at = numbers(full.params, params) | numbers(full.y, y) | dict.fromkeys(form.density.fixed, 7)
    at |= numbers(full.eta_symbols, [eta.subs(at) for eta in full.eta])
    tilt = sum(eta * statistic for eta, statistic in zip(full.eta_symbols, full.T, strict=True))
    assert float((full.log_b + tilt - full.a).subs(at)) == pytest.approx(expected)
    assert [float(full.params_of_eta[symbol].subs(at)) for symbol in full.params] == pytest.approx(params)
    assert form.density.classes.baseline == (full.eta[0] == 0) == (name != "dirichlet")


@pytest.mark.parametrize("name", ["multinomial", "dirichlet"])
def test_derivatives_with_symbolic_k_match_those_written_out(name):
    family = symglm.family(name)
    full = vector.expand(family.form, 3)
    for k, eta in enumerate(full.eta_symbols, 1):
        assert sp.cancel(vector.written_out(family.mean[0], 3, k) - full.a.diff(eta)) == 0
        with_second = vector.written_out(family.variance[0].subs(vector.OTHER_INDEX, 2), 3, k)
        assert sp.cancel(with_second - full.a.diff(eta, full.eta_symbols[1])) == 0


def test_softmax_typed_with_weights():
    family = symglm.derive("prod((w[k]/sum(w[k]))^y[k])", "one_hot(K)", {"w": "(0, oo)^K"})
    at = numbers(vector.entries(family.eta_symbols[0], 3), [0.7, -0.5, -0.1])
    assert [round(float(part.subs(at)), 2) for part in vector.entries(family.mean[0], 3)] == [0.57, 0.17, 0.26]


@pytest.mark.parametrize("power", [0, sp.Rational(1, 2), 1, sp.Rational(3, 2), 2, 3])
def test_tweedie_at_every_power(power):
    family = symglm.family("tweedie")
    [mu], [constant], [eta] = family.form.density.params, family.form.density.fixed, family.eta_symbols
    at = {eta: family.eta[0].subs({constant: power, mu: 4})}
    a = family.a.subs(constant, power)
    assert [float(a.diff(eta, order).subs(at)) for order in (1, 2)] == pytest.approx([4, 4**power])
    [values] = family.form.natural.eta_sets
    ends = (values.low.subs(constant, power), values.high.subs(constant, power))
    assert ends == (0 if power < 1 else -sp.oo, 0 if power > 1 else sp.oo)
    assert family.b is None


@pytest.mark.parametrize(
    ("variance", "support", "name"), [("mu", "[0, oo)", "poisson"), ("mu*(1 - mu)", "[0, 1]", "bernoulli")]
)
def test_a_quasi_family_shares_the_log_partition_of_its_density(variance, support, name):
    assert symglm.from_variance(variance, support).a == symglm.family(name).a


def test_a_power_between_one_and_two_has_negative_eta():
    family = symglm.from_variance("mu^power", fixed={"power": "(1, 2)"})
    assert family.domain == sp.Interval.open(-sp.oo, 0)


@pytest.mark.parametrize(("variance", "words"), [("mu - 1", "not positive"), ("mu*y", "not on y")])
def test_bad_variance_functions(variance, words):
    with pytest.raises(symglm.SymglmError, match=words):
        symglm.from_variance(variance)


def test_a_hand_derived_form_is_judged_as_given():
    assert symglm.from_natural(T="y", a="log(1 + exp(eta))", b=1, support="{0, 1}").verify().ok
    slip = symglm.from_natural(T="y", a="-log(1 + exp(eta))", b=1, support="{0, 1}")
    assert slip.verify().checks["normalization"].status == "failed"


def test_a_hand_derived_form_keeps_its_parts_apart():
    with pytest.raises(symglm.SymglmError, match="free of y"):
        symglm.from_natural(a="eta*y", support="{0, 1}")
