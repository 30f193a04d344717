"""From a definition's text to symbols, sets and expressions."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from symglm.definition import Definition
from symglm.errors import NotExponentialFamilyError, ParseError, SymglmError
from symglm.symbolic import syntax
from symglm.symbolic.form import Classes, Density, ValueSet, VectorSet
from symglm.symbolic.parse import COUNT, INDEX, parse_expression
from symglm.symbolic.sets import assumptions, interval, is_vector, parse_set, symbols_of

MAX_PARAMS = 8
MAX_CONSTANTS = 12


def declare(definition: Definition) -> Density:
    """The symbols of a definition with their sets, and no expression yet."""
    vector = is_vector(definition.support)
    names = _names(definition, reserved={"y", COUNT.name, INDEX.name} if vector else {"y"})
    # A set may mention names that are declared after it, so sets are read in passes.
    symbols: dict[str, sp.Basic] = {name: sp.Symbol(name, real=True) for name in names.values()}
    texts = {names[name]: text for name, text in (*definition.fixed, *definition.params)}
    params = [names[name] for name, _ in definition.params]
    for _ in range(3):
        sets = {name: _set_of(name, text, symbols, name in params) for name, text in texts.items()}
        symbols = {name: sp.Symbol(name, **assumptions(values)) for name, values in sets.items()}
    _check_dependence(sets, params)
    support = parse_set(definition.support, symbols)
    if moving := sorted(symbol.name for symbol in symbols_of(support) if symbol.name in params):
        raise NotExponentialFamilyError(
            f"The support {definition.support} depends on the parameter {moving[0]}, so this is not an exponential "
            f"family.\nNor can symglm.likelihood fit it, as it is not smooth in {moving[0]}: declare that in fixed."
        )
    for name, text in texts.items():
        if is_vector(text) != (vector and name in params):
            raise SymglmError(
                f"{name} has the set {text}. The parameter of a vector response is a vector, such as simplex(K) or "
                "(0, oo)^K; all other parameters and constants are scalars."
            )
    response = sp.Symbol("y", **assumptions(support))
    fixed = {
        symbols[name]: values for name, values in sets.items() if name not in params and isinstance(values, ValueSet)
    }
    if not vector:
        return Density(response, support, {symbols[name]: sets[name] for name in params}, fixed, None, None)
    if not isinstance(support, VectorSet) or definition.kind != "density" or len(params) != 1 or definition.normalize:
        raise SymglmError(
            "A vector response needs a normalised density with one vector parameter, and the support one_hot(K), "
            "counts(K, n) or simplex(K)."
        )
    vectors = {indexed(params[0], sets[params[0]]): sets[params[0]]}
    classes = Classes(COUNT, INDEX, baseline=False)  # for the derivation to settle
    return Density(indexed("y", support), support, vectors, fixed, None, None, classes=classes)


def indexed(name: str, values: ValueSet | VectorSet) -> sp.IndexedBase:
    """A vector whose entries carry the assumptions of `values`."""
    return sp.IndexedBase(sp.Symbol(name, **assumptions(values)))


def scope(density: Density) -> dict[str, sp.Basic]:
    """The names that a density's text may use."""
    extra = (density.classes.count, density.classes.index) if density.classes else ()
    return {symbol.name: symbol for symbol in (density.y, *density.params, *density.fixed, *extra)}


def with_expression(density: Density, text: str) -> Density:
    """The declarations, together with the density that `text` spells."""
    expression = parse_expression(text, scope(density))
    if expression.has(sp.oo, -sp.oo) and not expression.has(sp.Sum, sp.Integral, sp.Product, sp.Piecewise):
        raise ParseError(f"The density {text} is infinite.")
    for symbol in density.params:
        if not expression.has(symbol):
            raise SymglmError(f"The parameter {symbol.name} does not occur in the density. Remove it from params.")
    return replace(density, expression=expression)


def fresh_name(choices: Collection[str], taken: Collection[str]) -> str:
    """The first of `choices` that is free even with a number after it; if none is, with underscores added."""
    stems = {name.rstrip("0123456789") for name in taken}
    return next(name for length in range(len(stems) + 1) for c in choices if (name := c + "_" * length) not in stems)


def _names(definition: Definition, reserved: set[str]) -> dict[str, str]:
    """Each declared name as the parser will see it."""
    if len(definition.params) > MAX_PARAMS or len(definition.fixed) > MAX_CONSTANTS:
        raise SymglmError(f"A family can have up to {MAX_PARAMS} parameters and {MAX_CONSTANTS} fixed constants.")
    names: dict[str, str] = {}
    for name, _ in (*definition.params, *definition.fixed):
        normal = unicodedata.normalize("NFKC", name)
        if not (normal.isidentifier() and len(name) <= 40 and syntax.is_name(name)):
            raise ParseError(f"{name!r:.60} cannot be a name. Use a letter, then up to 39 letters, digits or _.")
        if normal in reserved:
            raise ParseError(
                f"The name {name} is taken: y is the response, and a vector's K and k are its size and index."
            )
        if normal in names.values():
            raise ParseError(f"{name} is declared twice. It can be a parameter or a fixed constant, once.")
        names[name] = normal
    return names


def _set_of(name: str, text: str, symbols: Mapping[str, sp.Basic], is_param: bool) -> ValueSet | VectorSet:
    values = parse_set(text, symbols)
    if not is_param or (isinstance(values, VectorSet) and values.kind == "simplex"):
        return values
    if isinstance(values, VectorSet) or values.discrete:
        raise NotExponentialFamilyError(
            f"The parameter {name} needs an interval, not {text}: a predictor must be able to move it smoothly.\n"
            "Declare a whole number in fixed."
        )
    return interval(values.low, values.high)  # a regular family's parameters are interior points


def _check_dependence(sets: Mapping[str, ValueSet | VectorSet], params: list[str]) -> None:
    needs = {name: {symbol.name for symbol in symbols_of(values)} for name, values in sets.items()}
    # Each parameter is made to need the one before it and the constants, so that a wrong order is a circle too.
    for position, name in enumerate(params):
        needs[name] |= {*params[:position], *(sets.keys() - params)}
    try:
        TopologicalSorter({name: sorted(needed) for name, needed in needs.items()}).prepare()
    except CycleError as error:
        raise ParseError(
            f"The sets of {', '.join(sorted(set(error.args[1])))} are out of order. A set may depend on the constants, "
            "and a parameter's also on the parameters before it, but not in a circle."
        ) from None
