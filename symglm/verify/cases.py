"""Break a form into the cases that are judged one by one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import methodcaller

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.form import Form, Natural, ValueSet, VectorSet
from symglm.symbolic.totals.pieces import generic
from symglm.symbolic.vector import expand
from symglm.verify.case import Case

ZERO, ONE = sp.S.Zero, sp.S.One


def cases_of(form: Form) -> list[Case]:
    """A vector family for a few numbers of classes; a scalar one whole, or branch by branch."""
    density = form.density
    if isinstance(density.support, VectorSet):
        counts = (2, 3) if density.support.kind == "simplex" else (2, 3, 4)
        return [_with_classes(form, density.support, count) for count in counts]
    params = {symbol: values for symbol, values in density.params.items() if isinstance(values, ValueSet)}
    entered = sp.nan if density.expression is None else density.expression
    ranges = [(density.y, density.support)]
    return _branches(Case(entered, density.is_kernel, ranges, params, density.fixed, form.natural, density.variance))


def _branches(case: Case) -> list[Case]:
    """A case for each value of a constant that has a formula of its own, which no sampled point would meet."""
    parts = sp.Tuple(case.entered, *((case.form.a, *case.form.eta) if case.natural else ()))
    pins = [pin for pin in sp.ordered(parts.atoms(sp.Eq, sp.Ne)) if pin.lhs in case.fixed and pin.rhs.is_number]
    pins = [pin for pin in pins if not case.fixed[pin.lhs].discrete]
    if not pins:
        return [case]
    branches = []
    for symbol, number in dict.fromkeys(pin.args for pin in pins):
        at = {symbol: number}
        branches.append(
            replace(
                _mapped(case, methodcaller("subs", at)),
                ranges=[(y, points.at(support, at)) for y, support in case.ranges],
                params={name: points.at(values, at) for name, values in case.params.items()},
                fixed={name: points.at(values, at) for name, values in case.fixed.items() if name != symbol},
                label=f"{symbol} = {number}",
            )
        )
    others = "any other " + " and ".join(dict.fromkeys(str(pin.lhs) for pin in pins))
    return [*branches, replace(_mapped(case, lambda part: generic(part, pins)), label=others)]


def _mapped(case: Case, change: Callable[[sp.Expr], sp.Expr]) -> Case:
    """The case with a change made to each of its formulas."""
    natural = case.natural and replace(
        case.form,
        eta=tuple(map(change, case.form.eta)),
        T=tuple(map(change, case.form.T)),
        a=change(case.form.a),
        log_b=None if case.form.log_b is None else change(case.form.log_b),
        params_of_eta={symbol: change(inverse) for symbol, inverse in case.form.params_of_eta.items()},
        eta_condition=change(case.form.eta_condition),
    )
    variance = None if case.variance is None else change(case.variance)
    return replace(case, entered=change(case.entered), natural=natural, variance=variance)


def _with_classes(form: Form, support: VectorSet, count: int) -> Case:
    """The family in free variables: of entries that have a fixed sum, the first is written in terms of the others."""
    density, written = form.density, expand(form, count)
    assert density.classes is not None
    if support.kind == "one_hot":
        chosen = sp.Symbol("class", integer=True, positive=True)
        ranges = {chosen: ValueSet(ONE, sp.Integer(count), True, True, ONE, tuple(sp.Range(1, count + 1)))}
        tied = {y: sp.KroneckerDelta(chosen, position + 1) for position, y in enumerate(written.y) if position}
        tied[written.y[0]] = 1 - sp.Add(*tied.values())
    else:
        ranges, tied = _with_fixed_sum(written.y, support)
    (values,) = density.params.values()
    params, first = (
        _with_fixed_sum(written.params, values)
        if isinstance(values, VectorSet)
        else (dict.fromkeys(written.params, values), {})
    )
    free = slice(1 if density.classes.baseline else 0, None)
    natural = Natural(
        eta=written.eta[free],
        eta_symbols=written.eta_symbols[free],
        T=written.T[free],
        a=written.a,
        log_b=written.log_b,
        params_of_eta={symbol: written.params_of_eta[symbol] for symbol in params},
        eta_sets=(),
    )
    known = tied | first | ({written.eta_symbols[0]: ZERO} if density.classes.baseline else {})
    case = Case(written.expression, density.is_kernel, list(ranges.items()), params, density.fixed, natural)
    return replace(_mapped(case, methodcaller("xreplace", known)), label=f"K = {count}")


def _with_fixed_sum(
    entries: Sequence[sp.Symbol], vectors: VectorSet
) -> tuple[dict[sp.Symbol, ValueSet], dict[sp.Symbol, sp.Expr]]:
    """The sets of all entries but the first, each within what those before it leave, and the first as the remainder."""
    counts = vectors.kind != "simplex"
    sets, left = {}, vectors.total
    for entry in entries[1:]:
        sets[entry] = ValueSet(ZERO, left, counts, counts, ONE if counts else None)
        left -= entry
    return sets, {entries[0]: left}
