"""Sums and integrals of several functions at once, to a chosen number of digits.

The first function is the weight: where its mass lies decides where all of them are sampled. mpmath's own routines
take one function at a time, miss narrow peaks, lose digits at singular ends and give a value to divergent series.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import count, pairwise

from symglm.symbolic.totals.evaluate import Number, UnresolvedError, context

Values = list[Number]
Integrand = Callable[[Number], Values]
End = Callable[[], Number]  # computed anew at each precision

_REACH = 2500  # how far the logarithm of the distance to an end is followed
_STRETCH = 3  # steps grow exponentially beyond this many widths from the peak
_HALVINGS = 9
_MOST_TERMS = 200_000


def integrate(function: Integrand, low: End, high: End, digits: int) -> Values:
    """Integrals over an interval inside which the functions are smooth; infinite where they diverge."""
    ctx = context()
    if ctx.isinf(low()) and ctx.isinf(high()):
        centre, width = _peak(function, reach=10**30)
        width *= _STRETCH

        def place(u: Number) -> tuple[Number, Number]:
            return centre + width * ctx.sinh(u), width * ctx.cosh(u)

    else:

        def place(u: Number) -> tuple[Number, Number]:
            start, end, grown = low(), high(), ctx.exp(u)
            if ctx.isinf(start) or ctx.isinf(end):
                return (start + grown if ctx.isinf(end) else end - grown), grown
            share = (end - start) / (1 + grown)
            return start + share * grown, share * grown / (1 + grown)

    def on_line(u: Number) -> Values:
        # Near an end, or far out, as many bits cancel as the distance has.
        with ctx.extraprec(int(abs(u) + 32) // 44 * 64):
            y, slope = place(u)
            return [value * slope for value in function(y)]

    return _trapezoid(on_line, *_peak(on_line, _REACH), digits)


def valleys(function: Integrand) -> list[float]:
    """Places on the real line at which the weight all but vanishes between two peaks, as a coarse scan shows them."""
    grid = [math.sinh(step / 3) + 1 / 37 for step in range(-15, 16)]
    heights = [abs(function(context().mpf(place))[0]) for place in grid]
    return [
        grid[i]
        for i in range(1, len(grid) - 1)
        if heights[i - 1] > heights[i] < heights[i + 1] and heights[i] < min(max(heights[:i]), max(heights[i:])) / 1000
    ]


def _peak(function: Integrand, reach: int) -> tuple[Number, Number]:
    """Roughly where the weight is largest, and the distance over which it falls."""
    ctx = context()

    @cache
    def height(u: Number) -> Number:
        value = abs(function(u)[0])
        return -ctx.inf if ctx.isnan(value) else ctx.log(value)

    # Off the round numbers, where a formula may have a removable singularity.
    left, middle, right = (ctx.mpf(u) + ctx.mpf(1) / 37 for u in (-1, 0, 1))
    while max(height(left), height(right)) > height(middle):
        if height(right) >= height(left):
            left, middle, right = middle, right, right + 2 * (right - middle)
        else:
            left, middle, right = left - 2 * (middle - left), left, middle
        if max(-left, right) > reach or height(middle) == ctx.inf:
            return middle, ctx.one
    for _ in range(200):
        if not height(middle) - min(height(left), height(right)) > 2:
            break
        trial = (left + middle) / 2 if middle - left > right - middle else (middle + right) / 2
        points = sorted([left, middle, right, trial])
        best = 1 if height(points[1]) >= height(points[2]) else 2
        left, middle, right = points[best - 1 : best + 2]
    return middle, (right - left) / 2


def _trapezoid(function: Integrand, centre: Number, width: Number, digits: int) -> Values:
    """The trapezoidal rule on the whole line, whose digits double each time that its step is halved."""
    ctx = context()
    tolerance = ctx.mpf(10) ** -(digits + 1)

    def node(t: Number) -> Values:
        cosh, sinh = ctx.cosh(t / _STRETCH), ctx.sinh(t / _STRETCH)
        return [value * (width * cosh) for value in function(centre + width * _STRETCH * sinh)]

    nodes = {0: node(ctx.zero)}
    if not ctx.isfinite(nodes[0][0]):
        return nodes[0]
    sizes = [abs(value) for value in nodes[0]]
    endless: dict[int, Number] = {}
    for direction in (-1, 1):
        quiet = 0
        for t in count(direction, direction):
            if abs(centre + width * _STRETCH * ctx.sinh(ctx.mpf(t) / _STRETCH)) > _REACH:
                endless |= _unsettled(nodes, t - direction, direction, [size * tolerance for size in sizes])
                break
            nodes[t] = node(ctx.mpf(t))
            sizes = [size + abs(value) for size, value in zip(sizes, nodes[t], strict=True)]
            rising = abs(nodes[t][0]) > abs(nodes[t - direction][0])
            quiet = 0 if rising or _exceeds(nodes[t], sizes, tolerance) else quiet + 1
            # A second look, in case the first fell on a zero or between two peaks.
            if quiet == 2:
                break
    felt = [t for t, values in nodes.items() if _exceeds(values, sizes, tolerance)] or [0]
    first, last = max(min(felt) - 1, min(nodes)), min(max(felt) + 1, max(nodes))
    totals = [ctx.fsum(column) for column in zip(*nodes.values(), strict=True)]
    sizes = [ctx.inf if index in endless else size for index, size in enumerate(sizes)]
    for level in range(1, _HALVINGS + 1):
        step = ctx.ldexp(1, -level)
        fresh = [node(first + step * odd) for odd in range(1, (last - first) << level, 2)]
        changes = [step * ctx.fsum(row[index] for row in fresh) - total / 2 for index, total in enumerate(totals)]
        totals = [total + change for total, change in zip(totals, changes, strict=True)]
        if not _exceeds(changes, sizes, tolerance**0.75):
            return [endless.get(index, total) for index, total in enumerate(totals)]
    raise UnresolvedError("the quadrature does not settle")


def _unsettled(nodes: dict[int, Values], last: int, direction: int, negligible: Values) -> dict[int, Number]:
    """The infinite totals of the functions that have not died out at the last node."""
    ctx = context()
    found = {}
    for index, value in enumerate(nodes[last]):
        if abs(value) > negligible[index]:
            if abs(value) < abs(nodes.get(last - direction, nodes[last])[index]):
                raise UnresolvedError("the integrand dies out too slowly to tell whether its total is finite")
            found[index] = ctx.sign(value) * ctx.inf
    return found


def _exceeds(values: Values, sizes: Values, share: Number) -> bool:
    return any(abs(value) > share * size for value, size in zip(values, sizes, strict=True))


def add_up(function: Integrand, terms: Number, digits: int) -> Values:
    """Sums over 0, 1, ..., terms - 1, which may be infinite, as may the sums."""
    ctx = context()
    tolerance = ctx.mpf(10) ** -(digits + 3)
    rows: list[Values] = []
    sizes: Values = []
    quiet, checkpoint = 0, 256
    while len(rows) < terms:
        rows.append(function(ctx.mpf(len(rows))))
        sizes = [size + abs(value) for size, value in zip(sizes or [0] * len(rows[0]), rows[-1], strict=True)]
        if len(rows) > _MOST_TERMS:
            raise UnresolvedError("the series does not settle")
        if terms <= _MOST_TERMS:
            continue
        # Tiny terms that rise, as after the spike of a zero-inflated count, lead up to more mass.
        rising = sizes[0] == 0 or abs(rows[-1][0]) > abs(rows[-2:][0][0])
        quiet = 0 if rising or _exceeds(rows[-1], sizes, tolerance) else quiet + 1
        if quiet == 8:
            break
        if len(rows) == checkpoint and ctx.isinf(terms):
            checkpoint *= 2
            if abs(rows[-1][0]) * 2 ** (checkpoint // 32) < abs(rows[-len(rows) // 4][0]):
                continue  # falling so fast that more terms are the cheaper way
            later, earlier = (_with_tail(function, rows[:used], digits) for used in (len(rows), len(rows) * 3 // 4))
            changes = [0 if new == old else new - old for new, old in zip(later, earlier, strict=True)]
            if not _exceeds(changes, [max(a, abs(b)) for a, b in zip(sizes, later, strict=True)], tolerance * 1000):
                return later
    return [ctx.fsum(column) for column in zip(*(rows or [[0 * value for value in function(ctx.zero)]]), strict=True)]


def _with_tail(function: Integrand, rows: list[Values], digits: int) -> Values:
    """A slow series as its first terms, the integral of the rest, and Gregory's correction between the two."""
    ctx = context()
    start = len(rows) - min(digits, 40)
    tails = integrate(function, lambda: ctx.mpf(start), lambda: ctx.inf, digits + 1)
    totals = []
    for tail, column in zip(tails, zip(*rows, strict=True), strict=True):
        total, differences = ctx.fsum(column[:start]) + tail, list(column[start:])
        for order in range(1, len(differences) + 1):
            total += differences[0] * _gregory(order).numerator / _gregory(order).denominator
            differences = [after - before for before, after in pairwise(differences)]
        totals.append(total)
    return totals


@cache
def _gregory(order: int) -> Fraction:
    """The coefficient of x**order in x / log(1 + x)."""
    if order == 0:
        return Fraction(1)
    return sum((_gregory(order - k) * Fraction((-1) ** (k + 1), k + 1) for k in range(1, order + 1)), Fraction(0))
