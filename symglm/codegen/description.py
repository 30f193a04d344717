"""What a module says about itself: its docstring, INFO, RECORD and ACCURACY."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symglm.codegen import source
from symglm.codegen.compose import Composition, called
from symglm.codegen.loss import Loss
from symglm.codegen.roles import Roles
from symglm.codegen.rows import Sheet
from symglm.codegen.writer import Writer
from symglm.families import Family
from symglm.symbolic.parse import to_text
from symglm.symbolic.sets import listed

_LONGEST_FORMULA = 300


@dataclass(frozen=True)
class Facts:
    """What emitting a module's functions found out."""

    spelling: str | dict[str, str]
    info: Mapping[str, Any]  # the entries of INFO that depend on the link
    record: Mapping[str, Any]  # likewise for RECORD
    roles: Mapping[sp.Symbol, str]
    formulas: Sequence[tuple[str, sp.Basic]]  # the steps from the link to the loss
    sheets: Sequence[Sheet]
    notes: Sequence[str] = field(default_factory=tuple)


def scalar_facts(
    model: Composition,
    loss: Loss,
    roles: Roles,
    estimated: Mapping[sp.Symbol, tuple[sp.Symbol, sp.Expr]],
    flags: Mapping[str, bool],
    sheets: Sequence[Sheet],
) -> Facts:
    """The facts about a family with a scalar response."""
    family, support = model.family, model.family.support
    declared = [symbol.name for symbol in family.sets]
    sides = model.sides
    if model.canonical:
        shown = {name: sp.Symbol(called(family, name)) for name in family.params}
        sides = tuple(to_text(eta.subs(roles.at_unit_dispersion).xreplace(shown), declared) for eta in model.forward)
    box = [(values.low, values.high) for values in model.predictors.values()]
    info = {
        "link": ", ".join(f"{side} = {z}" for side, z in zip(sides, model.z, strict=True)),
        "predictors": model.names,
        "response": "binary" if listed(support) == (0, 1) else "discrete" if support.discrete else "continuous",
        "baseline": False,
        "unrestricted": model.condition is sp.true and set(box) == {(-sp.oo, sp.oo)},
        **flags,
    }
    record = {
        "predictors": [z.name for z in model.z],
        "inverse_link": {name.name: to_text(value, declared) for name, value in model.params.items()},
        "eta": [to_text(eta, declared) for eta in model.eta] or None,
        "estimated": {name.name: [u.name, to_text(value, declared)] for name, (u, value) in estimated.items()},
    }
    formulas = [(name.name, value) for name, value in model.params.items()]
    notes = []
    if family.numeric:
        notes.append("a(eta) has no closed form, so it and its derivatives are totalled numerically over the support.")
    else:
        formulas.append(("loss, less its terms that are free of z", loss.varying))
        formulas += [(f"d loss / d {z}", loss.varying.diff(z)) for z in model.z]
    if model.canonical and roles.dispersion is not None:
        notes.append("Here z is eta itself. The link's equation holds at dispersion 1, at which symglm fits it.")
    by_constant = {constant: roles.of(constant) for constant in family.fixed}
    return Facts(model.spelling, info, record, by_constant, formulas, sheets, notes)


def finished(family: Family, writer: Writer, facts: Facts) -> str:
    """The module's whole text."""
    definition, accuracy = family.definition, _accuracy(facts.sheets)
    sets = dict(definition.fixed)
    has_density = definition.kind != "variance"
    info = {
        "family": family.name,
        **{key: facts.info[key] for key in ("link", "predictors")},
        "parameters": tuple(name for name, _ in definition.params),
        "support": definition.support,
        "constants": tuple(
            {"name": symbol.name, "keyword": word, "set": sets[symbol.name], "role": facts.roles[symbol]}
            for symbol, word in writer.keywords.items()
        ),
        "has_density": has_density,
        "has_dispersion": not has_density or "dispersion" in facts.roles.values(),
        "canonical": facts.spelling == "canonical",
        **facts.info,
    }
    record = {"family": family.to_record(), "link": facts.spelling, **facts.record}
    assignments = {"INFO": info, "RECORD": record, "ACCURACY": accuracy}
    constants = [f"{name}: dict[str, Any] = {source.literal(value, used=30)}" for name, value in assignments.items()]
    return writer.finish(source.docstring(_head(family, info, facts, accuracy)), constants)


