"""Steps of a derivation as plain text, Markdown or LaTeX."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from symglm.errors import SymglmError

Format = Literal["text", "markdown", "latex"]

_TWO_PI = sp.Symbol("2*pi", positive=True)
_LATEX = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "η": r"$\eta$", "θ": r"$\theta$", "α": r"$\alpha$"}


@dataclass(frozen=True)
class Line:
    """One line of mathematics, written both ways."""

    text: str
    latex: str


@dataclass(frozen=True)
class Step:
    """A heading, a few words, and mathematics. The heading or the words may be empty."""

    heading: str
    words: str
    lines: Sequence[Line]


class _PlusFirst(Printer):
    """y - mu, where SymPy prints -mu + y."""

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return sorted(super()._as_ordered_terms(expr, order), key=lambda term: term.could_extract_minus_sign())


class _Text(_PlusFirst, StrPrinter):
    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        return self._print(matrix.tolist())


class _Latex(_PlusFirst, LatexPrinter):
    def _print_loggamma(self, expr: sp.loggamma, exp: str | None = None) -> str:
        return self._applied(r"\log \Gamma", expr.args, exp)

    def _print_polygamma(self, expr: sp.polygamma, exp: str | None = None) -> str:
        order = expr.args[0]
        return self._applied(r"\psi" if order == 0 else rf"\psi^{{({self._print(order)})}}", expr.args[1:], exp)

    def _print_beta(self, expr: sp.beta, exp: str | None = None) -> str:
        return self._applied(r"\operatorname{B}", expr.args, exp)

    def _applied(self, name: str, arguments: Sequence[sp.Expr], exp: str | None) -> str:
        plain = rf"{name}\left({', '.join(map(self._print, arguments))}\right)"
        return plain if exp is None else rf"\left({plain}\right)^{{{exp}}}"


def written(expression: sp.Basic) -> Line:
    """An expression in the notation that users type, and in LaTeX."""
    # SymPy parts sqrt(2*pi) into factors that no textbook prints.
    gathered = expression.xreplace({1 / sp.sqrt(sp.pi): sp.sqrt(2) / sp.sqrt(_TWO_PI)})
    shown = min(expression, gathered, key=sp.count_ops)
    names = {symbol: r"\lambda" for symbol in expression.free_symbols if str(symbol) == "lam"} | {_TWO_PI: r"2 \pi"}
    return Line(_Text().doprint(shown).replace("**", "^"), _Latex({"symbol_names": names}).doprint(shown))


def equation(left: Line | sp.Basic, right: Line | sp.Basic) -> Line:
    """left = right."""
    first, second = (side if isinstance(side, Line) else written(side) for side in (left, right))
    return Line(f"{first.text} = {second.text}", f"{first.latex} = {second.latex}")


def render(title: str, steps: Sequence[Step], format: str) -> str:
    """A document of the steps. The title and the words may be a user's, so they are escaped."""
    writers = {"text": _text, "markdown": _markdown, "latex": _latex}
    if format not in writers:
        raise SymglmError(f"Unknown format {format!r}. Choose one of {', '.join(writers)}.")
    printable = "".join(character if character.isprintable() else " " for character in title)
    return "\n\n".join(filter(None, writers[format](printable, steps))) + "\n"


def _text(title: str, steps: Sequence[Step]) -> list[str]:
    blocks = [textwrap.fill(title, 100)]
    for step in steps:
        words = textwrap.wrap(step.words, 100, initial_indent="   ", subsequent_indent="   ")
        blocks.append("\n".join(filter(None, [step.heading, *words, *(f"      {line.text}" for line in step.lines)])))
    return blocks


def _markdown(title: str, steps: Sequence[Step]) -> list[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]$#|~<>&]", lambda mark: f"&#{ord(mark.group())};", text)

    blocks = [f"**{escaped(title)}**"]
    for step in steps:
        blocks += [step.heading and f"#### {step.heading}", escaped(step.words)]
        blocks += [f"$${line.latex}$$" for line in step.lines]
    return blocks


def _latex(title: str, steps: Sequence[Step]) -> list[str]:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(c, f"\\{c}" if c in "&%$#_{}" else c) for c in text)

    blocks = [f"\\noindent\\textbf{{{escaped(title)}}}"]
    for step in steps:
        blocks += [step.heading and f"\\paragraph{{{escaped(step.heading)}}}", escaped(step.words)]
        blocks.append("\n".join(f"\\[ {line.latex} \\]" for line in step.lines))
    return blocks
