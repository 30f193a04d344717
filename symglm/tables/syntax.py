"""The allow-list for the Python inside a formula's terms. What passes is interpreted by `expressions`, never run."""

import ast
import difflib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from symglm.errors import ParseError
from symglm.tables.columns import Kind, Level
from symglm.tables.transforms import STATEFUL, check_arguments

# Each of these treats a row without regard to the others, so new rows and chunks get the same values.
_ROW_WISE = """abs absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil clip cos cosh deg2rad
    digitize exp exp2 expm1 floor hypot log log10 log1p log2 logaddexp logical_and logical_not logical_or maximum
    minimum mod power reciprocal rint round sign sin sinh sqrt square tan tanh trunc where""".split()  # noqa: SIM905
FUNCTIONS: dict[str, Any] = {prefix + name: getattr(np, name) for name in _ROW_WISE for prefix in ("", "np.")}
FUNCTIONS["exp10"] = lambda x: np.power(10.0, x)
ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.And: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Or: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Not: np.logical_not,
}
_NUMBERS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf}
_CONTRASTS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")} | {
    f"contr.{name}": getattr(TRANSFORMS["contr"], name)
    for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
}
_FROM_R = {"factor": "C", "as.factor": "C", "ns": "cr", "ifelse": "where", "pmax": "maximum", "pmin": "minimum"}
_DEEPEST = 100


@dataclass(frozen=True)
class FactorOptions:
    """The further arguments of C(...)."""

    contrasts: Contrasts = field(default_factory=TreatmentContrasts)
    levels: list[Level] | None = None
    spans_intercept: bool = True


@dataclass(frozen=True, eq=False)
class Expression:
    """One factor of a term. In `node`, a Name is a column, and each Call's function is a Name."""

    name: str
    node: ast.expr
    uses: tuple[tuple[str, Kind], ...]  # each column, and what it must hold there
    stateful: tuple[ast.Call, ...] = ()  # the calls that may learn from the fitted rows, the inner ones first
    options: FactorOptions | None = None  # for C(node, ...)
    is_offset: bool = False

    @property
    def column(self) -> str | None:
        """The column that it is, if it is nothing more."""
        return self.node.id if isinstance(self.node, ast.Name) else None


def column_expression(name: str) -> Expression:
    return Expression(name, ast.Name(name), ((name, "any"),))


def check_expression(name: str, node: ast.expr, functions: Collection[str]) -> Expression:
    """Refuse anything outside the allow-list. `functions` names those that the caller supplied."""
    checker = _Checker(name, functions)
    outer = _dotted(node.func) if isinstance(node, ast.Call) else None
    options, is_offset = None, outer == "offset" and outer not in functions
    if isinstance(node, ast.Call) and outer == "C" and outer not in functions:
        options, node = checker.factor_options(node), checker.visit(node.args[0], "labels")
    elif isinstance(node, ast.Call) and is_offset:
        node = checker.visit(checker.only_argument(node), "numbers")
    else:
        node = checker.visit(node, "any")
    if not checker.uses:
        raise checker.refusal("it names no column")
    return Expression(name, node, tuple(checker.uses), tuple(checker.stateful), options, is_offset)


