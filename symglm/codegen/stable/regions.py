"""Find where to switch from one form to another: a comparison or two, with the break inside their overlap."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np

from symglm.codegen.stable.bounds import Array, Bounds, Mask
from symglm.codegen.stable.graph import Level, Node, is_negated, make, negate, number, walk
from symglm.codegen.stable.operations import FUNCTIONS, SERIES, cost

_SIZES = [
    *(Fraction(1, 10**k) for k in (200, 100, 50, 20, 12, 9, 7, 6, 5, 4, 3, 2)),
    *(Fraction(1, 2**k) for k in range(5, 0, -1)),
    *map(Fraction, (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)),
    *(Fraction(2) ** k for k in (11, 14, 17, 20, 30, 60, 120, 240, 480)),
]
_BREAKS = [*(-size for size in reversed(_SIZES)), Fraction(0), *_SIZES]
_LADDER = np.array(_BREAKS, dtype=float)
_RARE = _BREAKS.index(Fraction(32))  # few real rows lie beyond this, so there is no need for a later break
_MAX_FEATURES = 12
_CHEAP = 10  # a condition is computed for every row, so it may hold no dearer operation


@dataclass(frozen=True)
class _Side:
    """The points where sign × node passes a break."""

    node: Node
    sign: int
    values: Array  # the least that sign × node can be; −inf where it is NaN, which passes no comparison
    reach: Array  # the most, so that no break depends on how it was rounded

    def condition(self, rung: int) -> Node:
        return make("gt" if self.sign > 0 else "lt", self.node, number(self.sign * _BREAKS[rung]))

    def covering(self, points: Mask) -> int:
        """The highest rung that all these points pass."""
        return int(np.searchsorted(_LADDER, self.values[points].min())) - 1

    def excluding(self, points: Mask) -> int:
        """The lowest rung that none of these points passes."""
        return int(np.searchsorted(_LADDER, self.reach[points].max(initial=-np.inf)))


@dataclass(frozen=True)
class Region:
    """A condition, the number of failing points that it covers, and the chance that some row of a block meets it."""

    condition: Node
    gain: int
    chance: float


def all_of(conditions: Iterable[Node]) -> Node:
    """The condition that all of these hold."""
    return reduce(lambda left, right: make("and", left, right), dict.fromkeys(conditions))


class Regions:
    """Looks for regions among comparisons of the predictors, and of the arguments of functions."""

    def __init__(self, bounds: Bounds, predictors: Sequence[Node], commonness: Array) -> None:
        self.bounds, self.predictors, self.commonness = bounds, predictors, commonness
        self.known: dict[Node, list[_Side]] = {}

    def chance(self, condition: Node) -> float:
        """How likely it is that some row of a block meets the condition."""
        return float((self.commonness * np.atleast_2d(self.bounds(condition).value)[0]).max())

    def find(self, forms: Iterable[Node], mended: Mask, harmed: Mask, in_use: Collection[Node]) -> Region | None:
        """The region with most `mended` points and no `harmed` one."""
        sides = [side for feature in self._features(forms) for side in self._sides(feature)]
        best = self._single(sides, mended, harmed, in_use)
        if best and best.gain == mended.sum():
            return best
        covers = [(side, rung) for side in sides if (rung := side.covering(mended)) >= 0]
        covers.sort(key=lambda cover: int((harmed & (cover[0].reach > _LADDER[cover[1]])).sum()))
        for count in (1, 2):
            inside = reduce(np.logical_and, (side.reach > _LADDER[rung] for side, rung in covers[:count]), harmed)
            last = self._single(sides, mended, inside, in_use)
            if last and last.gain > (best.gain if best else 0):
                condition = all_of([*(side.condition(rung) for side, rung in covers[:count]), last.condition])
                best = Region(condition, last.gain, self.chance(condition))
        return best

    def guards(self, form: Node) -> list[Node]:
        """The conditions under which each series of a form holds, judged by its last term."""
        guards = []
        for node in (node for node in walk([form]) if node.op in SERIES):
            (x,), (step, coefficients) = node.args, node.data
            last, degree = coefficients[-1] / max(map(abs, coefficients[:2])), step * (len(coefficients) - 1)
            limit = max(size for size in _SIZES if abs(last) * size**degree < 1e-13)
            guards.append(make("lt", x if self.bounds.sign(x) > 0 else make("abs", x), number(limit)))
        return guards

    def _single(self, sides: list[_Side], mended: Mask, harmed: Mask, in_use: Collection[Node]) -> Region | None:
        best = None
        for side in sides:
            loosest = side.excluding(harmed)
            if loosest == len(_LADDER):
                continue
            covered = mended & (side.values > _LADDER[loosest])
            gain = int(covered.sum())
            if gain < (best.gain if best else 1):
                continue
            tightest = side.covering(covered)
            # The sample has gaps, so stay a rung away from the last point that failed.
            rung = max(loosest, min(tightest - 1, _RARE))
            near = [other for other in (rung + 1, rung - 2, rung - 1, rung) if loosest <= other <= tightest]
            rung = next((other for other in reversed(near) if side.condition(other) in in_use), rung)
            common = self.commonness[side.values > _LADDER[rung]]
            # With several predictors, nearly every side holds some common point.
            chance = float(common.max() if len(self.predictors) == 1 else common.sum() / self.commonness.sum())
            if best is None or gain > best.gain or chance < best.chance / 3:
                best = Region(side.condition(rung), gain, chance)
        return best

    def _features(self, forms: Iterable[Node]) -> list[Node]:
        calls = [node for node in walk(forms) if (node.op in FUNCTIONS and node.op != "times") or node.op in SERIES]
        arguments = [arg for call in calls for arg in call.args if arg.level > Level.NUMBER]
        arguments.sort(key=lambda arg: -arg.level)
        unsigned = [negate(arg) if is_negated(arg) else arg for arg in arguments]
        cheap = [arg for arg in unsigned if all(cost(node.op) <= _CHEAP for node in walk([arg]))]
        return list(dict.fromkeys([*self.predictors, *cheap]))[:_MAX_FEATURES]

    def _sides(self, feature: Node) -> list[_Side]:
        if feature not in self.known:
            options = [(feature, 1), (feature, -1)]
            if not self.bounds.sign(feature):
                options += [(make("abs", feature), -1), (make("abs", feature), 1)]
            self.known[feature] = [_Side(node, sign, *self._span(node, sign)) for node, sign in options]
        return self.known[feature]

    def _span(self, node: Node, sign: int) -> list[Array]:
        value, error = (np.broadcast_to(np.atleast_2d(part)[0], len(self.commonness)) for part in self.bounds(node))
        error = np.where(np.isinf(value), 0, np.nan_to_num(error, nan=np.inf))
        return [np.where(np.isnan(value), -np.inf, sign * value + side * error) for side in (-1, 1)]
