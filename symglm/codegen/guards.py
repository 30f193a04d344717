"""For a scalar response, the functions that keep a fit in bounds: membership, a start, and the ways to escape."""

import sympy as sp

from symglm.codegen import numeric, public, shape
from symglm.codegen.compose import Composition
from symglm.codegen.expectations import TARGET
from symglm.codegen.headers import FIXED
from symglm.codegen.links import Z, default
from symglm.codegen.rows import Sheet
from symglm.codegen.writer import Writer
from symglm.symbolic.sets import REALS, interval, symbols_of


def write(model: Composition, sheet: Sheet) -> bool:
    """Define them all, and tell whether the start is the intercept-only fit."""
    writer, family = sheet.writer, model.family
    tests = [public.membership(writer, sheet.names[z], values, sheet.names) for z, values in model.predictors.items()]
    tests += [f"({writer.text(model.condition, sheet.names)})"] * (model.condition is not sp.true)
    writer.define("in_domain", [f"return {' & '.join(tests)}"])
    bounds = [f"({writer.text(values.low)}, {writer.text(values.high)})" for values in model.predictors.values()]
    writer.define("predictor_bounds", [f"return ({', '.join(bounds)}{',' * (len(bounds) == 1)})"])
    writer.define("in_support", [public.FLOAT_Y, f"return {public.membership(writer, 'y', family.support)}"])
    writer.define("support_grid", [f"return {numeric.support_grid(model, sheet)}"])
    public.in_sets(writer, family.fixed)
    _escape_constraints(model, writer)
    if start_fits := family.natural is not None and len(model.z) == 1:
        _matched_start(model, writer)
    else:
        _searched_start(model, writer)
    return start_fits


def matched_eta(model: Composition, writer: Writer, target: str) -> str:
    """A call that finds the eta whose E[T] is the target."""
    assert model.family.natural is not None
    values = model.family.natural.eta_sets[0]
    return f"_match_mean(mean, variance, {target}, ({writer.text(values.low)}, {writer.text(values.high)}), {FIXED})"


def _matched_start(model: Composition, writer: Writer) -> None:
    """The intercept-only fit makes E[T] the average of T, with constants that differ by row at their averages."""
    family, natural = model.family, model.family.natural
    assert natural is not None
    (parameter,), (eta,), (values,) = family.params, natural.eta_symbols, model.predictors.values()
    hull = interval(family.support.low, family.support.high) if family.y_is_statistic else REALS
    if family.matching is None:
        z = eta if model.canonical else model.forward[0].xreplace(natural.params_of_eta)
    else:
        z = family.matching[1] if model.canonical else model.forward[0].xreplace({parameter: family.matching[0]})
    pooled = [name for name in family.fixed if family.matching is None or name in z.free_symbols | symbols_of(hull)]
    lines = [
        public.FLOAT_Y,
        f"low, high = {public.tightest_ends(writer, values)}",
        *(f"{writer.names[name]} = _average({writer.names[name]}, weights)" for name in pooled),
        f"target = _average({writer.text(natural.T[0])}, weights)",
    ]
    # An average at an end of the support has no finite fit.
    lines += [f"target = _inside(target, {writer.text(hull.low)}, {writer.text(hull.high)})"] * (hull != REALS)
    lines += [f"eta = {matched_eta(model, writer, 'target')}"] * (family.matching is None)
    lines.append(f"z = {writer.text(z, {TARGET: 'target', eta: 'eta'})}")
    writer.define("start", [*lines, "return np.array([_inside(z, low, high)], dtype=float)"])


def _searched_start(model: Composition, writer: Writer) -> None:
    family = model.family
    middles = {name: default(values).inverse.subs(Z, 0) for name, values in family.params.items()}
    for _ in middles:
        middles = {name: value.xreplace(middles) for name, value in middles.items()}
    texts = (writer.text(value) if value.is_number else f"np.mean({writer.text(value)})" for value in middles.values())
    names = {name: f"parameters[{place}]" for place, name in enumerate(family.params)}
    lines = writer.assign({f"z[{place}]": value for place, value in enumerate(model.forward)}, names)
    writer.define("_link", ["z = np.empty_like(parameters)", *lines, "return z"])
    ends = [public.tightest_ends(writer, values) for values in model.predictors.values()]
    insides = (f"_inside(z[{place}], {pair})" for place, pair in enumerate(ends))
    body = [
        public.FLOAT_Y,
        f"middle = np.array([{', '.join(texts)}], dtype=float)",
        f"z = _search_start(row_loss, in_domain, _link, middle, y, weights, {FIXED})",
        f"return np.array([{', '.join(insides)}], dtype=float)",
    ]
    writer.define("start", body)


def _escape_constraints(model: Composition, writer: Writer) -> None:
    """A predictor that may not fall has the constraint d >= 0, and one that may not rise has -d >= 0."""
    count = len(model.z)
    directions = [(place, direction) for place in range(count) for direction in (-1, 1)]
    rows = [[-direction * float(place == column) + 0.0 for column in range(count)] for place, direction in directions]
    body = [public.FLOAT_Y, f"applies = np.ones(({2 * count}, len(y)), dtype=bool)"]
    for row, (place, direction) in enumerate(directions):
        if (escapes := shape.escapes(model, place, direction)) is not sp.false:
            body.append(f"applies[{row}] = {writer.text(~escapes)}")
    writer.define("escape_constraints", [*body, f"return np.array({rows}), applies"])
