"""Text to a syntax tree. Nothing here evaluates anything."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from symglm.errors import ParseError

MAX_LENGTH = 5000
MAX_DEPTH = 40

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<ellipsis>\.\.\.|…)
    |(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<superscript>⁻?[{_SUPERSCRIPTS}]+)
    |(?P<name>[^\W\d_][^\W{_SUPERSCRIPTS}]*|∞)
    |(?P<operator>\*\*|[<>=!]=|[-+*/^!<>&|~,()\[\]{{}}−–·⋅×≤≥≠])
    |(?P<space>[\s\u200b\ufeff]+)
    |(?P<other>.)""",
    re.VERBOSE,
)
_SPELLINGS = {
    "**": "^",
    "−": "-",
    "–": "-",
    "·": "*",
    "⋅": "*",
    "×": "*",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "∞": "oo",
    "and": "&",
    "or": "|",
    "not": "~",
    "if": "if",
    "else": "else",
}
_RESERVED = ("and", "or", "not", "if", "else", "True", "False", "oo", "∞")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = (("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/"))  # from the loosest to the tightest
_CLOSERS = {"(": ")]", "[": ")]", "{": "}"}
_HINTS = {"|": " Write Abs(x) for |x|.", "=": " Give the right-hand side only, and write == to compare."}


@dataclass(frozen=True)
class Node:
    """A token, or an operation on `parts`.

    The kinds are number, name, ellipsis, call, index, group (`text` holds its two brackets), prefix, power, if, and
    chain (operands with the operators between them).
    """

    kind: str
    text: str
    position: int
    parts: tuple["Node", ...] = ()


def refuse(text: str, position: int, message: str) -> NoReturn:
    """Raise a ParseError with a caret under `text[position]`."""
    start = max(0, position - 60)
    shown = "".join(c if c.isprintable() else " " for c in text[start : position + 40])
    raise ParseError(f"{message}\n    {shown}\n    {' ' * (position - start)}^")


def read(text: str) -> Node:
    """The syntax tree of `text`."""
    if len(text) > MAX_LENGTH:
        raise ParseError(f"The text has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    reader = _Reader(text)
    tree = reader.conditional()
    reader.expect("")
    return tree


def is_name(text: str) -> bool:
    """Whether `text` reads as one name that is free to declare."""
    match = _TOKEN.fullmatch(text)
    return match is not None and match.lastgroup == "name" and unicodedata.normalize("NFKC", text) not in _RESERVED


def _tokens(text: str) -> Iterator[Node]:
    for match in _TOKEN.finditer(text):
        kind, word, at = str(match.lastgroup), match.group(), match.start()
        if kind == "other":
            refuse(text, at, f"Unexpected character {word!r}.{_HINTS.get(word, '')}")
        elif kind == "superscript":
            yield Node("operator", "^", at)
            yield Node("number", unicodedata.normalize("NFKC", word).replace("−", "-"), at)
        elif word in _SPELLINGS:
            yield Node("name" if word == "∞" else "operator", _SPELLINGS[word], at)
        elif kind != "space":
            yield Node(kind, unicodedata.normalize("NFKC", word), at)
    yield Node("operator", "", len(text))


class _Reader:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))[::-1]
        self.depth = 0

    def take(self, *operators: str) -> Node | None:
        token = self.tokens[-1]
        return self.tokens.pop() if token.kind == "operator" and token.text in operators else None

    def expect(self, *operators: str) -> Node:
        if token := self.take(*operators):
            return token
        token = self.tokens[-1]
        if token.kind != "operator" or token.text == "(":
            refuse(self.text, token.position, "An operator is missing here. Write * to multiply.")
        wanted = repr(operators[0]) if operators[0] else "the end"
        refuse(self.text, token.position, f"Expected {wanted}, found {repr(token.text) if token.text else 'the end'}.")

    def deeper(self, step: int) -> None:
        self.depth += step
        if self.depth > MAX_DEPTH:
            refuse(self.text, self.tokens[-1].position, f"The text is nested more than {MAX_DEPTH} deep.")

    def conditional(self) -> Node:
        value = self.chain(0)
        if token := self.take("if"):
            self.deeper(1)
            condition = self.chain(0)
            self.expect("else")
            value = Node("if", "if", token.position, (value, condition, self.conditional()))
            self.deeper(-1)
        return value

    def chain(self, level: int) -> Node:
        if level == len(_LEVELS):
            return self.prefixed()
        parts = [self.chain(level + 1)]
        while operator := self.take(*_LEVELS[level]):
            parts += [operator, self.chain(level + 1)]
        return Node("chain", parts[1].text, parts[1].position, tuple(parts)) if parts[1:] else parts[0]

    def prefixed(self) -> Node:
        self.deeper(1)
        if sign := self.take("+", "-", "~"):
            operand = self.chain(_LEVELS.index(COMPARISONS)) if sign.text == "~" else self.prefixed()
            node = Node("prefix", sign.text, sign.position, (operand,))
        else:
            node = self.atom()
            if mark := self.take("!"):
                node = Node("call", "factorial", mark.position, (node,))
            if caret := self.take("^"):
                node = Node("power", "^", caret.position, (node, self.prefixed()))
        self.deeper(-1)
        return node

    def atom(self) -> Node:
        if opener := self.take(*_CLOSERS):
            parts, closer = self.listed(_CLOSERS[opener.text])
            return Node("group", opener.text + closer, opener.position, parts)
        token = self.tokens.pop()
        if token.kind == "operator":
            found = repr(token.text) if token.text else "the end"
            refuse(self.text, token.position, f"Expected a value, found {found}.{_HINTS.get(token.text, '')}")
        if token.kind == "name" and (opener := self.take("(", "[")):
            kind, closer = ("call", ")") if opener.text == "(" else ("index", "]")
            return Node(kind, token.text, token.position, self.listed(closer)[0])
        return token

    def listed(self, closers: str) -> tuple[tuple[Node, ...], str]:
        parts: list[Node] = []
        while not (closer := self.take(*closers)):
            parts.append(self.conditional())
            if not self.take(","):
                closer = self.expect(*closers)
                break
        return tuple(parts), closer.text
