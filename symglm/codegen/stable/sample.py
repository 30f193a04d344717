"""The points at which forms are measured. They depend on nothing but the space."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symglm.codegen.stable.bounds import Array, Bounds
from symglm.codegen.stable.graph import Level, Node, variables, walk
from symglm.codegen.stable.lowering import Lowering
from symglm.codegen.stable.operations import CONDITIONS, cost
from symglm.codegen.stable.records import Space
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import MEMBER

# Distances from zero, or from an end of an interval. The usual value comes first. None is a break point.
_PREDICTOR_SIZES = (
    *(1.1e-12, 1.1e-9, 1.1e-7, 1.1e-5, 1.1e-4, 9e-4, 0.0035, 0.014, 0.028, 0.055, 0.11, 0.22, 0.45, 0.9, 1.4, 1.9),
    *(2.8, 3.8, 5.7, 7.6, 11, 15, 23, 31, 47, 63, 95, 125, 190, 250, 380, 500, 700, 1000, 10_000),
)
_JOINT_LIMIT = 31  # of each predictor, where there are several
_FAR = 5
_REAL_SIZES = (1.7, 0.01, 0.1, 0.45, 7.3, 41, 1000)
_RESPONSE_SIZES = (*_REAL_SIZES, 0.001)
_COUNTS = (3, 0, 1, 2, 10, 70, 400, 1000)
_N_POINTS = 1500  # on the ladders; as many lie between their rungs, and as many again are fresh
_SLOW = 1000  # with a function that costs more, there are fewer points
_AT_ORIGIN = 8
_STEP = 2.0**-16  # for the difference quotient that gives a value's sensitivity to a predictor


@dataclass(frozen=True)
class Sample:
    """n points. A predictor's values are (1 + k, n): the points, then the same with each predictor moved a little."""

    values: dict[sp.Symbol, Array]
    predictors: tuple[sp.Symbol, ...]
    on_ladder: NDArray[np.bool_]  # the points whose values are all rungs; the others lie between
    fresh: NDArray[np.bool_]  # the points that play no part in choosing a form
    oddness: Array  # how far the response and the constants are from their usual values

    def column(self, symbol: sp.Symbol) -> Array:
        """One variable at the n points."""
        return np.atleast_2d(self.values[symbol])[0]

    def point(self, index: int) -> dict[sp.Symbol, float]:
        """All variables at one point."""
        return {symbol: float(self.column(symbol)[index]) for symbol in self.values}

    @property
    def distance(self) -> Array:
        """The largest predictor, in size, at each point."""
        return np.max([np.zeros_like(self.oddness), *(np.abs(self.column(z)) for z in self.predictors)], axis=0)

    @property
    def commonness(self) -> Array:
        """A guess at the chance that a block of real rows holds one like each point. It weighs speed, not accuracy."""
        chances = np.array([0.02, 0.2, 1, 0.4, 0.1, 0.02])
        return chances[np.searchsorted([1e-6, 1e-3, 6, 12, 24], self.distance)] / (1 + self.oddness)


def levels(space: Space) -> dict[sp.Symbol, Level]:
    """The level of each symbol that the space lists."""
    others = {symbol: Level.RESPONSE if symbol.name == "y" else Level.CONSTANT for symbol in space.others}
    return others | dict.fromkeys(space.predictors, Level.PREDICTOR)


def draw(space: Space, graphs: Sequence[Node], lower: Lowering) -> Sample:
    """Points of the space, for all variables of the graphs. Each variable is drawn from its own ladder of values."""
    rng = random.Random(0)  # Python promises the same `random()` sequence in every version
    count = _N_POINTS // (4 if any(cost(node.op) > _SLOW for node in walk(graphs)) else 1)
    size = 3 * count
    on_ladder, fresh = np.arange(size) < count, np.arange(size) >= 2 * count
    # Independent draws seldom put several predictors far out at once.
    in_corner = (np.arange(size) % 4 == 3) & (len(space.predictors) > 1)
    asked = (allowed.condition.xreplace({MEMBER: symbol}) for symbol, allowed in space.others.items())
    condition = lower(sp.And(space.condition, *asked))
    symbols = [node.data for node in variables(*graphs, condition)]
    sets = {symbol: _assumed(symbol) for symbol in symbols if symbol not in space.predictors}
    sets |= {**space.others, **space.predictors}
    comparisons = [node.args for node in walk(graphs) if node.op in CONDITIONS and len(node.args) == 2]
    values: dict[sp.Symbol, Array] = {}
    steps, oddness = {}, np.zeros(size)
    for symbol in _in_order(sets):
        allowed, bounds = sets[symbol], Bounds(values)
        parts = sp.Tuple(allowed.low, allowed.high, allowed.step or 0, *(allowed.members or ()))
        low, high, step, *members = (np.broadcast_to(bounds(lower(part)).value, size) for part in parts)
        if symbol in space.predictors:
            sizes = [s for s in _PREDICTOR_SIZES if s <= _JOINT_LIMIT or len(space.predictors) == 1]
        else:
            sizes = list(_RESPONSE_SIZES if symbol.name == "y" else _REAL_SIZES)
        # Where a Piecewise changes, both sides need points.
        marks = sorted({float(b.data) for a, b in comparisons if a is lower(symbol) and b.op == "number"})
        draws, column = np.array([rng.random() for _ in range(size)]), np.empty(size)
        if symbol not in space.predictors:
            draws[:count:8] = 0  # so that every predictor meets the usual values
        kinds = np.isfinite(low) + 2 * np.isfinite(high) + 4 * ((low < 0) & (high > 0))
        cornered = in_corner & (symbol in space.predictors)
        for rows in (kinds + 8 * cornered == kind for kind in np.unique(kinds + 8 * cornered)):
            if allowed.discrete:
                ladder = [member[rows] for member in members] or _discrete(low[rows], high[rows], step[rows])
            else:
                own = [s for s in sizes if s > _FAR] if cornered[rows].any() else sizes
                ladder = _continuous(allowed, low[rows], high[rows], own, marks)
            rungs = (draws[rows] * len(ladder)).astype(int)
            column[rows] = np.array(ladder)[rungs, np.arange(len(rungs))]
            oddness[rows] += (rungs > 0) & (symbol not in space.predictors)
        if not allowed.discrete:
            column = np.where(on_ladder | np.isin(column, marks), column, _jittered(column, low, high, rng))
        if symbol in space.predictors:  # fits start there, and it may be singular
            column[:_AT_ORIGIN] = np.where((low < 0) & (high > 0), 0, column)[:_AT_ORIGIN]
        if len(space.predictors) > 2 and not allowed.discrete:
            column = np.where(_resting(symbol, space, size) & (low < 0) & (high > 0), 0, column)
        values[symbol] = column
        inward = np.where(column - low < high - column, 1, -1)
        steps[symbol] = _STEP * inward * np.minimum(1 + np.abs(column) / 64, np.minimum(column - low, high - column))
    inside = np.broadcast_to(Bounds(values)(condition).value, size)
    table = np.array([np.zeros(size), *values.values()])
    kept = np.sort(np.unique(table, axis=1, return_index=True)[1])
    kept = kept[inside[kept] & np.isfinite(table[:, kept]).all(axis=0)]
    values = {symbol: column[kept] for symbol, column in values.items()}
    for position, z in enumerate(space.predictors, 1):
        values[z] = np.tile(values[z], (1 + len(space.predictors), 1))
        values[z][position] += steps[z][kept]
    return Sample(values, tuple(space.predictors), on_ladder[kept], fresh[kept], oddness[kept])