class _Checker:
    def __init__(self, name: str, functions: Collection[str]) -> None:
        self.name, self.functions = name, functions
        self.uses: list[tuple[str, Kind]] = []
        self.stateful: list[ast.Call] = []

    def refusal(self, reason: str) -> ParseError:
        return ParseError(f"The formula's term `{self.name[:200]}` is not allowed: {reason}.")

    def visit(self, node: ast.expr, kind: Kind, depth: int = 0) -> ast.expr:
        def inner(child: ast.expr, kind: Kind = "numbers") -> ast.expr:
            return self.visit(child, kind, depth + 1)

        if depth > _DEEPEST:
            raise self.refusal(f"it is nested more than {_DEEPEST} deep")
        match node:
            case ast.Name() | ast.Attribute() if (name := _dotted(node)) is not None:
                if name in _NUMBERS:
                    return ast.Constant(_NUMBERS[name])
                self.uses.append((name, kind))
                return ast.Name(name)
            case ast.Constant() | ast.List() | ast.Tuple():
                return ast.Constant(self.literal(node))
            case ast.BinOp(op=ast.BitXor()):
                raise self.refusal("inside a function, write a power with ** and not ^")
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return ast.BinOp(inner(left), op, inner(right))
            case ast.UnaryOp(op, operand):
                return ast.UnaryOp(op, inner(operand))
            case ast.BoolOp(op, values):
                return ast.BoolOp(op, [inner(value) for value in values])
            case ast.Compare(left, ops, others) if not any(isinstance(op, ast.Is | ast.IsNot) for op in ops):
                with_text = any(_holds_text(operand) for operand in (left, *others))
                first, *rest = (inner(operand, "labels" if with_text else "any") for operand in (left, *others))
                return ast.Compare(first, ops, rest)
            case ast.Call():
                return self.call(node, kind, depth + 1)
        raise self.refusal("a term may hold only columns, numbers, text, arithmetic, comparisons and known functions")

    def call(self, node: ast.Call, kind: Kind, depth: int) -> ast.expr:
        name = _dotted(node.func) or ""
        supplied = name in self.functions
        if not supplied and name in ("I", "Q"):
            argument = self.only_argument(node)
            return self.visit(argument if name == "I" else ast.Name(str(self.literal(argument))), kind, depth)
        if not (supplied or name in FUNCTIONS or name in STATEFUL):
            raise self.refusal(self.unknown(name))
        keywords = self.keywords(node)
        if not node.args:
            raise self.refusal(f"{name} needs a column as its first argument")
        if name in STATEFUL and not supplied:
            values = [self.literal(argument) for argument in node.args[1:]]
            if reason := check_arguments(name, values, keywords):
                raise self.refusal(reason)
            arguments = [self.visit(node.args[0], "numbers", depth), *map(ast.Constant, values)]
        else:
            function = FUNCTIONS.get(name)
            most = getattr(function, "nin", 2 if name.endswith(("round", "digitize")) else 3)
            # NumPy takes a surplus argument as the place to write its result.
            if not supplied and (len(node.args) > most or keywords.keys() - {"decimals", "right", "bins"}):
                raise self.refusal(f"{name} takes at most {most} plain argument{'s' * (most > 1)}")
            lists = [argument for argument in node.args if isinstance(argument, ast.List | ast.Tuple)]
            if not supplied and lists != (node.args[1:] if function is np.digitize else []):
                raise self.refusal(f"{name} takes no list there")
            wanted: Kind = "any" if supplied or function is np.where else "numbers"
            arguments = [self.visit(argument, wanted, depth) for argument in node.args]
        call = ast.Call(ast.Name(name), arguments, [ast.keyword(k, ast.Constant(v)) for k, v in keywords.items()])
        if name in STATEFUL or supplied:
            self.stateful.append(call)
        return call

    def unknown(self, name: str) -> str:
        if name in ("C", "offset"):
            return f"{name}(...) must stand by itself, outside any other function"
        close = difflib.get_close_matches(name, [*FUNCTIONS, *STATEFUL], 1, 0.8)
        hint = f" (did you mean {_FROM_R.get(name) or close[0]}?)" if close or name in _FROM_R else ""
        return (
            f"{name or 'what it calls'} is not a known function{hint}. "
            "Pass your own as functions={name: function}, when fitting and when loading"
        )

    def only_argument(self, node: ast.Call) -> ast.expr:
        if len(node.args) != 1 or node.keywords:
            raise self.refusal(f"{_dotted(node.func)} takes one argument")
        return node.args[0]

    def literal(self, node: ast.expr) -> Any:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError, RecursionError):
            raise self.refusal("an option or a list must be written out in numbers or text") from None
        if not _is_plain(value):
            raise self.refusal("it holds a value that is neither a real number nor text")
        return value

    def keywords(self, node: ast.Call) -> dict[str, Any]:
        if any(keyword.arg is None or keyword.arg.startswith("_") for keyword in node.keywords):
            raise self.refusal("an option needs a plain name")
        return {str(keyword.arg): self.literal(keyword.value) for keyword in node.keywords}

    def factor_options(self, node: ast.Call) -> FactorOptions:
        given = dict(zip(("data", "contrasts"), node.args, strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        if not 1 <= len(node.args) <= 2 or given.keys() - {"data", "contrasts", "levels", "spans_intercept"}:
            raise self.refusal("write C(column), C(column, contrasts) or C(column, levels=[...])")
        levels = self.literal(given["levels"]) if "levels" in given else None
        if levels is not None:
            flat = isinstance(levels, list | tuple) and all(isinstance(level, Level) for level in levels)
            if not flat or len(set(levels)) < len(levels):
                raise self.refusal("levels must be a list of different labels")
        spans = bool(self.literal(given["spans_intercept"])) if "spans_intercept" in given else True
        contrasts = self.contrasts(given["contrasts"]) if "contrasts" in given else TreatmentContrasts()
        return FactorOptions(contrasts, None if levels is None else list(levels), spans)

    def contrasts(self, node: ast.expr) -> Contrasts:
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        if (name := _dotted(call.func)) is None:
            make, arguments = CustomContrasts, [self.literal(node)]
        elif name in _CONTRASTS:
            make, arguments = _CONTRASTS[name], [self.literal(argument) for argument in call.args]
        else:
            raise self.refusal(f"the contrasts must be one of {', '.join(_CONTRASTS)}")
        keywords = self.keywords(call)
        try:
            return make(*arguments, **keywords)
        except (TypeError, ValueError, IndexError) as error:
            raise self.refusal(f"its contrasts cannot be made ({error})") from None


def _dotted(node: ast.expr) -> str | None:
    """The text of a name such as np.log or Sepal.Length. It is only ever looked up whole."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def _holds_text(node: ast.expr) -> bool:
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    return any(isinstance(item, ast.Constant) and isinstance(item.value, str) for item in items)


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, float | str) or (isinstance(value, int) and abs(value) < 1e300)
