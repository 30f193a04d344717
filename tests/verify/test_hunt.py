"""Faults that lie away from the sampled points, and true forms that must survive the search for them."""

import pytest

import symglm

POSITIVE, REAL, UNIT, COUNTS = "(0, oo)", "(-oo, oo)", "(0, 1)", "{0, 1, ...}"
SOFTPLUS = "log(1 + exp(eta))"
CONTINUOUS_BERNOULLI = "Piecewise(({}, p == 1/2), (2*atanh(1 - 2*p)/(1 - 2*p) * p^y * (1 - p)^(1 - y), True))"


@pytest.mark.parametrize(
    ("arguments", "symbol", "low", "high"),
    [
        (("t^2/(1000*t - 1) * (1000 - y) * exp(-t*y)", POSITIVE, {"t": "(1, oo)"}), "y", 1000, 1e5),
        (("(1 + a*y)/2", "(-1, 1)", {"a": "(-1, 1.01)"}), "a", 1, 1.01),
        (("exp(-(y - m)^2/2) / sqrt(2*pi)", "(-100, oo)", {"m": REAL}), "m", -1e5, -90),
        (("b*h*exp(h + b*y - h*exp(b*y))", POSITIVE, {"h": POSITIVE}, {"b": "(-1/1000, oo)"}), "b", -0.001, 0),
        (("Piecewise((2, x == 1), (log(x) * x^y / (x - 1), True))", UNIT, {"x": POSITIVE}), "x", 1, 1),
    ],
)
def test_a_density_that_is_none_only_far_out_is_refused_at_such_a_point(arguments, symbol, low, high):
    report = symglm.likelihood(*arguments).verify()
    assert low <= float(report.checks["normalization"].counterexample.point[symbol]) <= high
    with pytest.raises(symglm.NotNormalizedError, match="narrow its sets"):
        report.require_ok()


@pytest.mark.parametrize(
    "a",
    [
        f"Min({SOFTPLUS}, 700)",
        f"1 if 7 < eta < 7.0001 else {SOFTPLUS}",
        f"5 if 2*eta == 3 else {SOFTPLUS}",
        f"5 if eta^2 == 2 else {SOFTPLUS}",
        f"log(2 + 1e-20) if eta == 0 else {SOFTPLUS}",
    ],
)
def test_a_form_that_is_wrong_only_where_its_formula_changes_fails(a):
    checks = symglm.from_natural(a=a, support="{0, 1}").verify().checks
    assert checks["normalization"].status == "failed" and checks["mean"].status != "proved"


def test_a_wrong_value_where_two_parameters_are_pinned_at_once_fails():
    a = "5 if eta1 == 1 and eta2 == 2 else log(1 + exp(eta1 + eta2) + exp(2*eta1 + 4*eta2))"
    report = symglm.from_natural(T=["y", "y^2"], a=a, support="{0, 1, 2}").verify()
    assert report.checks["normalization"].counterexample.point == {"eta1": "1", "eta2": "2"}


def test_a_pinned_value_that_cannot_be_located_is_not_called_proved():
    report = symglm.from_natural(a=f"5 if eta + exp(eta) == 2 else {SOFTPLUS}", support="{0, 1}").verify()
    assert report.checks["normalization"].status == "numeric"


def test_a_filled_in_density_must_be_the_limit_of_the_form_and_not_just_total_1():
    right, wrong = (symglm.derive(CONTINUOUS_BERNOULLI.format(p), "[0, 1]", {"p": UNIT}) for p in ("1", "y + 1/2"))
    assert {check.status for check in right.verify().checks.values()} == {"proved"}
    assert set(wrong.verify().failures) == {"form"}


@pytest.mark.parametrize("variance", ["mu*(1 - mu/100000)", "(mu - 50)*(mu - 51)", "(mu - 50)^2"])
def test_a_variance_function_that_is_not_positive_throughout_fails(variance):
    assert "it must be above 0" in symglm.from_variance(variance).verify().failures["convexity"].detail


@pytest.mark.parametrize(
    "arguments",
    [
        ("(1 - w)*exp(-r)*r^y/y! + w*KroneckerDelta(y, 365)", COUNTS, {"w": UNIT, "r": POSITIVE}),
        ("(1 + 2*r*cos(pi*(y - m)/180))/360", "(0, 360)", {"r": "(0, 1/2)"}, {"m": REAL}),
    ],
)
def test_a_true_density_with_a_far_spike_or_a_large_scale_passes(arguments):
    assert symglm.likelihood(*arguments).verify().ok
