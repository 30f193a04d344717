"""What `explain()` says, step by step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from symglm.families.render import Line, Step, equation, written
from symglm.symbolic.form import ValueSet, VectorSet
from symglm.symbolic.sets import outline, set_text

if TYPE_CHECKING:
    from symglm.families.view import Family

_DENSITY = Line("p(y)", "p(y)")
_LOG_DENSITY = Line("log p(y)", r"\log p(y)")
_A = Line("a", "a")


def title(family: "Family") -> str:
    """The family's name, and its description if it has one."""
    return ": ".join(filter(None, (family.name, family.form.description)))


def summary(family: "Family") -> list[Step]:
    """The definition and the form, without the steps between them."""
    lines = list(_given(family).lines)
    if family.form.natural is not None:
        lines += [*_natural_parameters(family), *_statistics(family), equation(_A, family.a), *_base(family)]
        lines += [*_moments(family), *_domain(family)]
    return [Step("", "", lines)]


def derivation(family: "Family") -> list[Step]:
    """The numbered steps that apply to this kind of family."""
    steps = [_given(family), *(_likelihood(family) if family.form.natural is None else _form(family))]
    return [replace(step, heading=f"{number}. {step.heading}") for number, step in enumerate(steps, 1)]


def _given(family: "Family") -> Step:
    density = family.form.density
    declared = {density.y: density.support, **density.params, **density.fixed}
    vectors = (density.y, *density.params) if density.classes else ()
    members = [_member(s, values, vector=s in vectors) for s, values in declared.items()]
    if isinstance(density.support, ValueSet) and density.support.condition is not sp.true:
        members[0] = _joined([members[0], written(density.support.condition)], " where ", r"\text{ where }")
    sets = _joined(members, ",  ", r",\quad ")
    if density.variance is not None:
        return Step("The variance function", "", [equation(Line("V", "V"), density.variance), sets])
    if density.is_kernel:
        kernel = _joined([_DENSITY, written(density.expression)], " ∝ ", r" \propto ")
        return Step("The kernel", "It gives the density up to a factor that is free of y.", [kernel, sets])
    return Step("The density", "", [equation(_DENSITY, density.expression), sets])


def _logarithm(family: "Family") -> Step:
    density = family.form.density
    words = "This leaves out the normaliser." if density.is_kernel else ""
    return Step("Take the logarithm", words, [equation(_LOG_DENSITY, density.log_expression)])


def _form(family: "Family") -> list[Step]:
    density, natural = family.form.density, family.form.natural
    assert natural is not None
    inverse = [equation(parameter, value) for parameter, value in natural.params_of_eta.items() if parameter != value]
    if density.variance is not None:
        words = "η is the integral of 1/V over the mean. Without a density there is no b(y)."
        steps = [Step("The natural parameter", words, _natural_parameters(family))]
        source = "It is the integral of mean/V, written in η."
    else:
        baseline = density.classes is not None and density.classes.baseline
        pinned = " Adding a number to every η changes nothing, so that of the first class is set to 0." * baseline
        words = "Each term that holds both y and a parameter is a natural parameter times a statistic T(y). "
        steps = [
            _logarithm(family),
            Step("Group the terms", words + "The terms in y alone make log b(y).", _statistics(family) + _base(family)),
            Step("The natural parameter", "It is what multiplies T(y)." + pinned, _natural_parameters(family)),
        ]
        summed = "It is the logarithm of the total of b(y) exp(η T(y))."
        source = summed if density.is_kernel else "It is minus the terms that are free of y, written in η."
    link = family.canonical_link
    words = "The gradient of a is the response function g, and its Hessian is the covariance of T. "
    words += "The inverse of g is the canonical link." if link else "No closed form was found for the inverse of g."
    return [
        *steps,
        Step("Invert it", "This also gives the domain of η.", [*inverse, *_domain(family)]),
        Step("The log-partition function", source, [equation(_A, family.a)]),
        Step("The moments", words, [*_moments(family), *(equation(*part.args) for part in link or ())]),
        _update(family),
    ]