def _accuracy(sheets: Sequence[Sheet]) -> dict[str, Any]:
    results = [sheet.measured for sheet in sheets if sheet.measured is not None]
    limits = {_plain(symbol): list(ends) for result in results[::-1] for symbol, ends in result.limits.items()}
    quantities = {name: stable for result in results for name, stable in result.quantities.items()}
    failed = {name: stable for name, stable in quantities.items() if stable.failures}
    return {
        "limits": dict(sorted(limits.items())),
        "errors": {name: stable.error for name, stable in quantities.items()},
        "failures": {name: list(stable.failures) for name, stable in failed.items()},
        "holes": {
            name: [{_plain(symbol): list(ends) for symbol, ends in box.items()} for box in stable.holes]
            for name, stable in failed.items()
        },
    }


def _plain(symbol: sp.Symbol) -> str:
    return symbol.name.strip("()")


def _head(family: Family, info: Mapping[str, Any], facts: Facts, accuracy: Mapping[str, Any]) -> list[str]:
    definition, natural = family.definition, family.form.natural
    entered = {"density": "p(y) =", "likelihood": "p(y) =", "variance": "V =", "a": "a ="}[definition.kind]
    lines = [f"The family {family.name}, with {info['link']}. Generated by symglm: do not edit.", ""]
    lines += [definition.description, ""] * bool(definition.description)
    lines += [
        "As entered",
        f"    {'p(y) is proportional to' if definition.normalize else entered} {definition.expression}",
        f"    y in {definition.support}",
        *(f"    {name} in {values}" for name, values in definition.params),
        *(f"    {c['name']} in {c['set']}, a constant passed as {c['keyword']}=" for c in info["constants"]),
    ]
    if natural is not None:
        steps = [*zip(natural.eta_symbols, natural.eta, strict=True), ("T", natural.T), ("a", natural.a)]
        steps += [("log b", natural.log_b)] * (natural.log_b is not None)
        lines += ["", "As an exponential family, p(y) = b(y) exp(eta T(y) - a(eta))"]
        lines += [f"    {name} = {_shown(value)}" for name, value in steps]
    formulas = [f"    {name} = {_shown(value)}" for name, value in facts.formulas]
    lines += ["", "In the linear predictors", *(line for line in formulas if len(line) < _LONGEST_FORMULA)]
    lines += [line for note in facts.notes for line in ("", note)]
    if errors := [error for error in accuracy["errors"].values() if error is not None]:
        lines += ["", f"Accuracy against mpmath: the worst error measured is at most {max(errors):.0e}, over"]
        lines += [f"    {name} in [{low:g}, {high:g}]" for name, (low, high) in accuracy["limits"].items()]
    if unmeasured := [name for name, error in accuracy["errors"].items() if error is None]:
        lines += ["", f"Not measured: {', '.join(unmeasured)}."]
    if accuracy["failures"]:
        lines += ["", "No accurate form was found for"]
        lines += [f"    {name}: {'; '.join(places)}" for name, places in accuracy["failures"].items()]
    ending = (
        "The row_ functions take z as (predictors, rows), and y with its rows last. Where a block under "
        "`if rows.any()` follows a formula, it gives the same value in a form that keeps its digits on those rows."
    )
    return [*lines, "", ending]


def _shown(value: Any) -> str:
    return ", ".join(map(to_text, value)) if isinstance(value, tuple) else to_text(value)
