"""Check a chosen form against mpmath, and say how accurate it is."""

import math

import numpy as np
import sympy as sp

from symglm.codegen.stable.bounds import Array, Mask
from symglm.codegen.stable.exact import Point, Undefined
from symglm.codegen.stable.graph import Node, walk
from symglm.codegen.stable.judge import PROMISED, Judge
from symglm.codegen.stable.operations import cost
from symglm.codegen.stable.records import Box
from symglm.codegen.stable.sample import Sample

_LEAST_REPORTED = -12  # below this power of ten, differences are not worth a change in generated text
# By the dearest operation that they suit: the number of points, the largest predictor, and the precisions to try.
_PLANS = ((10, 24, 200, (128, 512, 2048, 4096)), (60, 12, 16, (96, 256, 512)), (math.inf, 3, 4, (70, 140, 210)))
_MAX_BOXES = 8

Columns = dict[sp.Symbol, Array]


class Reference:
    """The expression as it was given, evaluated by mpmath at fresh points."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.points: dict[tuple[int, int], Point] = {}

    def errors(self, quantity: Node, form: Node, judge: Judge) -> Array:
        """The form's bounds, raised wherever mpmath shows a larger error."""
        errors = judge.errors(form)
        dearest = max(cost(node.op) for node in walk([quantity]))
        count, reach, precisions = next(plan[1:] for plan in _PLANS if dearest <= plan[0])
        eligible = self.sample.fresh & judge.active & (self.sample.distance <= reach) & (errors <= PROMISED)
        for index in np.flatnonzero(eligible)[:count].tolist():
            computed, scale = judge.results[form][0][index], judge.scale[index]
            misses: list[float] = []
            for bits in precisions:
                misses.append((self._exact(quantity, index, bits) - computed) / scale)
                if abs(misses[-1]) <= max(errors[index], 10.0**_LEAST_REPORTED):
                    break
            else:
                # Too few bits give a value that changes with more of them.
                if abs(misses[-1] - misses[-2]) <= 1e-3 * abs(misses[-1]):
                    errors[index] = abs(misses[-1])
        return errors

    def _exact(self, quantity: Node, index: int, bits: int) -> float:
        if (index, bits) not in self.points:
            self.points[index, bits] = Point(self.sample.point(index), bits)
        try:
            return float(self.points[index, bits](quantity))
        except Undefined:
            return math.nan


def worst(errors: Array) -> float | None:
    """The largest error that keeps the promise, rounded up to a power of ten."""
    kept = errors[errors <= PROMISED]
    if not kept.size:
        return None
    return float(f"1e{math.ceil(math.log10(max(kept.max(), 0.5 * 10.0**_LEAST_REPORTED)))}")


def _outwards(value: float, up: bool) -> float:
    """The value to two digits, rounded in one direction."""
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if value else 1
    return float(f"{(math.ceil if up else math.floor)(round(value / unit, 6)) * unit:.2g}")


def limits(sample: Sample) -> Box:
    """The least and the greatest value of each variable."""
    columns = {symbol: sample.column(symbol)[sample.on_ladder] for symbol in sample.values}
    return {symbol: (float(f"{c.min():.10g}"), float(f"{c.max():.10g}")) for symbol, c in columns.items() if c.size}


def holes(sample: Sample, failing: Mask, variables: list[Node]) -> list[Box]:
    """Boxes that hold all the failing points between them. They are drawn wide, since the sample has gaps."""
    used = {node.data for node in variables}
    columns = {symbol: sample.column(symbol) for symbol in sample.values if symbol in used}
    found: list[tuple[Box, Mask]] = []  # each with its failing points
    while failing.any():
        cluster = _densest(sample, columns, failing) if len(found) < _MAX_BOXES - 1 else failing
        box = _box(sample, columns, cluster)
        for earlier in list(found):
            joined = _box(sample, columns, cluster | earlier[1])
            either = _within(sample, columns, box) | _within(sample, columns, earlier[0])
            if _within(sample, columns, joined).sum() <= 1.3 * either.sum():
                box, cluster = joined, cluster | earlier[1]
                found = [entry for entry in found if entry is not earlier]
        cluster = cluster | (failing & _within(sample, columns, box))
        found.append((box, cluster))
        failing = failing & ~cluster
    return [box for box, _ in found]


def _densest(sample: Sample, columns: Columns, failing: Mask) -> Mask:
    """The failing points on one side of a rung: the side with the most of them, weighted by their share in it."""
    above = [column > np.unique(column[sample.on_ladder])[:, None] for column in columns.values()]
    sides = np.vstack([np.ones_like(failing), *above, *(~part for part in above)])
    scores = (sides & failing).sum(axis=1) ** 2 / np.maximum(sides.sum(axis=1), 1)
    return failing & sides[np.argmax(scores)]


def _box(sample: Sample, columns: Columns, cluster: Mask) -> Box:
    """It reaches as far as the nearest rungs that are outside the cluster."""
    box = {}
    for symbol, column in columns.items():
        rungs = column[sample.on_ladder]
        below, above = rungs[rungs < column[cluster].min()], rungs[rungs > column[cluster].max()]
        low = _outwards(below.max(), False) if below.size else -math.inf
        box[symbol] = low, _outwards(above.min(), True) if above.size else math.inf

    def size(box: Box) -> int:
        return int(_within(sample, columns, box).sum())

    # A side that keeps out few points is not well founded.
    most = 1.3 * size(box) + 0.02 * len(cluster)
    while True:
        opened = [
            box | {symbol: ends}
            for symbol, (low, high) in box.items()
            for ends in ((-math.inf, high), (low, math.inf))
            if ends != (low, high)
        ]
        if not opened or size(wider := min(opened, key=size)) > most:
            return {symbol: ends for symbol, ends in box.items() if ends != (-math.inf, math.inf)}
        box = wider


def _within(sample: Sample, columns: Columns, box: Box) -> Mask:
    tests = ((low < columns[symbol]) & (columns[symbol] < high) for symbol, (low, high) in box.items())
    return np.all([np.ones(len(sample.fresh), dtype=bool), *tests], axis=0)


def described(box: Box) -> str:
    """A box in words."""
    parts = [
        f"{symbol} > {low:g}"
        if high == math.inf
        else f"{symbol} < {high:g}"
        if low == -math.inf
        else f"{low:g} < {symbol} < {high:g}"
        for symbol, (low, high) in box.items()
    ]
    return " and ".join(reversed(parts)) or "across the range"
