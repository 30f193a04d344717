"""Points of sets, the same on every run, and what expressions do there."""

import random
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

import sympy as sp

from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import MEMBER, Sets, listed, symbols_of
from symglm.symbolic.totals.evaluate import Number, UnresolvedError, context, numeric_value

Point = Mapping[sp.Symbol, sp.Expr]

DIGITS = 50
TYPICAL = 3  # the first points of a sample keep away from the ends of discrete sets


def value(expression: sp.Basic, point: Point) -> Number:
    """The value at a point, as an mpmath number; NaN where there is no real one."""
    try:
        return numeric_value(expression, point, DIGITS)
    except UnresolvedError:
        return context().nan


def point_text(point: Point) -> str:
    """Such as "mu = 0.25, n = 7"."""
    return ", ".join(f"{symbol} = {float(number):g}" for symbol, number in point.items())


def is_finite(number: Number) -> bool:
    """Neither infinite nor NaN."""
    return bool(context().isfinite(number))


def close(first: Number, second: Number) -> bool:
    """Whether two values agree to half of their digits."""
    return bool(abs(first - second) <= 10.0 ** (-DIGITS // 2) * (1 + min(abs(first), abs(second))))


def sign(expression: sp.Expr, points: Iterable[Point]) -> int:
    """1 if `expression` is never negative, -1 if it is never positive, else 0: by assumptions, or else at `points`."""
    if expression.is_extended_nonnegative or expression.is_extended_nonpositive:
        return 1 if expression.is_extended_nonnegative else -1
    values = [value(expression, point) for point in points]
    return int(any(number > 0 for number in values)) - int(any(number < 0 for number in values))


def member(values: ValueSet, turn: int, rng: random.Random, decades: float = 0.6) -> sp.Expr:
    """An exact point of a set, which may hold the symbols of its ends; a discrete one may overshoot a symbolic end.

    Successive turns run through a discrete set from its start. A continuous one is covered to a factor of
    10**decades about its middle.
    """
    low, high = values.low, values.high
    if members := listed(values):
        return members[turn % len(members)]
    if values.step is not None:
        steps = turn if turn < 12 else rng.randrange(turn, 3 * turn + 4)
        if low == -sp.oo:
            return high - steps * values.step if high != sp.oo else (-1) ** turn * ((steps + 1) // 2) * values.step
        return low + steps * values.step
    size = sp.Rational(f"{10 ** rng.uniform(-decades, decades):.4g}")
    if low == -sp.oo:
        return high - size if high != sp.oo else rng.choice((-1, 1)) * size
    return low + size if high == sp.oo else low + (high - low) * size / (1 + size)


def sample(
    sets: Sets, count: int = 12, *, decades: float = 0.6, stride: int = 1, given: Point | None = None
) -> list[dict]:
    """`count` points of the sets' product: Integers for whole numbers, and otherwise Floats of 50 digits.

    A set may depend on other symbols of `sets` or of `given`. Fewer points come back if it is often empty.
    `decades` spreads the points of intervals, and `stride` those of discrete sets.
    """
    order = list(TopologicalSorter({s: sorted(symbols_of(sets[s]) & set(sets), key=str) for s in sets}).static_order())
    generators = {symbol: random.Random(f"{symbol} {decades}") for symbol in order}
    points: list[dict] = []
    for turn in range(20 * count):
        point = dict(given or {})
        for symbol in order:
            rng, values = generators[symbol], at(sets[symbol], point)
            if not values.low <= values.high:
                break
            place = rng.randrange(4, 10) if len(points) < TYPICAL else (turn + rng.randrange(2)) % 14 - TYPICAL - 1
            exact = member(values, stride * max(place, 0), rng, decades)
            point[symbol] = exact if values.discrete and exact.is_Integer else exact.evalf(DIGITS)
            if not holds(values, point[symbol]):
                break
        else:
            points.append(point)
            if len(points) == count:
                break
    return points


def probe(sets: Sets) -> list[dict]:
    """Points near the middle of the sets and far out, for judging signs."""
    far_counts = sample(sets, 4, stride=7) if any(values.discrete for values in sets.values()) else []
    return sample(sets, 10) + sample(sets, 14, decades=3.5) + far_counts


def at(values: ValueSet, point: Point) -> ValueSet:
    """The set with the symbols of its ends replaced by their values."""
    low, high, condition = (part.subs(point) for part in (values.low, values.high, values.condition))
    members = values.members and tuple(item.subs(point) for item in values.members)
    step = values.step and values.step.subs(point)
    return ValueSet(low, high, values.low_closed, values.high_closed, step, members, condition)


def holds(values: ValueSet, number: sp.Expr) -> bool:
    """Whether a number lies between the ends of a set that is free of symbols, and meets its condition."""
    above = number >= values.low if values.low_closed else number > values.low
    below = number <= values.high if values.high_closed else number < values.high
    return bool(above and below and values.condition.subs(MEMBER, number))


def inside(sets: Sets, point: Point) -> bool:
    """Whether each symbol's value lies in its set."""
    return all(holds(at(values, point), point[symbol]) for symbol, values in sets.items())


def extended(points: Sequence[Point], definitions: Mapping[sp.Symbol, sp.Expr]) -> list[dict]:
    """The points with the values of further symbols, less those where one has no finite value."""
    result = []
    for point in points:
        numbers = {symbol: value(expression, point) for symbol, expression in definitions.items()}
        if all(map(is_finite, numbers.values())):
            result.append({**point, **{s: sp.Float(number, DIGITS + 10) for s, number in numbers.items()}})
    return result
