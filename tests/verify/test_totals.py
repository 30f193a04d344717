import mpmath
import pytest
import sympy as sp

from symglm.symbolic.parse import parse_expression
from symglm.symbolic.points import sample
from symglm.symbolic.sets import assumptions, parse_set
from symglm.symbolic.totals import closed_form, conditional_form, numeric_total, numeric_value
from symglm.symbolic.totals.algebra import Algebra
from symglm.symbolic.totals.ends import converges

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"
COUNTS, NATURAL, INTEGERS = "{0, 1, ...}", "{1, 2, ...}", "{..., -1, 0, 1, ...}"
SETS = {"a": POSITIVE, "b": POSITIVE, "c": POSITIVE, "m": REAL, "p": UNIT, "n": NATURAL, "s": "(1, oo)"}


def problem(term, support):
    """The arguments of closed_form, and a reader of further expressions in the same symbols."""
    symbols, sets = {}, {}
    for name, text in {**SETS, "y": support}.items():
        values = parse_set(text, symbols)
        symbols[name] = sp.Symbol(name, **assumptions(values))
        sets[symbols[name]] = values
    y = symbols["y"]
    return (parse_expression(term, symbols), y, sets.pop(y), sets), lambda text: parse_expression(text, symbols)


@pytest.mark.parametrize(
    ("term", "support"),
    [
        ("y^(a - 1) * exp(-b*y^c)", POSITIVE),
        ("y^(-a - 1) * exp(-b/y)", POSITIVE),
        ("y^m * exp(-a*y - b/y)", POSITIVE),
        ("y^(a - 1) / (1 + b*y^3)^(a + c)", POSITIVE),
        ("y^2 * exp(-a*y^2 + m*y)", POSITIVE),
        ("log(y)^2 * y^a * exp(-y)", POSITIVE),
        ("y^(s - 1) / (exp(y) - 1)", POSITIVE),
        ("(1 - exp(-b*y))^a * exp(-b*y)", POSITIVE),
        ("exp(-log(y)^2 / a)", POSITIVE),
        ("y^a * exp(-b*y)", "(c, oo)"),
        ("y^a * exp(-b*y)", "(0, c)"),
        ("y * exp(a*y)", "(-oo, m)"),
        ("y^2 * exp(m*y)", "(-1, 2)"),
        ("y^(c - 1) * (1 - y^c)^a", UNIT),
        ("(1 - y) * (y*(2 - y))^a", UNIT),
        ("(-log(y))^a * y^b", UNIT),
        ("(1 - y^2)^a * exp(b*y)", "(-1, 1)"),
        ("y^2 * exp(-Abs(y - m)/b)", REAL),
        ("y * exp(-y/a - b*exp(-y/a))", REAL),
        ("(a + (y - m)^2)^(-s)", REAL),
        ("exp(-a*sqrt(b + y^2))", REAL),
        ("exp(a*cos(2*(y - m)))", "(0, pi)"),
        ("sin(y)^a", "(0, pi)"),
        ("1 / (s + cos(y))", "(0, 2*pi)"),
        ("y^2 * a^y / factorial(y)", COUNTS),
        ("a^y / factorial(y)", "{3, 4, ...}"),
        ("a^y / factorial(y)", "{1, 3, ...}"),
        ("a^y / factorial(y)", "{n, n + 1, ...}"),
        ("a^y / factorial(y)", "{0, ..., n}"),
        ("a^y / (factorial(y) * gamma(y + b))", COUNTS),
        ("y * gamma(y + a) * p^y / factorial(y)", COUNTS),
        ("y^2 * binomial(n, y) * a^y", "{1, ..., n}"),
        ("binomial(n, y) * a^y", "{0, ..., n - 1}"),
        ("y * binomial(n, y) * beta(y + a, n - y + b)", "{0, ..., n}"),
        ("y * p^y", "{0, ..., n}"),
        ("y^2", "{0, ..., n}"),
        ("beta(y, s)", NATURAL),
        ("p^y / y", NATURAL),
        ("p^y / y^a", "{2, 3, ...}"),
        ("(y + a)^(-s)", COUNTS),
        ("y^(-a)", "{1, ..., n}"),
        ("y * (a + p*y)^(y - 1) * exp(-p*y) / factorial(y)", COUNTS),
        ("y^2 * p^Abs(y - 2)", INTEGERS),
        ("Piecewise((a, y == 0), (p^y, True))", COUNTS),
        ("a^y", "{-1, 0, 5}"),
    ],
)
def test_a_closed_form_equals_the_numerical_total(term, support):
    (expr, y, values, sets), _ = problem(term, support)
    total = closed_form(expr, y, values, sets)
    assert total is not None and not total.has(y)
    for at in sample(sets, 5)[::4]:
        assert abs(numeric_value(total, at) / numeric_total(expr, y, values, at, 12) - 1) < 1e-11


