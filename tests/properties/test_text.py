"""Users' text stays text."""

import ast
from contextlib import suppress

import pytest
import sympy as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

import symglm
from symglm.codegen import module_source
from symglm.symbolic.form import ValueSet, VectorSet
from symglm.symbolic.parse import parse_expression, to_text
from symglm.symbolic.sets import parse_set
from symglm.symbolic.vocabulary import FUNCTIONS

SYMBOLS = {name: sp.Symbol(name, positive=True) for name in ("y", "lambda", "n")}
ATOMS = [*SYMBOLS, "0", "1", "2", "9", "0.5", "1e300", "pi", "E", "oo"]
TOKENS = [*ATOMS, *"+-*/^()[]{},.!<>=&|~:;'\"@\\\n ", "**", "...", "==", " if ", " else ", "Piecewise", "Sum", "exp"]
TOKENS += ["__import__", "eval", "λ", "²", "−", "\0"]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda parts: (
        st.builds("({}){}({})".format, parts, st.sampled_from([*"+-*/^", "<"]), parts)
        | st.builds(
            "{}({})".format, st.sampled_from(sorted(FUNCTIONS)), st.lists(parts, min_size=1, max_size=2).map(",".join)
        )
    ),
    max_leaves=6,
)
TEXTS = st.text() | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join) | EXPRESSIONS


@settings(max_examples=600)
@given(TEXTS)
@example("9**9**9")
@example("(" * 5000)
@example("y.__class__")
def test_any_text_is_an_expression_or_a_parse_error(text):
    with suppress(symglm.ParseError):
        expression = parse_expression(text, SYMBOLS)
        assert isinstance(expression, sp.Expr)
        assert expression.free_symbols <= {*SYMBOLS.values()}
        assert isinstance(to_text(expression), str)


@settings(max_examples=200)
@given(
    TEXTS
    | st.builds(
        "{}{}, {}{}".format, st.sampled_from("([{"), EXPRESSIONS, EXPRESSIONS, st.sampled_from([")", "]", ", ...}"])
    )
)
def test_any_text_is_a_set_or_a_parse_error(text):
    with suppress(symglm.ParseError):
        assert isinstance(parse_set(text, SYMBOLS), ValueSet | VectorSet)


BREAKOUTS = ['"""', "'''", '"', "'", "\\", "\n", "\r", "\f", "\0", "\u2028", "\ud800", "#", "{", "}", "\\N{", "\\x"]
BREAKOUTS += ["raise SystemExit", "# coding: utf-7", "é" * 130, " " * 130, "inf"]
HOSTILE = st.lists(st.sampled_from(BREAKOUTS) | st.text(max_size=3), min_size=1, max_size=8).map("".join)


def exponential(**about):
    return symglm.derive("exp(-y/r)/r", support="(0, oo)", params={"r": "(0, oo)"}, **about)


def skeleton(source):
    """The code with every string emptied."""
    tree = ast.parse(source.encode())
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)


@pytest.fixture(scope="module")
def harmless():
    return skeleton(module_source(exponential(), None))


@settings(max_examples=8)
@given(HOSTILE, HOSTILE)
@example('"""\nraise SystemExit\n"""', 'a\\"""; raise SystemExit; """\\')
def test_no_name_or_description_becomes_code(harmless, name, description):
    name, description = f"a{name}z", f"a{description}z"
    source = module_source(exponential(name=name, description=description), None)
    assert skeleton(source) == harmless
    module = {}
    exec(source.encode(), module)
    assert module["INFO"]["family"] == name
    assert module["RECORD"]["family"]["definition"]["description"] == description


@pytest.mark.parametrize(("rate", "scale"), [("special", "np"), ("class", "lambda"), ("z", "weights"), ("X", "t0")])
def test_no_symbol_takes_the_place_of_a_name_in_the_code(rate, scale):
    density = f"{rate}/{scale} * exp(-{rate}*y/{scale})"
    family = symglm.derive(density, support="(0, oo)", params={rate: "(0, oo)"}, fixed={scale: "(0, oo)"})
    result = symglm.check(family, only=["density", "agreement", "log_partition", "support"], examples=3)
    assert result.ok, str(result)
