"""Look for a counterexample where the proofs left room: far out, and where a formula changes or changes sign."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise

import sympy as sp

from symglm.symbolic import points
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import Sets
from symglm.symbolic.totals.evaluate import context, take_cancellation
from symglm.symbolic.totals.pieces import break_points
from symglm.symbolic.totals.total import Total
from symglm.verify.case import At, Case
from symglm.verify.numeric import Finding, Measure, Sides, against_form, compare, measure_totals, signs
from symglm.verify.proofs import Prover

Search = tuple[str, Measure, list[At], int]  # a check, what to measure for it, where, and to how many digits

_DIGITS, _DIGITS_AT_PINS = 12, 25
_SECONDS = 1  # of CPU time, for each search
_MOST_TOTALS = 4
_MOST_DEGREE = 8  # of a polynomial whose roots are visited
_NEAR = sp.Rational(1, 1000)
_BESIDE = sp.Rational(1, 10**40)
_ORDINARY = 16  # the numerical checks reach this far from 1 by themselves


def hunt(prover: Prover, proved: Collection[str]) -> dict[str, Finding]:
    """The first check for which a counterexample turns up, if any."""
    for name, measure, places, digits in _searches(prover, proved):
        finding = compare(measure, [name], [at for at in places if prover.case.admits(at)], digits, _SECONDS)[name]
        if finding.failure:
            return {name: finding}
    return {}


def _searches(prover: Prover, proved: Collection[str]) -> Iterator[Search]:
    case, start = prover.case, prover.case.points[0]

    def pointwise(name: str, sides: Callable[..., list[Sides]], expr: sp.Expr) -> Search:
        return name, partial(_pointwise, case, name, sides), _sweep(expr, case.sets, start), _DIGITS

    if case.variance is not None:
        if not prover.never_negative:
            yield pointwise("convexity", signs, case.variance)
        return
    yield from _at_pins(case, start)
    if "normalization" not in proved:
        yield "normalization", _total_of(case, case.density), _suspects(case, prover.closed_total), _DIGITS
    # Only with a total of 1 is a sign that does not change with y the right one.
    if "normalization" not in proved or not prover.never_negative:
        yield pointwise("normalization", signs, case.entered)
    if case.natural and "form" not in proved:
        yield pointwise("form", against_form, case.entered)


def _total_of(case: Case, density: sp.Expr) -> Measure:
    return partial(measure_totals, replace(case, entered=density, is_kernel=False, natural=None))


def _at_pins(case: Case, start: At, pinned: tuple[sp.Symbol, ...] = ()) -> Iterator[Search]:
    """Where parameters have values with a formula of their own: its total, and that it is the limit of the form."""
    pins = sp.Tuple(*case.pins(case.entered))
    for symbol, place in [(name, root) for name in case.params for root in break_points(pins, name)]:
        at = start | {symbol: place.subs(start)}
        if not at[symbol].is_comparable or not points.inside(case.sets, at):
            continue
        there, moved = replace(case, entered=case.entered.subs(symbol, place)), (*pinned, symbol)
        if not case.is_kernel:
            yield "normalization", _total_of(case, there.entered), [at], _DIGITS_AT_PINS
        if case.natural:
            yield "form", partial(_pointwise, there, "form", partial(_against_limit, moved)), [at], _DIGITS_AT_PINS
        yield from _at_pins(there, at, moved)


def _against_limit(pinned: Collection[sp.Symbol], case: Case, at: At, responses: list[At]) -> list[Sides]:
    with context().extradps(100):
        return against_form(case, at | {symbol: at[symbol] + _BESIDE for symbol in pinned}, responses)


def _suspects(case: Case, total: Total | None) -> list[At]:
    """Where the total may not be 1: by its closed form, where the formula changes, and at the scales that it names."""
    start, found = case.points[0], list[At]()
    if total is not None:
        sweep = _sweep(sp.Tuple(total.value, *total.needs), case.sets, start)
        found += islice((at for at in sweep if _is_off(total, at)), _MOST_TOTALS)
    ends = (end for values in (*case.sets.values(), *dict(case.ranges).values()) for end in (values.low, values.high))
    sizes = {max(abs(number), 1 / abs(number)) for number in sp.Tuple(case.entered, *ends).atoms(sp.Rational) if number}
    scales = [side * size**power for size in sorted(sizes) if size > _ORDINARY for power in (1, -1) for side in (1, -1)]
    for symbol in case.sets:
        found += _moved(start, symbol, [*break_points(case.entered, symbol), *scales], case.sets)
    return found


def _is_off(total: Total, at: At) -> bool:
    """Whether a closed form says that the total diverges or is not 1. A numerical total has yet to agree."""
    return any(points.value(need, at) <= 0 for need in total.needs) or abs(points.value(total.value, at) - 1) > 1e-9


def _pointwise(case: Case, name: str, sides: Callable[..., list[Sides]], at: At, digits: int) -> dict[str, list[Sides]]:
    """The form or the sign across the support. So far out, a value that overflows or cancels shows nothing."""
    variables = dict(case.ranges)
    swept = [y for start in points.sample(variables, 1, given=at) for y in _sweep(case.entered, variables, start)]
    found = sides(case, at, [{variable: y[variable] for variable in variables} for y in swept])
    return {} if take_cancellation() else {name: [s for s in found if points.is_finite(s.left - s.right)]}


def _sweep(expr: sp.Basic, sets: Sets, start: At) -> list[At]:
    """Points of the sets, with any other symbols as at `start`: at the expression's breaks and roots, and far out."""
    found = [start]
    for symbol in sets:
        others = {other: number for other, number in start.items() if other != symbol}
        places = break_points(expr, symbol)
        for part in sp.ordered(expr.atoms(sp.Add)):
            if part.has(symbol) and part.is_polynomial(symbol) and part.free_symbols <= start.keys():
                places += _roots(part.subs(others), symbol)
        found += _moved(start, symbol, places, sets)
    given = {symbol: number for symbol, number in start.items() if symbol not in sets}
    for decades in (2, 4):
        found += points.sample(sets, 10, decades=decades, stride=10 ** (decades // 2), given=given)
    return found


def _moved(start: At, symbol: sp.Symbol, places: list[sp.Expr], sets: Sets) -> list[At]:
    """`start` with one symbol moved to each place, to just beside it, and to halfway to the next."""
    exact = [number for place in places if (number := place.subs(start)).is_comparable]
    known = sorted({number if number.is_Rational else number.evalf(points.DIGITS) for number in exact})
    values = points.at(sets[symbol], start)
    halfway = [(first + second) / 2 for first, second in pairwise(known)]
    numbers = [near for place in known for near in _around(place, values)]
    numbers += [_around(place, values)[0] for place in halfway]
    return [at for number in dict.fromkeys(numbers) if points.inside(sets, at := start | {symbol: number})]


def _roots(polynomial: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    exact = sp.Poly([sp.Rational(c.evalf(15)) for c in sp.Poly(polynomial, symbol).all_coeffs()], symbol)
    return [low for (low, _), _ in exact.intervals(eps=_NEAR**3)] if exact.degree() <= _MOST_DEGREE else []


def _around(place: sp.Expr, values: ValueSet) -> list[sp.Expr]:
    if values.members or values.step is None:
        return list(values.members or (place + side * _NEAR * (abs(place) or 1) for side in (0, -1, 1)))
    origin = next((end for end in (values.low, values.high) if end.is_finite), sp.S.Zero)
    return [origin + (sp.floor((place - origin) / values.step) + shift) * values.step for shift in (0, -1, 1)]
