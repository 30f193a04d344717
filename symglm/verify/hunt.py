"""Look for a counterexample where the proofs left room: far out, and where a formula changes or changes sign."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import Sets
from symglm.symbolic.totals.evaluate import take_cancellation
from symglm.symbolic.totals.pieces import break_points
from symglm.symbolic.totals.total import Total
from symglm.verify.case import At, Case
from symglm.verify.numeric import Finding, Sides, against_form, compare, measure_totals, signs
from symglm.verify.proofs import Prover

_DIGITS = 12
_SECONDS = 1  # of CPU time, for each kind of search
_MOST_TOTALS = 4
_MOST_DEGREE = 8  # of a polynomial whose roots are visited
_NEAR = sp.Rational(1, 1000)


def hunt(prover: Prover, proved: Collection[str]) -> dict[str, Finding]:
    """The checks for which a counterexample turns up."""
    case, findings = prover.case, {}
    quantity = case.entered if case.variance is None else case.variance
    pinned = [at for pin in sp.ordered(case.pins(quantity)) for at in _landmarks(pin, case.params, case.points[0])]

    def look(name: str, measure: partial, places: list[At]) -> None:
        finding = compare(measure, [name], places, _DIGITS, _SECONDS)[name]
        findings.update({name: finding} if finding.failure else {})

    if not prover.never_negative:
        name = "normalization" if case.variance is None else "convexity"
        look(name, partial(_pointwise, case, name), _sweep(quantity, case.sets, case.points[0]))
    if case.variance is not None:
        return findings
    if case.natural and (pinned or "form" not in proved):
        look("form", partial(_pointwise, case, "form"), _sweep(quantity, case.sets, case.points[0]))
    if "normalization" not in proved and (total := prover.conditional_total):
        sweep = _sweep(sp.Tuple(total.value, *total.needs), case.sets, case.points[0])
        pinned += islice((at for at in sweep if _is_off(total, at)), _MOST_TOTALS)
    look("normalization", partial(measure_totals, case), [at for at in pinned if case.admits(at)])
    return findings


def _is_off(total: Total, at: At) -> bool:
    """Whether a closed form says that the total diverges or is not 1. A numerical total has yet to agree."""
    return any(points.value(need, at) <= 0 for need in total.needs) or abs(points.value(total.value, at) - 1) > 1e-9


def _pointwise(case: Case, name: str, at: At, digits: int) -> dict[str, list[Sides]]:
    """The form or the sign across the support. So far out, a value that overflows or cancels shows nothing."""
    if not case.admits(at):
        return {}
    variables = dict(case.ranges)
    swept = [y for start in points.sample(variables, 1, given=at) for y in _sweep(case.entered, variables, start)]
    responses = [{variable: y[variable] for variable in variables} for y in swept]
    found = (against_form if name == "form" else signs)(case, at, responses)
    return {} if take_cancellation() else {name: [s for s in found if points.is_finite(s.left - s.right)]}


def _sweep(expr: sp.Basic, sets: Sets, start: At) -> list[At]:
    """Points of the sets, with any other symbols as at `start`."""
    given = {symbol: number for symbol, number in start.items() if symbol not in sets}
    spread = (points.sample(sets, 10, decades=decades, stride=10 ** (decades // 2), given=given) for decades in (2, 4))
    return [start, *_landmarks(expr, sets, start), *(at for sample in spread for at in sample)]


def _landmarks(expr: sp.Basic, sets: Sets, start: At) -> Iterator[At]:
    """`start` with one symbol at a time moved to, and just beside, each of the expression's break points and roots."""
    for symbol, values in sets.items():
        others = {other: number for other, number in start.items() if other != symbol}
        places = [place.subs(others) for place in break_points(expr, symbol)]
        for part in sp.ordered(expr.atoms(sp.Add)):
            if part.has(symbol) and part.is_polynomial(symbol) and part.free_symbols <= start.keys():
                places += _roots(part.subs(others), symbol)
        for place in dict.fromkeys(place for place in places if place.is_comparable):
            moved = (start | {symbol: near} for near in _around(place, points.at(values, start)))
            yield from (at for at in moved if points.inside(sets, at))


def _roots(polynomial: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    exact = sp.Poly([sp.Rational(c.evalf(15)) for c in sp.Poly(polynomial, symbol).all_coeffs()], symbol)
    return [low for (low, _), _ in exact.intervals(eps=_NEAR**3)] if exact.degree() <= _MOST_DEGREE else []


def _around(place: sp.Expr, values: ValueSet) -> list[sp.Expr]:
    if values.members or values.step is None:
        return list(values.members or (place + side * _NEAR * (abs(place) or 1) for side in (0, -1, 1)))
    origin = next((end for end in (values.low, values.high) if end.is_finite), sp.S.Zero)
    return [origin + (sp.floor((place - origin) / values.step) + shift) * values.step for shift in (0, -1, 1)]
