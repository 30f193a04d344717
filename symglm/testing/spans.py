"""Declared sets as numbers, and Hypothesis strategies for their members.

Every strategy is built from coin flips. Hypothesis mixes constants from whichever modules are loaded into the integers
and floats that it draws, so with those a seed would not give the same examples in another process.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from symglm.kernels.contract import Array
from symglm.symbolic.form import ValueSet
from symglm.symbolic.sets import MEMBER
from symglm.symbolic.totals import numeric_value

_NEAREST = 1.1e-12
_POINTS_PER_DECADE = 200


def _fraction(bits: tuple[bool, ...]) -> float:
    return sum(bit / 2**place for place, bit in enumerate(bits, 1))


FRACTIONS = st.tuples(*[st.booleans()] * 9).map(_fraction)  # in [0, 1), shrinking to 0
SIGNED = st.tuples(*[st.booleans()] * 10).map(lambda bits: _fraction(bits[:-1]) * (-1 if bits[-1] else 1) + 0.0)
QUARTERS = st.tuples(st.booleans(), st.booleans()).map(lambda bits: 2 * bits[0] + bits[1])


@dataclass(frozen=True)
class Span:
    """A `ValueSet` at given constants."""

    low: float = -math.inf
    high: float = math.inf
    closed: tuple[bool, bool] = (False, False)
    step: float = 0.0
    members: tuple[float, ...] = ()
    condition: sp.Basic = sp.true  # in MEMBER

    @staticmethod
    def of(values: ValueSet, at: Mapping[sp.Symbol, float]) -> "Span":
        def number(value: sp.Expr) -> float:
            return float(value if value.is_Number else numeric_value(value, at, 17))

        return Span(
            number(values.low),
            number(values.high),
            (values.low_closed, values.high_closed),
            0.0 if values.step is None else number(values.step),
            tuple(map(number, values.members or ())),
            values.condition if values.condition is sp.true else values.condition.subs(_exact(at)),
        )

    def __contains__(self, value: float) -> bool:
        if self.members or not math.isfinite(value):
            return value in self.members
        at_end = (self.closed[0] and value == self.low) or (self.closed[1] and value == self.high)
        steps = (value - self._origin) / self.step if self.step else 0.0
        inside = (self.low < value < self.high or at_end) and abs(steps - round(steps)) < 1e-9
        return inside and (self.condition is sp.true or bool(self.condition.subs(_exact({MEMBER: value}))))

    @property
    def _origin(self) -> float:
        return next((end for end in (self.low, self.high) if math.isfinite(end)), 0.0)

    def at(self, t: float) -> float:
        """A member in few digits, about e**|t| from the usual one or that close to an end. The reals give t itself."""
        if self.members:
            return self.members[round(t * 97) % len(self.members)]
        below, above = math.isfinite(self.low), math.isfinite(self.high)
        if self.step:
            room = (self.high - self.low) / self.step + 1e-9
            # Wrapped, since clipping would put most values of a short set at its ends.
            distance = self.step * (math.floor(math.expm1(abs(t)) + 0.5) % float(np.floor(room) + 1))
            if below and (t >= 0 or not above):
                return self.low + distance
            if below:
                return self.low + self.step * math.floor(room) - distance
            return self.high - distance if above else math.copysign(distance, t) + 0.0
        if below and above:
            gap = (self.high - self.low) * _short(1 / (1 + math.exp(abs(t))))
            return self.low + gap if t < 0 else self.high - gap
        if below or above:
            return self.low + _short(math.exp(t)) if below else self.high - _short(math.exp(t))
        return _short(t)

    def strategy(self, reach: float, marks: Sequence[float]) -> st.SearchStrategy[float]:
        """Members with |t| up to `reach`. Marks, closed ends and whole numbers, where forms change, come often."""
        marks = [mark for mark in marks if mark in self]

        def member(drawn: tuple[float, int]) -> float:
            t, kind = drawn
            value = self.at(t * reach)
            if (self.low, self.high, self.step) == (-math.inf, math.inf, 0.0):
                value = _short(math.sinh(t * reach) / 2)
            if kind == 2 and marks:
                return marks[round(t * 97) % len(marks)]
            if kind < 3:
                return value
            end = self.low if t < 0 else self.high
            return next(choice for choice in (end, float(round(value)), value) if choice in self or choice == value)

        return st.tuples(SIGNED, QUARTERS).map(member)

    def far(self, u: float, limit: float) -> float:
        """For u in (-1, 1), a point of an interval from 1e-12 to `limit` away from zero or from an end."""
        if math.isinf(self.low) and math.isinf(self.high):
            return _short(limit * u**5)
        return self.at(math.log(limit) * u if u > 0 and math.isinf(self.high - self.low) else 20 * u**3)

    def sweeps(self, limit: float) -> list[Array]:
        """Dense runs of points in an interval, each at geometrically growing distances from zero or from an end."""
        marks = [self.low, *([0.0] if self.low < 0 < self.high else []), self.high]
        runs = []
        for low, high in pairwise(marks):
            for mark, sign in ((low, 1), (high, -1)):
                if math.isfinite(mark):
                    nearest, farthest = max(_NEAREST, 1e-9 * abs(mark)), min(limit, 0.6 * (high - low))
                    count = max(int(_POINTS_PER_DECADE * math.log10(farthest / nearest)), 20)
                    runs.append(mark + sign * np.geomspace(nearest, farthest, count))
        return runs


def _short(value: float) -> float:
    return float(f"{value:.3g}") + 0.0


def _exact(at: Mapping[sp.Symbol, float]) -> dict[sp.Symbol, sp.Expr]:
    return {symbol: sp.Rational(value) for symbol, value in at.items()}