@pytest.mark.parametrize(
    ("term", "support", "value", "inside", "outside"),
    [
        ("a * y^(-a)", "(1, oo)", "a/(a - 1)", {"a": 1.01}, {"a": 1}),
        ("exp(m*y)", POSITIVE, "-1/m", {"m": -0.01}, {"m": 0}),
        ("y^(1 - s)", NATURAL, "zeta(s - 1)", {"s": 2.01}, {"s": 2}),
        ("a^y", COUNTS, "1/(1 - a)", {"a": 0.99}, {"a": 1}),
        ("y * beta(y, a + 1)", NATURAL, "1/(a - 1)", {"a": 1.01}, {"a": 1}),
    ],
)
def test_a_total_that_converges_in_part_of_the_domain_comes_with_its_condition(term, support, value, inside, outside):
    arguments, read = problem(term, support)
    total = conditional_form(*arguments)
    assert closed_form(*arguments) is None
    assert sp.simplify(total.value - read(value)) == 0
    assert total.condition.subs({read(name): number for name, number in inside.items()})
    assert not total.condition.subs({read(name): number for name, number in outside.items()})


@pytest.mark.parametrize(
    ("term", "support"),
    [("y / (1 + y^2)", REAL), ("1/y", UNIT), ("y^a", POSITIVE), ("1/y", NATURAL), ("s^y", COUNTS), ("exp(y)", REAL)],
)
def test_a_divergent_total_gets_no_value(term, support):
    (expr, y, values, sets), _ = problem(term, support)
    total = conditional_form(expr, y, values, sets)
    assert total.value == sp.oo and total.condition == sp.false
    assert not mpmath.isfinite(numeric_total(expr, y, values, sample(sets, 1)[0], 10))


def test_terms_that_diverge_only_one_by_one_are_not_called_divergent():
    arguments, _ = problem("(exp(-y) - exp(-2*y)) / y", POSITIVE)
    assert conditional_form(*arguments) is None


def test_lagrange_inversion_keeps_to_its_branch():
    """Borel's density totals 1 up to mu = 1, and less beyond."""
    below, above = (closed_form(*problem(f"exp(-{mu}*y) * ({mu}*y)^(y - 1) / factorial(y)", NATURAL)[0]) for mu in "ps")
    assert below == 1 and above != 1


@pytest.mark.parametrize(
    ("term", "support", "expected"),
    [
        ("a^y / factorial(y)^b", COUNTS, True),
        ("exp(m*y - y^4)", REAL, True),
        ("y^(a - 1) * exp(-y^2 - y)", POSITIVE, True),
        ("y^(m - 1) * exp(-y^2 - y)", POSITIVE, False),
        ("a^y / log(y + 2)", COUNTS, False),
        ("exp(-y^4) / (y - 1)^2", REAL, False),
        ("1 / (y * log(y + 1))", NATURAL, False),
    ],
)
def test_convergence_without_a_closed_form(term, support, expected):
    (expr, y, values, sets), _ = problem(term, support)
    assert converges(expr, y, values, Algebra(sets)) is expected


@pytest.mark.parametrize(
    ("term", "support", "exact"),
    [
        ("exp(-50*(y - 300)^2)", REAL, "sqrt(pi/50)"),
        ("1 / (1 + y^2)", REAL, "pi"),
        ("exp(-100*(y - 20)^2) + 2*exp(-100*(y - 21.5)^2)", REAL, "3*sqrt(pi)/10"),
        ("exp(-(y^2 - 13)^2)", REAL, "pi/2 * sqrt(13) * exp(-169/2) * (besseli(-1/4, 169/2) + besseli(1/4, 169/2))"),
        ("(exp(-2) * 2^y + exp(-300) * 300^y) / factorial(y)", COUNTS, "2"),
        ("exp(-Abs(y - 2))", REAL, "2"),
        ("(y*(1 - y))^(-9/10)", UNIT, "beta(1/10, 1/10)"),
        ("cos(y)^(-1/2)", "(-pi/2, pi/2)", "beta(1/2, 1/4)"),
        ("Phi(y)^(-1/2) * exp(-y^2/2)", REAL, "2*sqrt(2*pi)"),
        ("y^(-9/8)", NATURAL, "zeta(9/8)"),
        ("(9999/10000)^y", COUNTS, "10000"),
        ("Piecewise((1, y == 0), (exp(-300) * 300^y / factorial(y), True))", COUNTS, "2 - exp(-300)"),
    ],
)
def test_numerical_totals_reach_their_digits(term, support, exact):
    (expr, y, values, _), read = problem(term, support)
    assert abs(numeric_value(read(exact), {}, 40) / numeric_total(expr, y, values, {}, 25) - 1) < 1e-25


def test_a_value_survives_cancellation_and_is_nan_where_not_real():
    x = sp.Symbol("x")
    assert abs(numeric_value((sp.exp(x) - 1 - x) / x**2, {x: sp.Rational(1, 10**40)}, 20) - 0.5) < 1e-20
    assert mpmath.isnan(numeric_value(sp.log(x), {x: -1}))
