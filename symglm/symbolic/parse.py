"""Text to SymPy expressions through an allow-list, and back."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any, NoReturn, TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.str import StrPrinter

from symglm.definition import suggestion
from symglm.errors import ParseError
from symglm.symbolic import syntax, vocabulary
from symglm.symbolic.bounded import attempt
from symglm.symbolic.implicit import Inverse
from symglm.symbolic.syntax import Node
from symglm.symbolic.vocabulary import CONSTANTS, FUNCTIONS, MAX_MAGNITUDE, MAX_ORDER, MAX_ROOT

INDEX = sp.Symbol("k", integer=True, positive=True)
COUNT = sp.Symbol("K", integer=True, positive=True)

Built = TypeVar("Built")

_MAX_SECONDS = 5  # a last resort: the limits on sizes refuse every explosion that is known at once
_RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_NAMED_RELATIONS = {name: getattr(sp, name) for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge")}
_CONNECTIVES = {"And": sp.And, "Or": sp.Or, "Not": sp.Not}
_TOTALS = {"Sum": sp.Sum, "sum": sp.Sum, "Product": sp.Product, "prod": sp.Product, "Integral": sp.Integral}
_CALLS = {*FUNCTIONS, *_NAMED_RELATIONS, *_CONNECTIVES, *_TOTALS, "Piecewise", "hyper", "inverse"}


def parse_expression(text: str, symbols: Mapping[str, sp.Basic]) -> sp.Expr:
    """The expression that `text` spells, in the names of `symbols`. Anything else is a ParseError."""
    return read_with(Builder.value, text, symbols)


def parse_condition(text: str, symbols: Mapping[str, sp.Basic]) -> Boolean:
    """Likewise for a condition, such as `0 < x <= 1 or x == 2`."""
    return read_with(Builder.condition, text, symbols)


def read_with(build: Callable[["Builder", Node], Built], text: str, symbols: Mapping[str, sp.Basic]) -> Built:
    """What `build` makes of the syntax tree of `text`."""
    tree = syntax.read(text)
    built = attempt(lambda: build(Builder(text, symbols), tree), _MAX_SECONDS)
    if built is None:
        raise ParseError(f"Gave up on {text[:60]!r} after {_MAX_SECONDS} s. Write it in a simpler form.")
    return built


def to_text(expression: sp.Basic, declared: Collection[str] = ()) -> str:
    """Text that parses back to `expression`, even where `declared` names hide constants such as pi."""
    return _Printer({*declared, *(str(symbol) for symbol in expression.free_symbols)}).doprint(expression)


def bound_symbol(name: str, low: sp.Expr, discrete: bool) -> sp.Symbol:
    """The variable of a sum or integral that starts at `low`."""
    if discrete:
        return sp.Symbol(name, integer=True, **({"positive": True} if low.is_positive else _sign(low, "nonnegative")))
    return sp.Symbol(name, real=True, **_sign(low, "positive"))


def _sign(low: sp.Expr, assumption: str) -> dict[str, bool]:
    return {assumption: True} if low.is_nonnegative else {}


def _spelled_out(name: str) -> str:
    """λ as lambda and Γ as Gamma, so that either spelling finds the other."""
    words = unicodedata.name(name[0], "").split()
    if len(words) != 4 or words[0] != "GREEK":
        return name
    letter = words[3].lower().replace("lamda", "lambda")
    return (letter.title() if words[1] == "CAPITAL" else letter) + name[1:]


class Builder:
    """Builds what the nodes of one text stand for, checking sizes before SymPy can start on them."""

    def __init__(self, text: str, symbols: Mapping[str, sp.Basic]) -> None:
        self.text = text
        self.symbols = dict(symbols)

    def refuse(self, node: Node, message: str) -> NoReturn:
        """Raise a ParseError that points at `node`."""
        syntax.refuse(self.text, node.position, message)

    def value(self, node: Node) -> sp.Expr:
        """The expression at `node`."""
        result = self._build(node)
        if not isinstance(result, sp.Expr):
            self.refuse(node, "Expected a value, found a condition. Use Piecewise((1, condition), (0, True)).")
        return result

    def condition(self, node: Node) -> Boolean:
        """The condition at `node`."""
        result = self._build(node)
        if isinstance(result, sp.Expr):
            self.refuse(node, "Expected a condition, such as y == 0.")
        return result

    def _build(self, node: Node) -> sp.Basic:
        try:
            result = getattr(self, f"_{node.kind}")(node)
            if isinstance(result, sp.Expr) and (message := vocabulary.fault(result)):
                self.refuse(node, message)
            return result
        except ParseError:
            raise
        except Exception as error:  # SymPy rejects arguments with errors of every type
            self.refuse(node, f"This has no value: {' '.join(str(error).split())[:100] or type(error).__name__}.")

    def _ellipsis(self, node: Node) -> NoReturn:
        self.refuse(node, "'...' belongs in a set, such as {0, 1, ...}.")

    def _number(self, node: Node) -> sp.Expr:
        digits, _, exponent = node.text.lower().partition("e")
        if len(digits) > MAX_MAGNITUDE or abs(int(exponent[:9] or 0)) > MAX_MAGNITUDE or len(exponent) > 9:
            self.refuse(node, f"This number is beyond 1e±{MAX_MAGNITUDE}.")
        return sp.Rational(*Fraction(node.text).as_integer_ratio())

    def _declared(self, name: str) -> sp.Basic | None:
        spelled = {_spelled_out(declared): symbol for declared, symbol in self.symbols.items()}
        return self.symbols.get(name, spelled.get(_spelled_out(name)))

    def _name(self, node: Node) -> sp.Basic:
        symbol = self._declared(node.text)
        if isinstance(symbol, sp.IndexedBase):
            self.refuse(node, f"{node.text} is a vector. Write {node.text}[k] inside sum(...) or prod(...).")
        if symbol is not None:
            return symbol
        if _spelled_out(node.text) in CONSTANTS:
            return CONSTANTS[_spelled_out(node.text)]
        self.refuse(
            node,
            f"Unknown name {node.text!r}.{suggestion(node.text, [*self.symbols, *CONSTANTS])} "
            f"The names here are {', '.join(self.symbols) or 'only pi, E and oo'}; declare others in params or fixed.",
        )

    def _index(self, node: Node) -> sp.Expr:
        base = self._declared(node.text)
        if not isinstance(base, sp.IndexedBase):
            self.refuse(node, f"{node.text} is not a vector, so it takes no index. Functions take round brackets.")
        indices = [self.value(part) for part in node.parts]
        if indices not in ([INDEX], [1]):
            self.refuse(node, "A vector's index must be k, or 1 for the first class.")
        return base[indices[0]]

    def _group(self, node: Node) -> sp.Basic:
        if len(node.parts) != 1 or node.text not in ("()", "[]", "{}"):
            self.refuse(node, "Expected one expression between matching brackets. A decimal takes a point: 0.5.")
        return self._build(node.parts[0])

    def _prefix(self, node: Node) -> sp.Basic:
        if node.text == "~":
            return sp.Not(self.condition(node.parts[0]))
        return -self.value(node.parts[0]) if node.text == "-" else self.value(node.parts[0])

    def _if(self, node: Node) -> sp.Expr:
        value, condition, otherwise = node.parts
        return sp.Piecewise((self.value(value), self.condition(condition)), (self.value(otherwise), True))

    def _power(self, node: Node) -> sp.Expr:
        base, exponent = map(self.value, node.parts)
        self._limit_power(node, base, exponent)
        return base**exponent

    def _chain(self, node: Node) -> sp.Basic:
        operands, operators = node.parts[::2], [part.text for part in node.parts[1::2]]
        if node.text in ("&", "|"):
            return (sp.And if node.text == "&" else sp.Or)(*map(self.condition, operands))
        first, *rest = values = [self.value(operand) for operand in operands]
        if node.text in _RELATIONS:
            return sp.And(*(_RELATIONS[op](a, b) for op, a, b in zip(operators, values, rest, strict=False)))
        if node.text in ("+", "-"):
            return sp.Add(first, *(v if op == "+" else -v for op, v in zip(operators, rest, strict=True)))
        self._limit(node, vocabulary.deepest_root((value, sp.S.One) for value in values), MAX_ROOT)
        return sp.Mul(first, *(v if op == "*" else 1 / v for op, v in zip(operators, rest, strict=True)))

    def _call(self, node: Node) -> sp.Basic:
        name = node.text if node.text in _CALLS else _spelled_out(node.text)
        if name in FUNCTIONS:
            function, counts, limit = FUNCTIONS[name]
            arguments = self._arguments(node, counts, self.value)
            self._limit(node, vocabulary.largest_offset(arguments), limit)
            if name in vocabulary.EXPONENTIALS:
                self._limit_power(node, sp.E, arguments[0])
            return function(*arguments)
        if name in _NAMED_RELATIONS:
            return _NAMED_RELATIONS[name](*self._arguments(node, (2,), self.value))
        if name in _CONNECTIVES:
            return _CONNECTIVES[name](*map(self.condition, node.parts))
        if name in _TOTALS:
            return self._total(node, _TOTALS[name])
        if name == "Piecewise":
            return self._piecewise(node)
        if name == "inverse":
            body, limits, level = self._arguments(node, (3,), lambda part: part)
            function, (x, *ends) = self._bound(body, limits, discrete=False)
            return Inverse(self.value(level), sp.Lambda(x, function), *ends)
        if name == "hyper":
            upper, lower, argument = self._arguments(node, (3,), lambda part: part)
            lists = [[self.value(part) for part in self._items(group, "(a, b)")] for group in (upper, lower)]
            self._limit(node, vocabulary.largest_offset(lists[0] + lists[1]), vocabulary.MAX_SPECIAL_ORDER)
            return sp.hyper(*lists, self.value(argument))
        if self._declared(name) is not None:
            self.refuse(node, f"{node.text} is not a function. Write {node.text}*(...) to multiply.")
        self.refuse(node, f"Unknown function {node.text!r}.{suggestion(name, _CALLS)}")

    def _piecewise(self, node: Node) -> sp.Expr:
        pairs = [self._items(part, "(value, condition)", 2) for part in node.parts]
        return sp.Piecewise(*((self.value(value), self.condition(condition)) for value, condition in pairs))

    def _total(self, node: Node, kind: type) -> sp.Expr:
        if len(node.parts) == 1 and kind is not sp.Integral and self.symbols.get(COUNT.name) == COUNT:
            return kind(self.value(node.parts[0]), (INDEX, 1, COUNT))
        body, limits = self._arguments(node, (2,), lambda part: part)
        return kind(*self._bound(body, limits, discrete=kind is not sp.Integral))

    def _bound(self, body: Node, limits: Node, discrete: bool) -> tuple[sp.Expr, tuple[sp.Symbol, sp.Expr, sp.Expr]]:
        variable, *ends = self._items(limits, "(name, from, to)", 3)
        if variable.kind != "name":
            self.refuse(variable, "Expected the name of the variable that runs.")
        low, high = map(self.value, ends)
        symbol = bound_symbol(variable.text, low, discrete)
        return Builder(self.text, self.symbols | {symbol.name: symbol}).value(body), (symbol, low, high)

    def _items(self, node: Node, shape: str, count: int | None = None) -> tuple[Node, ...]:
        if node.kind != "group" or count not in (None, len(node.parts)):
            self.refuse(node, f"Expected {shape}.")
        return node.parts

    def _arguments(self, node: Node, counts: tuple[int, ...], build: Callable[[Node], Any]) -> list[Any]:
        if len(node.parts) not in counts:
            self.refuse(node, f"{node.text} takes {' or '.join(map(str, counts))} argument(s), not {len(node.parts)}.")
        return [build(part) for part in node.parts]

    def _limit_power(self, node: Node, base: sp.Expr, exponent: sp.Expr) -> None:
        self._limit(node, vocabulary.largest_power(base, exponent), MAX_ORDER)
        self._limit(node, vocabulary.deepest_root([(base, exponent)]), MAX_ROOT)

    def _limit(self, node: Node, size: sp.Expr, limit: float) -> None:
        if size > limit:
            self.refuse(node, f"An exponent, order or denominator here is above {limit}. Declare that number in fixed.")


class _Printer(StrPrinter):
    def __init__(self, declared: Collection[str]) -> None:
        super().__init__({"full_prec": False})
        self.declared = declared

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_Pi(self, _: sp.Expr) -> str:
        return "acos(-1)" if "pi" in map(_spelled_out, self.declared) else "pi"

    def _print_log(self, logarithm: sp.log) -> str:
        # SymPy turns loggamma(500) into the logarithm of a number that is too long to read back.
        argument = logarithm.args[0]
        if argument.is_Integer and argument > 10**20:
            for n in range(MAX_ORDER + 1):
                if sp.factorial(n) == argument:
                    return f"loggamma({n + 1})"
        return self._print_Function(logarithm)

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return symbol.name

    def _print_ITE(self, condition: sp.ITE) -> str:
        return f"({self._print(condition.to_nnf())})"
