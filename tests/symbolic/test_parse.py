import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symglm import ParseError
from symglm.symbolic.form import ValueSet, VectorSet
from symglm.symbolic.parse import parse_expression, to_text
from symglm.symbolic.points import at, holds
from symglm.symbolic.sets import assumptions, parse_set, set_text

y, lam, beta, N, E = sp.symbols("y lambda beta N E", positive=True)
n = sp.Symbol("n", integer=True, positive=True)
NAMES = {symbol.name: symbol for symbol in (y, lam, beta, N, E, n)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lambda^y", lam**y),
        ("-y^2", -(y**2)),
        ("2^y^2", 2 ** (y**2)),
        ("y**-2/3*N", N / (3 * y**2)),
        ("beta*beta(y, beta)", beta * sp.beta(y, beta)),
        ("E^y + e^y", E**y + sp.exp(y)),
        ("0.1 + 2e-2", sp.Rational(3, 25)),
        ("λ^y · e^(−λ) / y!", lam**y * sp.exp(-lam) / sp.factorial(y)),
        ("y² × Γ(β)\n / π", y**2 * sp.gamma(beta) / sp.pi),
        ("1 if 1 < y <= 2 else N", sp.Piecewise((1, (y > 1) & (y <= 2)), (N, True))),
        ("Piecewise((1, Eq(n, 1) | (n > 4)), (2, True))", sp.Piecewise((1, sp.Eq(n, 1) | (n > 4)), (2, True))),
        ("besseli(0, y) * hyper((1, 2), (N,), y)", sp.besseli(0, y) * sp.hyper((1, 2), (N,), y)),
    ],
)
def test_reads_and_writes(text, expected):
    assert parse_expression(text, NAMES) == expected
    assert parse_expression(to_text(expected, NAMES), NAMES) == expected


def test_a_declared_pi_does_not_capture_the_constant():
    pi = sp.Symbol("pi")
    assert parse_expression("pi", {"pi": pi}) == pi
    assert parse_expression(to_text(sp.pi, ["pi"]), {"pi": pi}) == sp.pi


@pytest.mark.parametrize(
    ("text", "words", "column"),
    [
        ("y*lamda", "Did you mean 'lambda'", 2),
        ("1/factoral(y)", "Did you mean 'factorial'", 2),
        ("2 y", "Write * to multiply", 2),
        ("N(1 - y)", "Write N*(...)", 0),
        ("exp(y", "Expected ')'", 5),
        ("exp(y, 2)", "takes 1 argument", 0),
        ("exp(-|y|)", "Abs(x)", 5),
        ("y.real", "Unexpected character '.'", 1),
        ("__import__('os')", "Unexpected character '_'", 0),
        ("y + 1/0", "no finite real value", 5),
        ("y > 1", "found a condition", 2),
    ],
)
def test_an_error_points_at_its_cause(text, words, column):
    with pytest.raises(ParseError) as caught:
        parse_expression(text, NAMES)
    message, shown, caret = str(caught.value).splitlines()
    assert words in message
    assert caret.index("^") - shown.index(text) == column


@pytest.mark.parametrize(
    "text",
    [
        "9**9**9",
        "factorial(10**9)",
        "(2*y)^(10^9)",
        "exp(10^9*log(2))",
        "(9^(10^9*y))^(1/y)",
        "999^(-1e-300)",
        "exp(exp(exp(exp(9))))",
        "polygamma(9999, 9999)",
        "gamma(y + 10^9)",
        "1e999999999",
        "Sum(1/j, (j, 1, 10^300))",
        "(" * 2000 + "1" + ")" * 2000,
        "-" * 4000 + "y",
        "(1+" * 30 + "n" + ")^2" * 30,
        "y+" * 3000 + "y",
    ],
    ids=lambda text: text[:25],
)
def test_explosive_text_is_refused_by_its_size(text):
    with pytest.raises(ParseError, match=r"above|beyond|digits|deep|limit|plain number"):
        parse_expression(text, NAMES)


PIECES = [*"yn012.+-*/^!(),[]{}<=|", "exp(", "gamma(", "log(", "Piecewise(", "oo", "1e300", "...", " if ", " else "]


@settings(max_examples=300)
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(PIECES), max_size=10).map("".join)))
def test_any_text_gives_a_result_or_a_parse_error(text):
    for parse, kinds in ((parse_expression, sp.Expr), (parse_set, ValueSet | VectorSet)):
        try:
            result = parse(text, NAMES)
        except ParseError:
            continue
        assert isinstance(result, kinds)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("(0, oo)", {"positive", "nonnegative"}),
        ("[0, 1)", {"nonnegative"}),
        ("(-oo, -N]", {"negative", "nonpositive"}),
        ("{-1, 1}", {"integer"}),
        ("{0, ..., n}", {"integer", "nonnegative"}),
        ("{n, n + 1, ...}", {"integer", "positive", "nonnegative"}),
        ("{0, 1/2, ...}", {"nonnegative"}),
        ("{..., -1, 0, 1, ...}", {"integer"}),
    ],
)
def test_sets_give_assumptions_and_print_as_typed(text, facts):
    values = parse_set(text, NAMES)
    assert set(assumptions(values)) == {"real", *facts}
    assert set_text(values) == text


@pytest.mark.parametrize("text", ["(1, 0)", "{1}", "{0, 1, 3, ...}", "{0, 2, ..., 5}", "0, 1", "(0, 1, 2)", "reals"])
def test_bad_sets_are_refused(text):
    with pytest.raises(ParseError):
        parse_set(text, NAMES)


@pytest.mark.parametrize(("power", "members"), [(1, [-1, 0, 1]), (2, [0, 1]), (3, [1])])
def test_a_set_can_be_chosen_by_a_constant(power, members):
    values = at(parse_set("(-oo, oo) if N == 1 else [0, oo) if N < 3 else (0, oo)", NAMES), {N: power})
    assert [number for number in (-1, 0, 1) if holds(values, sp.Integer(number))] == members


def test_a_long_decimal_may_stand_beside_the_logarithm_of_a_number():
    found = parse_expression("exp(-0.12345*y - log(2))", NAMES)
    assert found == sp.exp(-sp.Rational("0.12345") * y) / 2
