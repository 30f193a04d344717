"""Python text: literals, docstrings, long lines, and the routines that a module borrows."""

import ast
import re
import textwrap
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

WIDTH = 120
INDENT = "    "

# In two groups. A module has the lines whose last name it uses.
_IMPORTS = (
    ("import math", "from collections.abc import Callable", "from typing import Any"),
    ("import numpy as np", "from numpy.typing import ArrayLike, NDArray", "from scipy import special"),
)
# Calls that never raise a floating-point warning.
_QUIET = {
    "all",
    "array",
    "asarray",
    "concatenate",
    "eye",
    "floor",
    "isfinite",
    "items",
    "len",
    "ones",
    "reduce",
    "_floats",
}
_ALIASES = ("Array = NDArray[np.float64]", "Mask = NDArray[np.bool_]", "Constant = float | Array")


def quoted(text: str) -> str:
    """A string literal, in the quotes that need less escaping."""
    if '"' in text and "'" not in text:
        return f"'{_escaped(text)}'"
    return '"' + _escaped(text).replace('"', '\\"') + '"'


def literal(value: Any, indent: str = "", used: int = 0) -> str:
    """Strings, numbers and their containers as Python text, broken over lines where `used` columns leave no room."""
    inner = indent + INDENT
    if isinstance(value, str):
        if len(indent) + used + len(quoted(value)) < WIDTH:
            return quoted(value)
        size = max(WIDTH - len(inner) - 2, 20) // (
            1 if len(quoted(value)) == len(value) + 2 and value.isascii() else 10
        )
        pieces = [inner + quoted(value[start : start + size]) for start in range(0, len(value), size)]
        return "\n".join(["(", *pieces, indent + ")"])
    if isinstance(value, dict):
        keys = [f"{literal(key, inner)}: " for key in value]
        items, brackets = [key + literal(v, inner, len(key)) for key, v in zip(keys, value.values(), strict=True)], "{}"
    elif isinstance(value, list | tuple):
        items, brackets = [literal(item, inner) for item in value], "[]" if isinstance(value, list) else "()"
    else:
        return repr(value).replace("inf", "np.inf")
    flat = brackets[0] + ", ".join(items) + "," * (brackets == "()" and len(items) == 1) + brackets[1]
    if "\n" not in flat and len(indent) + used + len(flat) < WIDTH:
        return flat
    return "\n".join([brackets[0], *(f"{inner}{item}," for item in items), indent + brackets[1]])


def docstring(lines: Iterable[str], indent: str = "") -> str:
    """Lines of any text as a docstring. A long one continues further in."""
    wrapped: list[str] = []
    for line in lines:
        hanging = " " * 8 if line.startswith(" ") else ""
        # Escaping comes last, so that no escape is cut in two; what it lengthens gets shorter lines.
        width = WIDTH - len(indent) - 8
        parts = textwrap.wrap(line, width, subsequent_indent=hanging, break_on_hyphens=False)
        while any(len(_in_docstring(part)) > WIDTH - len(indent) - 6 for part in parts):
            width = width * 3 // 4
            parts = textwrap.wrap(line, max(width, 10), break_on_hyphens=False)
        wrapped += [_in_docstring(part) for part in parts] or [""]
    if len(wrapped) == 1:
        return f'{indent}"""{wrapped[0]}"""'
    return textwrap.indent("\n".join(['"""' + wrapped[0], *wrapped[1:], '"""']), indent)


def signature(name: str, parameters: list[str], returns: str) -> str:
    """The first line of a function, or its first lines."""
    line = f"def {name}({', '.join(parameters)}) -> {returns}:"
    if len(line) <= WIDTH:
        return line
    together = INDENT + ", ".join(parameters)
    middle = [together] if len(together) <= WIDTH else [f"{INDENT}{parameter}," for parameter in parameters]
    return "\n".join([f"def {name}(", *middle, f") -> {returns}:"])


def folded(line: str) -> str:
    """A long assignment, return or call, broken between its operands."""
    found = re.fullmatch(r"( *)(return |[\w\[\], :.]+ [-+*/&|]?= )?(.*)", line)
    if len(line) <= WIDTH or found is None or line.endswith(":"):
        return line
    margin, head, rest = found[1], found[2] or "", found[3]
    words = re.findall(r'"(?:\\.|[^"\\])*"|\d[\d.]*e[-+]?\d+|[\w.]+|\*\*|[<>=!]=| +|.', rest)
    lines = [""]
    for word in words:
        if len(margin + INDENT + lines[-1] + word) > WIDTH:
            # Prefer to begin the next line with a sign, or else after a comma.
            cut = max(lines[-1].rfind(" + "), lines[-1].rfind(" - "))
            cut = cut if cut > WIDTH // 3 else lines[-1].rfind(", ") + 1
            cut = cut if cut > WIDTH // 3 and '"' not in lines[-1][cut:] else len(lines[-1])
            lines[-1:] = [lines[-1][:cut], lines[-1][cut:].lstrip()]
        lines[-1] += word
    body = [margin + INDENT + part.strip() for part in lines]
    return "\n".join([f"{margin}{head}(", *body, f"{margin})"])


def names_in(code: str) -> set[str]:
    """The variables, parameters and functions that some code reads or binds."""
    nodes = list(ast.walk(ast.parse(code)))
    return {node.id for node in nodes if isinstance(node, ast.Name)} | {
        node.arg for node in nodes if isinstance(node, ast.arg)
    }


def may_warn(code: str) -> bool:
    """Whether some code does arithmetic, or calls what may."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.BitAnd | ast.BitOr):
            return True
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] not in _QUIET:
            return True
    return False


def assemble(head: str, constants: list[str], functions: list[str]) -> str:
    """The whole module: its functions, the routines that they call, directly or not, and what it says of itself."""
    wanted = names_in("\n".join([*_ALIASES, *functions]))
    available, borrowed = _routines(), set[str]()
    while missing := (wanted & available.keys()) - borrowed:
        borrowed |= missing
        wanted = wanted.union(*(available[name][1] for name in missing))
    copied = [text for name, (text, _) in available.items() if name in borrowed]
    imports = ["\n".join(line for line in group if line.split()[-1] in wanted) for group in _IMPORTS]
    top = "\n\n".join([head, *imports, "\n".join(_ALIASES)])
    return "\n\n\n".join([top, *functions, *copied, "\n\n".join(constants)]) + "\n"


@cache
def _routines() -> dict[str, tuple[str, set[str]]]:
    """The text of each function under routines/, and the names in it."""
    found = {}
    for path in sorted(Path(__file__).with_name("routines").glob("*.py")):
        text = path.read_text(encoding="utf-8")
        lines = text.splitlines()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef):
                names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
                found[node.name] = "\n".join(lines[node.lineno - 1 : node.end_lineno]), names
    return found


def _escaped(text: str) -> str:
    return "".join("\\\\" if c == "\\" else c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _in_docstring(text: str) -> str:
    return re.sub(r'"(?="|$)|(?<=")"|^"', r'\\"', _escaped(text))
