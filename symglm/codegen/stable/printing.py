"""Print expressions as NumPy statements."""

from collections.abc import Iterable, Mapping

import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from symglm.codegen.stable.records import Code


def inline(expression: sp.Basic, names: Mapping[sp.Symbol, str]) -> Code:
    """One Python expression, as the only line, for a value or a condition."""
    renamed = sp.S(expression).xreplace({symbol: sp.Symbol(name) for symbol, name in names.items()})
    text = SciPyPrinter().doprint(renamed).replace("numpy.", "np.").replace("scipy.special.", "special.")
    text = text.replace("scipy.constants.pi", "np.pi")
    return Code((text,), frozenset({"special"} if "special." in text else ()))


def statements(outputs: Mapping[str, sp.Basic], names: Mapping[sp.Symbol, str], reserved: Iterable[str] = ()) -> Code:
    """Assign each output to its key, such as "loss" or "hessian[0, 1]", computing shared parts once.

    `names` gives the Python text of each symbol. Temporaries avoid those, the keys and `reserved`. An output has only
    the shape that its symbols broadcast to, and may be one of the inputs or another output.
    """
    shared, reduced = sp.cse(list(outputs.values()), sp.numbered_symbols("_t"))
    targets = [*(str(symbol) for symbol, _ in shared), *outputs]
    codes = [inline(value, names) for value in [*(value for _, value in shared), *reduced]]
    lines = tuple(f"{target} = {code.lines[0]}" for target, code in zip(targets, codes, strict=True))
    return Code(lines, frozenset().union(*(code.needs for code in codes)))


def preamble(needs: Iterable[str]) -> tuple[list[str], list[str]]:
    """The import lines (besides NumPy as `np`) and the source of each routine that statements need."""
    return ["from scipy import special"] if "special" in set(needs) else [], []
