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
    signs = np.array([np.zeros(len(failing)), *(columns[z] > 0 for z in sample.predictors if z in used)]).T
    boxes: list[Box] = []
    while failing.any():
        inside = failing & (signs == signs[np.argmax(failing)]).all(axis=1)
        sides: dict[tuple[sp.Symbol, bool], tuple[float, Mask]] = {}
        for symbol, column in columns.items():
            # A box reaches as far as the nearest rungs that are outside it.
            rungs = column[sample.on_ladder]
            below, above = rungs[rungs < column[inside].min()], rungs[rungs > column[inside].max()]
            if below.size:
                sides[symbol, False] = (low := _outwards(below.max(), False)), column > low
            if above.size:
                sides[symbol, True] = (high := _outwards(above.min(), True)), column < high

        def within(kept: dict[tuple[sp.Symbol, bool], tuple[float, Mask]]) -> Mask:
            return np.all([np.ones(len(sample.fresh), dtype=bool), *(mask for _, mask in kept.values())], axis=0)

        # A side that keeps out few points is not well founded.
        most = 1.3 * within(sides).sum() + 0.02 * len(failing)
        while sides:
            wider = min(({k: v for k, v in sides.items() if k != key} for key in sides), key=lambda s: within(s).sum())
            if within(wider).sum() > most:
                break
            sides = wider
        ends = {key: end for key, (end, _) in sides.items()}
        boxes.append({s: (ends.get((s, False), -math.inf), ends.get((s, True), math.inf)) for s, _ in sides})
        failing = failing & ~within(sides) & ~inside  # rounding a side may leave out a point that lies just by it
    return boxes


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