def _update(family: "Family") -> Step:
    single = len(family.T) == 1 and family.form.density.classes is None
    theta = [sp.Symbol(f"theta{'' if single else i + 1}") for i in range(len(family.T))]
    theta = [sp.IndexedBase("theta")[classes.index]] if (classes := family.form.density.classes) else theta
    lines = []
    for coefficient, statistic, mean in zip(theta, family.T, family.response_function, strict=True):
        name, t, g = written(coefficient), written(statistic), written(mean.lhs)
        lines.append(
            Line(
                f"{name.text} += α ({t.text} - {g.text}) x",
                rf"{name.latex} \leftarrow {name.latex} + \alpha \left({t.latex} - {g.latex}\right) x",
            )
        )
    words = (
        "Under the canonical link, η is the product of coefficients θ and a row x. The gradient of the row's loss is "
        "(E[T] - T(y)) x, so gradient descent with step α takes this step. Newton's method also solves with the sum "
        "of Cov[T] times the outer product of x."
    )
    return Step("The update rule", words, lines)


def _likelihood(family: "Family") -> list[Step]:
    density = family.form.density
    assert density.log_expression is not None
    scores = [
        equation(
            Line(
                f"d log p / d {(name := written(symbol)).text}", rf"\frac{{\partial \log p}}{{\partial {name.latex}}}"
            ),
            density.log_expression.diff(symbol),
        )
        for symbol in density.params
    ]
    words = (
        "Each parameter has a linear predictor and a link. A step adds to each predictor's coefficients the score, "
        "times the slope of the inverse link, times the row x."
    )
    return [_logarithm(family), Step("The score and the update rule", words, scores)]


def _natural_parameters(family: "Family") -> list[Line]:
    return [equation(symbol, value) for symbol, value in zip(family.eta_symbols, family.eta, strict=True)]


def _statistics(family: "Family") -> list[Line]:
    return [equation(Line("T(y)", "T(y)"), _packed(family.T))]


def _base(family: "Family") -> list[Line]:
    return [] if family.b is None else [equation(Line("b(y)", "b(y)"), family.b)]


def _moments(family: "Family") -> list[Line]:
    variance = family.variance
    name = Line("Var[T]", r"\operatorname{Var}[T]")
    if len(variance) > 1 or family.form.density.classes:
        name = Line("Cov[T]", r"\operatorname{Cov}[T]")
    mean = _joined([Line("E[T]", r"\mathrm{E}[T]"), written(_packed([part.lhs for part in family.response_function]))])
    return [equation(mean, _packed(family.mean)), equation(name, variance if len(variance) > 1 else variance[0])]


def _domain(family: "Family") -> list[Line]:
    natural = family.form.natural
    assert natural is not None
    members = [_member(symbol, values) for symbol, values in zip(natural.eta_symbols, natural.eta_sets, strict=True)]
    extra = [] if natural.eta_condition is sp.true else [written(natural.eta_condition)]
    return [_joined(members + extra, ",  ", r",\quad ")]


def _packed(parts: Sequence[sp.Expr]) -> sp.Basic:
    return parts[0] if len(parts) == 1 else sp.Tuple(*parts)


def _joined(lines: Sequence[Line], text: str = " = ", latex: str = " = ") -> Line:
    return Line(text.join(line.text for line in lines), latex.join(line.latex for line in lines))


def _member(symbol: sp.Basic, values: ValueSet | VectorSet, vector: bool = False) -> Line:
    text = set_text(values)
    if isinstance(values, VectorSet):
        total = f", {written(values.total).latex}" if values.kind == "counts" else ""
        latex = rf"\text{{{values.kind.replace('_', '-')}}}(K{total})"
    elif values.discrete:
        items = (r"\ldots" if item is None else written(item).latex for item in outline(values))
        latex = rf"\left\{{{', '.join(items)}\right\}}"
    else:
        latex = rf"\left{text[0]}{written(values.low).latex}, {written(values.high).latex}\right{text[-1]}"
    power = "^K" if vector and isinstance(values, ValueSet) else ""
    return _joined([written(symbol), Line(text + power, latex + power)], " in ", r" \in ")
