"""A formula's text as its response, terms and offsets. formulaic does the algebra, and evaluates nothing."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Token

from symglm.errors import ParseError, SymglmError
from symglm.tables.syntax import Expression, check_expression, column_expression

LONGEST = 100_000  # characters
MOST_TERMS = 20_000
MOST_WRITTEN = 5_000
HIGHEST_ORDER = 8
_QUOTED = re.compile(r"""`[^`]+`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_MASK = re.compile(r"_quoted_(\d+)_")
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")

Term = tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula that has passed the allow-list."""

    text: str
    dot: tuple[str, ...] | None  # the columns that a `.` could stand for
    response: tuple[Expression, ...]
    terms: tuple[Term, ...]  # in the order of their columns; the intercept is the empty term, and comes first
    offsets: tuple[Expression, ...]
    written: tuple[str, ...]  # the columns that stand in it by themselves, those that it subtracts too


def has_dot(text: str) -> bool:
    return bool(_DOT.search(_QUOTED.sub("q", _checked_text(text))))


def parse_formula(text: str, functions: Sequence[str] = (), dot: Sequence[str] | None = None) -> Formula:
    """`functions` names those that the caller supplied, and `dot` lists the columns that `.` may stand for."""
    return _parse(_checked_text(text), frozenset(functions), None if dot is None else tuple(dot))


def _checked_text(text: Any) -> str:
    if not isinstance(text, str):
        raise ParseError(f"A formula is text such as 'y ~ x + z', but this one is of type {type(text).__name__}.")
    if len(text) > LONGEST:
        raise ParseError(f"The formula has {len(text):,} characters, and the limit is {LONGEST:,}. Use `.` or fit.")
    return text


@lru_cache(maxsize=256)
def _parse(text: str, functions: frozenset[str], dot: tuple[str, ...] | None) -> Formula:
    quotes = _Quotes(text)
    with _reading(text, quotes):
        tree = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED).get_ast(quotes.masked)
        written = _prepare(tree, quotes, len(dot or ()))
        is_two_sided = isinstance(tree, ASTNode) and tree.operator.symbol == "~" and len(tree.args) == 2
        left, right = tree.args if is_two_sided else (None, tree)
        reader = _TermReader(quotes, functions)
        response = reader.terms(left, ()) if left else []
        used = {name for term in response for expression in term for name, _ in expression.uses}
        terms = reader.terms(right, [name for name in dot or () if name not in used])
    if (is_two_sided and not response) or any(len(term) != 1 or term[0].is_offset for term in response):
        raise ParseError(f"The left of {text!r} must be a column, an expression such as I(a / b), or a + b + c.")
    for term in terms:
        if len(term) > 1 and any(expression.is_offset for expression in term):
            raise ParseError(f"An offset cannot be part of an interaction, as it is in {text!r}.")
        if term in response:
            raise ParseError(f"The response `{term[0].name}` is also among the predictors of {text!r}.")
    offsets = tuple(term[0] for term in terms if term and term[0].is_offset)
    ordered = sorted((term for term in terms if not (term and term[0].is_offset)), key=len)
    if not ordered:
        raise ParseError(f"The formula {text!r} has neither a term nor an intercept, so there is nothing to fit.")
    return Formula(text, dot, tuple(term[0] for term in response), tuple(ordered), offsets, written)


class _Quotes(ast.NodeTransformer):
    """Hides quoted names and text from formulaic, whose tokenizer misreads the brackets and names inside them."""

    def __init__(self, text: str) -> None:
        if _MASK.search(_QUOTED.sub("", text)):
            raise ParseError("A column named like _quoted_0_ must be written in backticks.")
        numbers: dict[str, int] = {}
        self.masked = _QUOTED.sub(lambda match: f" _quoted_{numbers.setdefault(match[0], len(numbers))}_ ", text)
        self.masked = " ".join(self.masked.split())
        self.quoted = list(numbers)

    def shown(self, masked: str) -> str:
        def spell(match: re.Match[str]) -> str:
            quoted = self.quoted[int(match[1])]
            return quoted if quoted[0] == "`" else repr(ast.literal_eval(quoted))

        return _MASK.sub(spell, masked)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if (match := _MASK.fullmatch(node.id)) is None:
            return node
        quoted = self.quoted[int(match[1])]
        return ast.Name(quoted[1:-1]) if quoted[0] == "`" else ast.Constant(ast.literal_eval(quoted))