def _resting(symbol: sp.Symbol, space: Space, size: int) -> NDArray[np.bool_]:
    """In half of the corners, y and each predictor in turn rest at zero: terms cancel where a residual vanishes."""
    turns = [*space.predictors]
    chosen = np.array([symbol == z or symbol.name == "y" for z in turns])
    return (np.arange(size) % 8 == 7) & chosen[np.arange(size) // 8 % len(turns)]


def _assumed(symbol: sp.Symbol) -> ValueSet:
    low = sp.S.Zero if symbol.is_nonnegative else -sp.oo
    high = sp.S.Zero if symbol.is_nonpositive else sp.oo
    return ValueSet(low, high, False, False)


def _in_order(sets: dict[sp.Symbol, ValueSet]) -> list[sp.Symbol]:
    """Each symbol after those that its set mentions."""
    ordered: dict[sp.Symbol, None] = {}

    def visit(symbol: sp.Symbol) -> None:
        allowed = sets.setdefault(symbol, _assumed(symbol))
        parts = sp.Tuple(allowed.low, allowed.high, allowed.step or 0, *(allowed.members or ()))
        for earlier in sorted(parts.free_symbols - {symbol} - set(ordered), key=str):
            visit(earlier)
        ordered[symbol] = None

    for symbol in list(sets):
        visit(symbol)
    return list(ordered)


def _discrete(low: Array, high: Array, step: Array) -> list[Array]:
    ladder = []
    if np.isfinite(low).all():
        ladder += [np.minimum(low + count * step, high) for count in _COUNTS]
    if np.isfinite(high).all():
        ladder += [np.maximum(high - count * step, low) for count in (_COUNTS[:3] if ladder else _COUNTS)]
    return ladder or [np.zeros_like(low) + sign * count * step for count in _COUNTS for sign in (1, -1)]


def _continuous(allowed: ValueSet, low: Array, high: Array, sizes: list[float], marks: list[float]) -> list[Array]:
    """Values that approach each end of an interval, zero and the marks. The first stands in for any outside it."""
    ends = [(end, sign) for end, sign in ((low, 1), (high, -1)) if np.isfinite(end).all()]
    width = np.nan_to_num(high - low, posinf=1)
    offsets = [0.3, 0.5, *(size for size in sizes if size < 0.5)] if len(ends) == 2 else sizes
    # Nearer to an end than a billionth of it, a double cannot tell the distance.
    ladder = [end + sign * np.maximum(width * offset, 1e-9 * np.abs(end)) for end, sign in ends for offset in offsets]
    inner = [mark + offset for mark in marks if mark for offset in (0, -0.01, 0.01)]
    if np.all((low < 0) & (high > 0)):
        inner = [*(sign * size for size in sizes for sign in (1, -1)), 0, *inner]
    for value in inner:
        if (inside := (low < value) & (value < high)).any():
            ladder.append(np.where(inside, value, ladder[0] if ladder else np.nan))
    closed = ((low, allowed.low_closed), (high, allowed.high_closed))
    return ladder + [end for end, included in closed if included and np.isfinite(end).all()]


def _jittered(values: Array, low: Array, high: Array, rng: random.Random) -> Array:
    """Values moved off the ladder, towards the nearest of zero and the ends."""
    anchors = np.array([low, high, np.where((low < 0) & (high > 0), 0, np.inf)])
    anchor = anchors[np.argmin(np.abs(anchors - values), axis=0), np.arange(len(values))]
    shares, gaps = np.array([rng.random() for _ in values]), values - anchor
    # Rungs near the anchor are far apart. Arithmetic alone keeps the points the same on every machine.
    return anchor + gaps * np.where((np.abs(gaps) < 0.01) & (np.abs(gaps) > 1e-8), 1 - 0.9 * shares, 1 - shares / 2)
