"""The ways to make a family."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import sympy as sp

from symglm import definition
from symglm.definition import Definition
from symglm.errors import SymglmError
from symglm.families.build import build
from symglm.families.inputs import as_text, from_distribution, implied_sets, is_distribution
from symglm.families.view import Family
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import interval, parse_set, set_text

Expression: TypeAlias = str | sp.Expr
Set: TypeAlias = str | sp.Set
Declared = Mapping[Any, Set]  # by name, or by SymPy symbol


def derive(
    density: Any,
    support: Set | None = None,
    params: Declared | None = None,
    fixed: Declared | None = None,
    *,
    normalize: bool = False,
    name: str = "custom",
    description: str = "",
) -> Family:
    """Find the exponential-family form b(y) exp(η·T(y) − a(η)) of a density in `y`.

    Args:
        density: Text, a SymPy expression or a `sympy.stats` distribution.
        support: The set of y, such as "(0, oo)" or "{0, 1, ...}". A `sympy.stats` distribution brings its own.
        params: The interval of each parameter, by name. For SymPy input, the default follows the symbols' assumptions.
        fixed: The set of each constant that is held fixed in the derivation, by name.
        normalize: The density is a kernel; find its normaliser.
        name, description: What reports and generated code call the family.

    Raises:
        ParseError: The text cannot be read.
        NotExponentialFamilyError: There is no such form; its subclass CurvedFamilyError if η is tied to a curve.
        NotNormalizedError: The density does not sum or integrate to 1.
    """
    content = {"name": name, "description": description, "normalize": normalize}
    return _build("density", density, support, params, fixed, content)


def likelihood(
    density: Any,
    support: Set | None = None,
    params: Declared | None = None,
    fixed: Declared | None = None,
    *,
    name: str = "custom",
    description: str = "",
) -> Family:
    """A family for any normalised density that is smooth in its parameters, with one predictor for each.

    The arguments are those of `derive`.
    """
    return _build("likelihood", density, support, params, fixed, {"name": name, "description": description})


def from_natural(
    *,
    T: Expression | Sequence[Expression] = "y",
    a: Expression,
    b: Expression | float = "1",
    support: Set,
    params: Declared | None = None,
    fixed: Declared | None = None,
    name: str = "custom",
    description: str = "",
) -> Family:
    """Take a form b(y) exp(η·T(y) − a(η)) that you derived yourself, as it is, for `verify()` to judge.

    `params` names the natural parameters in the order of `T`, each with its interval. By default they are `eta`, or
    `eta1`, `eta2` and so on, and range over all reals.
    """
    statistics = list(T) if isinstance(T, list | tuple) else [T]
    names = ["eta"] if len(statistics) == 1 else [f"eta{i + 1}" for i in range(len(statistics))]
    content = {"name": name, "description": description, "T": statistics, "b": b}
    return _build("a", a, support, params or dict.fromkeys(names, "(-oo, oo)"), fixed, content)


def from_variance(
    variance: Expression,
    support: Set = "[0, oo)",
    params: Declared | None = None,
    fixed: Declared | None = None,
    *,
    name: str = "custom",
    description: str = "",
) -> Family:
    """A quasi-likelihood family from its variance function V(mu), such as "mu^power". It has no b(y).

    `params` names the mean and gives its interval. By default it is `mu`, and lies between the ends of the support.
    """
    content = {"name": name, "description": description}
    return _build("variance", variance, support, params or {"mu": _interior(support, fixed)}, fixed, content)


def family(source: str | os.PathLike[str] | Definition | Family) -> Family:
    """A built-in family by its name, or the family in a TOML file."""
    if isinstance(source, Family):
        return source
    return build(source if isinstance(source, Definition) else definition.read(source))


def _interior(support: Set, fixed: Declared | None) -> str:
    symbols = {str(name): sp.Symbol(str(name), real=True) for name in fixed or ()}
    values = parse_set(str(as_text(support)), symbols)
    if not isinstance(values, ValueSet):
        raise SymglmError("A variance function needs a scalar response.")
    return set_text(interval(values.low, values.high))


def _build(
    kind: str, expression: Any, support: Set | None, params: Declared | None, fixed: Declared | None, content: dict
) -> Family:
    if is_distribution(expression):
        expression, own_support = from_distribution(expression)
        support = own_support if support is None else support
    if params is None and isinstance(expression, sp.Expr):
        params, fixed = implied_sets(expression, fixed or {})
    content |= {kind: expression, "support": support, "params": params or {}, "fixed": fixed or {}}
    declared = [str(name) for table in (params, fixed) if isinstance(table, Mapping) for name in table]
    return build(Definition.from_json(as_text(content, declared)))