class _TermReader:
    def __init__(self, quotes: _Quotes, functions: frozenset[str]) -> None:
        self.quotes, self.functions = quotes, functions
        self.expressions: dict[str, Expression] = {}

    def terms(self, tree: Any, dot: Sequence[str]) -> list[Term]:
        context = {"__formulaic_variables_used_lhs__": [], "__formulaic_variables_available__": dot}
        terms = []
        for term in tree.to_terms(context=context):
            if len(term.factors) > HIGHEST_ORDER:
                raise ParseError(f"An interaction may have at most {HIGHEST_ORDER} factors.")
            factors = [f for f in term.factors if not (f.eval_method is Factor.EvalMethod.LITERAL and f.expr == "1")]
            terms.append(tuple(map(self.expression, factors)))
        return list(dict.fromkeys(terms))

    def expression(self, factor: Factor) -> Expression:
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            raise ParseError(
                f"The number {factor.expr} is no term. Put arithmetic inside I(...), and a column's name in backticks."
            )
        is_column = factor.eval_method is Factor.EvalMethod.LOOKUP
        name = factor.expr if is_column else self.quotes.shown(factor.expr)
        if name not in self.expressions:
            if is_column:
                self.expressions[name] = column_expression(name)
            else:
                node = self.quotes.visit(ast.parse(factor.expr, mode="eval").body)
                self.expressions[name] = check_expression(name, node, self.functions)
        return self.expressions[name]


def _prepare(tree: Any, quotes: _Quotes, dot_size: int) -> tuple[str, ...]:
    """Give quoted columns their names back and list all. Refuse a formula that would explode, before it does."""
    nodes = [tree]
    for node in nodes:
        nodes += node.args if isinstance(node, ASTNode) else ()
    # formulaic's time grows with the square of this count.
    if sum(isinstance(node, Token) for node in nodes) > MOST_WRITTEN:
        raise ParseError(f"The formula writes out more than {MOST_WRITTEN:,} terms. Use `.` for all columns, or fit.")
    sizes: dict[int, float] = {}
    for node in reversed(nodes):
        if isinstance(node, Token):
            sizes[id(node)] = 1
            if node.kind is Token.Kind.NAME and _MASK.fullmatch(node.token):
                if (shown := quotes.shown(node.token))[0] != "`":
                    raise ParseError(f"The text {shown} is no term. Write a column's name in backticks: `my column`.")
                node.token = shown[1:-1]
            continue
        counts, symbol = [sizes[id(argument)] for argument in node.args], node.operator.symbol
        if symbol in ("**", "^"):
            power = getattr(node.args[1], "token", "")
            if power not in map(str, range(1, HIGHEST_ORDER + 1)):
                raise ParseError(f"A power of terms must be 1 to {HIGHEST_ORDER}. For a column's power, write I(x**9).")
            if isinstance(node.args[0], Token) and node.args[0].token != "." and power != "1":
                name = quotes.shown(node.args[0].token)
                raise ParseError(f"In a formula, {name}{symbol}{power} is just {name}. Write I({name}**{power}).")
            size = counts[0] ** int(power)
        else:
            size = dot_size if symbol == "." else sum(counts) + (math.prod(counts) if symbol in "*:" else 0)
        if size > MOST_TERMS:
            raise ParseError(f"The formula expands to more than {MOST_TERMS:,} terms.")
        sizes[id(node)] = math.prod(counts) if symbol == ":" else size
    return tuple(node.token for node in nodes if isinstance(node, Token) and node.kind is Token.Kind.NAME)


@contextmanager
def _reading(text: str, quotes: _Quotes) -> Iterator[None]:
    try:
        yield
    except SymglmError:
        raise
    # formulaic lets all of these through on malformed text.
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else (str(error).splitlines() or [""])[0]
        reason = _MASK.sub(lambda match: quotes.quoted[int(match[1])], reason).rstrip(".")
        raise ParseError(
            f"Cannot read the formula {text[:200]!r}: {reason}. "
            "A column whose name has spaces or signs, or is a Python keyword, goes in backticks: `my column`."
        ) from None
    except (RecursionError, MemoryError):
        raise ParseError("The formula is nested too deeply.") from None
