"""From a definition to its record: derived once, then kept in memory and on disk."""

import json
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symglm import cache
from symglm.definition import Definition
from symglm.errors import SymglmError
from symglm.families.record import to_record
from symglm.families.view import Family
from symglm.symbolic import normalization
from symglm.symbolic.bounded import attempt
from symglm.symbolic.declare import declare, with_expression
from symglm.symbolic.form import Form
from symglm.symbolic.natural import derive_natural, with_logarithm
from symglm.symbolic.separate import Variables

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
    family = Family.from_record(record)
    cache.write(key, json.dumps(record))
    return family


def _form(definition: Definition) -> Form:
    density, natural = with_logarithm(with_expression(declare(definition), definition.expression)), None
    if definition.kind == "likelihood":
        normalization.require_total(density.expression, Variables.of(density), kernel=False)
    else:
        density, natural = derive_natural(replace(density, is_kernel=definition.normalize))
    return Form(definition.name, definition.description, density, natural)
