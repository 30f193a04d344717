"""A derived form as JSON. Reading one parses its text through the allow-list, and derives nothing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from symglm.definition import Definition
from symglm.errors import ParseError, SymglmError
from symglm.symbolic import syntax
from symglm.symbolic.declare import declare, indexed, scope
from symglm.symbolic.form import Density, Form, Natural, ValueSet
from symglm.symbolic.parse import parse_condition, parse_expression, to_text
from symglm.symbolic.sets import assumptions, parse_set, set_text


def to_record(definition: Definition, form: Form) -> dict[str, Any]:
    """The definition and everything that was derived from it, as text."""
    density, natural = form.density, form.natural
    names = scope(density)

    def text(expression: sp.Basic | None) -> str | None:
        return None if expression is None else to_text(expression, names)

    record: dict[str, Any] = {
        "definition": definition.to_json(),
        "param_sets": [set_text(values, names) for values in density.params.values()],
        "support": set_text(density.support, names),
        "density": text(density.expression),
        "log_density": text(density.log_expression),
        "baseline": density.classes is not None and density.classes.baseline,
        "natural": None,
    }
    if natural is not None:
        record["natural"] = {
            "eta": [text(part) for part in natural.eta],
            "eta_names": [(symbol.base if density.classes else symbol).name for symbol in natural.eta_symbols],
            "eta_sets": [set_text(values, names) for values in natural.eta_sets],
            "eta_condition": text(natural.eta_condition),
            "T": [text(part) for part in natural.T],
            "a": text(natural.a),
            "log_b": text(natural.log_b),
            "params_of_eta": [text(part) for part in natural.params_of_eta.values()],
        }
    return record


def from_record(record: Mapping[str, Any]) -> tuple[Definition, Form]:
    """The reverse of `to_record`."""
    try:
        definition = Definition.from_json(record["definition"])
        density = _density(record, definition)
        natural = None if record["natural"] is None else _natural(record["natural"], density)
    except SymglmError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ParseError(
            f"This is not a family's record, or it is damaged ({type(error).__name__}: {error})."
        ) from None
    return definition, Form(definition.name, definition.description, density, natural)


def _optional(text: str | None, names: Mapping[str, sp.Basic]) -> sp.Expr | None:
    return None if text is None else parse_expression(text, names)


def _density(record: Mapping[str, Any], definition: Definition) -> Density:
    density = declare(definition)
    names = scope(density)
    # The text of a set leaves out its condition, so a support that has one is taken from the definition.
    conditional = isinstance(density.support, ValueSet) and density.support.condition is not sp.true
    return replace(
        density,
        support=density.support if conditional else parse_set(record["support"], names),
        params={s: parse_set(text, names) for s, text in zip(density.params, record["param_sets"], strict=True)},
        expression=_optional(record["density"], names),
        log_expression=_optional(record["log_density"], names),
        is_kernel=definition.normalize,
        classes=density.classes and replace(density.classes, baseline=bool(record["baseline"])),
        variance=parse_expression(definition.expression, names) if definition.kind == "variance" else None,
    )


def _natural(record: Mapping[str, Any], density: Density) -> Natural:
    names, classes = scope(density), density.classes
    box = tuple(parse_set(text, names) for text in record["eta_sets"])
    if not all(map(syntax.is_name, record["eta_names"])) or not all(isinstance(part, ValueSet) for part in box):
        raise ValueError("η has a name or a set that is not allowed")
    if {len(record[key]) for key in ("eta", "T", "eta_sets")} != {len(density.params)}:
        raise ValueError("η, T and the parameters differ in number")
    symbols = [
        indexed(name, values) if classes else names.get(name, sp.Symbol(name, **assumptions(values)))
        for name, values in zip(record["eta_names"], box, strict=True)
    ]
    names |= {symbol.name: symbol for symbol in symbols}
    params = [symbol[classes.index] if classes else symbol for symbol in density.params]
    return Natural(
        eta=tuple(parse_expression(text, names) for text in record["eta"]),
        eta_symbols=tuple(symbol[classes.index] if classes else symbol for symbol in symbols),
        T=tuple(parse_expression(text, names) for text in record["T"]),
        a=parse_expression(record["a"], names),
        log_b=_optional(record["log_b"], names),
        params_of_eta={s: parse_expression(t, names) for s, t in zip(params, record["params_of_eta"], strict=True)},
        eta_sets=tuple(part for part in box if isinstance(part, ValueSet)),
        eta_condition=parse_condition(record["eta_condition"], names),
    )
