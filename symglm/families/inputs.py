"""SymPy's objects as the text of a definition, so that everything passes one parser."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import sympy as sp

from symglm.errors import ParseError
from symglm.symbolic.parse import to_text
from symglm.symbolic.sets import sympy_set_text


def as_text(value: Any, declared: Collection[str] = ()) -> Any:
    """`value` with each SymPy expression or set in it written out."""
    if isinstance(value, Mapping):
        return {str(key): as_text(item, declared) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item, declared) for item in value]
    if isinstance(value, sp.Set):
        return sympy_set_text(value)
    return to_text(value, declared) if isinstance(value, sp.Basic) else value


def is_distribution(value: Any) -> bool:
    """Whether `value` is a random variable or a distribution of `sympy.stats`."""
    module = sys.modules.get("sympy.stats.rv")  # slow to import, and loaded already if the answer is yes
    if module is None or not isinstance(value, sp.Basic):
        return False
    return isinstance(value, module.Distribution) or module.is_random(value)


def from_distribution(value: Any) -> tuple[sp.Expr, sp.Set]:
    """The density in y, and the support, of a random variable or a distribution."""
    distribution = getattr(getattr(value, "pspace", value), "distribution", value)
    formula = getattr(distribution, "pmf", None) or getattr(distribution, "pdf", None)
    if formula is None or not hasattr(distribution, "set") or hasattr(distribution, "marginal_distribution"):
        raise ParseError(f"{value} is not a distribution of one variable. Write its density as text.")
    support = distribution.set
    support = sp.FiniteSet(*support) if isinstance(support, set | frozenset | list) else support
    y = sp.Symbol("y", real=True)
    density = formula(y)
    # Inside the support, the guard that SymPy puts around a formula says nothing.
    if isinstance(density, sp.Piecewise) and len(density.args) == 2 and density.args[1].expr == 0:
        density = density.args[0].expr
    return density, support


def implied_sets(density: sp.Expr, fixed: Mapping[Any, Any]) -> tuple[dict[str, str], dict[Any, Any]]:
    """Parameters and constants from the assumptions on a SymPy density's symbols. Integers are constants."""
    params, constants = {}, dict(fixed)
    for symbol in sp.ordered(density.free_symbols):
        if symbol.name not in ("y", *map(str, fixed)):
            low = 1 if symbol.is_positive else 0
            if symbol.is_integer:
                constants[symbol] = f"{{{low}, {low + 1}, ...}}" if symbol.is_nonnegative else sp.S.Integers
            else:
                params[symbol.name] = (
                    f"({0 if symbol.is_nonnegative else '-oo'}, {0 if symbol.is_nonpositive else 'oo'})"
                )
    return params, constants
