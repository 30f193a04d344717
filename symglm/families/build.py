"""From a definition to its record: derived once, then kept in memory and on disk."""

import json
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symglm import cache
from symglm.definition import Definition
from symglm.errors import ParseError, SymglmError
from symglm.families.record import to_record
from symglm.families.view import Family
from symglm.symbolic import normalization, points, positivity
from symglm.symbolic.bounded import attempt
from symglm.symbolic.declare import declare, scope, with_expression
from symglm.symbolic.form import Density, Form, Natural
from symglm.symbolic.logs import split_log
from symglm.symbolic.natural import derive_natural, with_logarithm
from symglm.symbolic.parse import parse_expression
from symglm.symbolic.quasi import derive_quasi
from symglm.symbolic.ranges import beyond_box, image
from symglm.symbolic.separate import Variables
from symglm.symbolic.vector_natural import derive_vector

MAX_SECONDS = 25


@lru_cache(maxsize=256)
def build(definition: Definition) -> Family:
    """The family that `definition` describes. It is always read from its record, so cached or not, it is the same."""
    key = cache.key("family", sp.__version__, json.dumps(definition.to_json()))
    if (text := cache.read(key)) is not None:
        return Family.from_record(json.loads(text))
    form = attempt(lambda: _form(definition), MAX_SECONDS)
    if form is None:
        raise SymglmError(f"Gave up on {definition.name} after {MAX_SECONDS} s. Write it in a simpler form.")
    record = to_record(definition, form)
    try:
        family = Family.from_record(record)
    except ParseError as error:
        raise SymglmError(
            f"The derived form of {definition.name} is too large to keep. Write the density more simply, with large "
            f"numbers declared in fixed.\n{error}"
        ) from None
    cache.write(key, json.dumps(record))
    return family


def _form(definition: Definition) -> Form:
    density, natural = _DERIVATIONS[definition.kind](declare(definition), definition)
    return Form(definition.name, definition.description, density, natural)


def _from_density(declared: Density, definition: Definition) -> tuple[Density, Natural]:
    density = replace(with_expression(declared, definition.expression), is_kernel=definition.normalize)
    return derive_vector(density) if density.classes else derive_natural(with_logarithm(density))


def _from_likelihood(declared: Density, definition: Definition) -> tuple[Density, None]:
    density = with_logarithm(with_expression(declared, definition.expression))
    normalization.require_total(density.expression, Variables.of(density), kernel=False)
    return density, None


def _from_variance(declared: Density, definition: Definition) -> tuple[Density, Natural]:
    return derive_quasi(declared, parse_expression(definition.expression, scope(declared)))


def _from_natural(declared: Density, definition: Definition) -> tuple[Density, Natural]:
    """The form as the user gave it, and the density that it spells, right or wrong."""
    variables, names = Variables.of(declared), scope(declared)
    eta = tuple(variables.params)
    a, b, *statistics = (parse_expression(text, names) for text in (definition.expression, definition.b, *definition.T))
    if len(statistics) != len(eta):
        raise SymglmError(f"T has {len(statistics)} statistic(s) but params has {len(eta)}. Give one for each.")
    if a.has(declared.y) or sp.Tuple(b, *statistics).has(*eta):
        raise SymglmError("a must be free of y, and T and b must be free of the natural parameters.")
    b = positivity.positive_part(b, variables)
    log_b = split_log(b, points.probe(variables.sets))
    exponent = sp.Add(*(symbol * statistic for symbol, statistic in zip(eta, statistics, strict=True))) - a
    density = replace(declared, expression=b * sp.exp(exponent), log_expression=log_b + exponent)
    box = tuple(image(symbol, variables.params, variables.fixed) for symbol in eta)
    identity = dict(zip(eta, eta, strict=True))
    condition = beyond_box(identity, dict(zip(eta, box, strict=True)), variables.params, variables.fixed)
    return density, Natural(eta, eta, tuple(statistics), a, log_b, identity, box, condition)


_DERIVATIONS = {
    "density": _from_density,
    "likelihood": _from_likelihood,
    "variance": _from_variance,
    "a": _from_natural,
}
