"""Collect a module's functions, and give the user's constants names that cannot clash with its own."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symglm.codegen import source, stable
from symglm.codegen.headers import FIXED, HEADERS, WEIGHTS
from symglm.symbolic.implicit import Inverse

Names = Mapping[sp.Symbol, str]


@dataclass(frozen=True)
class Function:
    """A function to emit. It takes its constants by keyword, after its own parameters."""

    name: str
    parameters: tuple[str, ...]
    returns: str
    summary: str
    body: tuple[str, ...]
    constants: tuple[sp.Symbol, ...]
    optional: tuple[sp.Symbol, ...]  # constants that default to None


class Writer:
    """Until `finish`, each constant goes by a placeholder, so no user's name is ever part of a statement."""

    def __init__(self, constants: Iterable[sp.Symbol], names: Names) -> None:
        self.keywords = _keywords(list(constants))
        self.placeholders = {symbol: f"_c{place}_" for place, symbol in enumerate(self.keywords)}
        self.names = {**names, **self.placeholders}
        self._functions: list[Function] = []

    def text(self, expression: sp.Basic, names: Names | None = None) -> str:
        """A value or a condition as one Python expression."""
        roots = {root: sp.Dummy(real=True) for root in expression.atoms(Inverse)}
        calls = {symbol: self._root(root, names or {}) for root, symbol in roots.items()}
        return stable.inline(expression.xreplace(roots), {**self.names, **(names or {}), **calls})

    def _root(self, root: Inverse, names: Names) -> str:
        level, function, *ends = root.args
        rising = self.text(function.expr, {**names, function.variables[0]: "root"})
        return f"_bisect(lambda root: {rising}, {', '.join(self.text(part, names) for part in (level, *ends))})"

    def assign(self, outputs: Mapping[str, sp.Basic], names: Names | None = None) -> list[str]:
        """Statements that compute each output, sharing what they have in common."""
        return stable.statements(outputs, {**self.names, **(names or {})}, ("z", "y", "eta", "shift"))

    def define(
        self,
        name: str,
        body: Sequence[str],
        constants: Iterable[sp.Symbol] | None = None,
        optional: Iterable[sp.Symbol] = (),
    ) -> None:
        """Add a function, one of those in HEADERS. It takes all constants unless told which."""
        header, summary = HEADERS[name]
        parameters, returns = header[1:].split(") -> ")
        taken = tuple(self.keywords if constants is None else constants)
        own = tuple(filter(None, parameters.split(", ")))
        self._functions.append(Function(name, own, returns, summary, tuple(body), taken, tuple(optional)))

    def finish(self, head: str, constants: list[str]) -> str:
        """The module's text, after its docstring and with the given assignments."""
        drafts = [
            "\n".join([f"def f({', '.join(function.parameters)}):", *(f" {line}" for line in function.body)])
            for function in self._functions
            if function.constants
        ]
        taken = source.names_in("\n".join(drafts)) | {"fixed", "weights", "l", "I", "O"}
        variables: dict[sp.Symbol, str] = {}
        for symbol, word in self.keywords.items():
            # One that cannot be a parameter of its own name arrives in **fixed.
            is_plain = re.fullmatch(r"[A-Za-z]\w{0,30}", word, re.ASCII) is not None
            others = [*taken, *self.keywords.values(), *variables.values()]
            usable = is_plain and word not in taken
            variables[symbol] = word if usable else _unused(word if is_plain else "constant", others)
        ordered = sorted(self._functions, key=lambda function: list(HEADERS).index(function.name))
        functions = [self._render(function, variables) for function in ordered]
        return source.assemble(head, constants, functions)

    def _render(self, function: Function, variables: Mapping[sp.Symbol, str]) -> str:
        named = [symbol for symbol in function.constants if variables[symbol] == self.keywords[symbol]]
        gathered = [symbol for symbol in function.constants if symbol not in named]
        keywords = [
            f"{variables[symbol]}: {'Constant | None = None' if symbol in function.optional else 'Constant'}"
            for symbol in named
        ]
        keywords += [parameter for parameter in function.parameters if "=" in parameter]
        parameters = [parameter for parameter in function.parameters if "=" not in parameter]
        parameters += ["/"] * bool(parameters and gathered) + ["*"] * bool(keywords) + keywords
        parameters += ["**fixed: Any"] * bool(gathered)

        body = "\n".join(function.body)
        opening = []
        for symbol in function.constants:
            if self.placeholders[symbol] in body and symbol not in function.optional:
                given = variables[symbol] if symbol in named else f"fixed[{source.quoted(self.keywords[symbol])}]"
                opening.append(f"{variables[symbol]} = _floats({given})")
        passed = ", ".join(
            [f"{variables[symbol]}={variables[symbol]}" for symbol in named] + ["**fixed"] * bool(gathered)
        )
        marks = {FIXED: passed, WEIGHTS: _unused("weights", self.keywords.values())}
        marks |= {self.placeholders[symbol]: variables[symbol] for symbol in function.constants}
        for symbol in function.optional:
            if symbol in gathered:
                key = source.quoted(self.keywords[symbol])
                opening.append(f"fixed.setdefault({key}, None)")
                marks[self.placeholders[symbol]] = f"fixed[{key}]"

        def filled(text: str) -> str:
            text = text if passed else text.replace(f", {FIXED}", "")
            return re.sub(r'"[^"]*"|\b_\w+_\b', lambda mark: marks.get(mark[0], mark[0]), text)

        lines = [source.folded(source.INDENT + line) for line in (*opening, *map(filled, function.body))]
        header = source.signature(function.name, [filled(parameter) for parameter in parameters], function.returns)
        summary = source.docstring(function.summary.splitlines(), source.INDENT)
        text = "\n".join([header, summary, *lines])
        return '@np.errstate(all="ignore")\n' * source.may_warn(text) + text


def _keywords(constants: Sequence[sp.Symbol]) -> dict[sp.Symbol, str]:
    declared = [symbol.name for symbol in constants]
    return {
        symbol: _unused(symbol.name, declared) if keyword.iskeyword(symbol.name) else symbol.name
        for symbol in constants
    }


def _unused(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    while name in names:
        name += "_"
    return name


def fresh(name: str, taken: Iterable[sp.Basic], **assumptions: bool) -> sp.Symbol:
    """A symbol of that name, with underscores added until it is unlike those taken."""
    return sp.Symbol(_unused(name, map(str, taken)), **assumptions)
