"""A coordinate t along a scalar support, in which any density is bounded and can be added up panel by panel."""

from functools import cached_property
from typing import Any

import numpy as np

from symglm.kernels.contract import Array
from symglm.kernels.distribution.rows import Index, Rows

EVERY = slice(None)
_LARGEST_COUNT = 1e300
_REACH = 300.0  # e**300 can still be squared
_COARSE = 2.0**-32  # this close to an end, relatively, doubles are too far apart to integrate over


class Lattice:
    """A discrete support; t counts its steps."""

    discrete = True

    def __init__(self, rows: Rows, low: Array, high: Array, step: float) -> None:
        self.rows, self.step = rows, step
        self.origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        self.limits = np.clip(np.round(self.position(np.array([low, high]))), -_LARGEST_COUNT, _LARGEST_COUNT)
        mean, variance = rows.moments()
        self.centre = np.clip(np.round(self.position(_or_else(mean, self.origin))), *self.limits)
        self.scale = np.maximum(_or_else(np.sqrt(variance) / step, 1.0), 1.0)

    def position(self, y: Array) -> Array:
        return (y - self.origin) / self.step

    def response(self, t: Array, which: Any = EVERY) -> Array:
        return self.origin[which] + self.step * t

    def log_density(self, t: Array, which: Index) -> Array:
        return self.rows.take(which).log_density(self.response(t, which))


class Line:
    """A continuous support stretched over all reals, so that poles and power-law tails decay exponentially.

    Where doubles run out, beyond `cuts`, the density is continued as the power law that it has there.
    """

    discrete = False

    def __init__(self, rows: Rows, low: Array, high: Array) -> None:
        self.rows, self.low, self.high = rows, low, high
        self.bounded = bool(np.isfinite(low[0])), bool(np.isfinite(high[0]))
        mean, variance = rows.moments()
        spread = np.sqrt(np.where(variance > 0, variance, np.nan))
        self.middle, self.stretch = _or_else(mean, 0.0), _or_else(8 * spread, 1.0)
        self.centre = _or_else(self.position(mean), 0.0)
        self.scale = np.minimum(_or_else(spread / self._slope(mean, EVERY), 1.0), 1.0)
        self.limits = np.array([np.full(len(rows), -1e15), np.full(len(rows), 1e15)])
        self.cuts = self._near_ends(_COARSE)

    def position(self, y: Array) -> Array:
        if not any(self.bounded):
            return np.arcsinh((y - self.middle) / self.stretch)
        above = np.log(np.maximum(y - self.low, 0)) if self.bounded[0] else np.zeros_like(y)
        return above - np.log(np.maximum(self.high - y, 0)) if self.bounded[1] else above

    def response(self, t: Array, which: Any = EVERY) -> Array:
        low, high = self.low[which], self.high[which]
        if all(self.bounded):
            gap = (high - low) / (1 + np.exp(np.abs(t)))
            return np.where(t < 0, low + gap, high - gap)
        if any(self.bounded):
            return low + np.exp(t) if self.bounded[0] else high - np.exp(-t)
        return self.middle[which] + self.stretch[which] * np.sinh(t)

    def log_density(self, t: Array, which: Index) -> Array:
        inside = np.clip(t, *self.cuts[:, which])
        result = self._measured(inside, which)
        beyond = t - inside
        if beyond.any():
            decay = np.where(beyond < 0, *self._decays[:, which])
            result -= np.where(beyond == 0, 0, decay * np.abs(beyond))
        return result

    def _slope(self, y: Array, which: Any) -> Array:
        """dy/dt, from the rounded y, so that it cancels a pole exactly."""
        low, high = self.low[which], self.high[which]
        if all(self.bounded):
            return (y - low) * ((high - y) / (high - low))
        if any(self.bounded):
            return y - low if self.bounded[0] else high - y
        return np.hypot(self.stretch[which], y - self.middle[which])

    def _measured(self, t: Array, which: Any) -> Array:
        y = self.response(t, which)
        return self.rows.take(which).log_density(y) + np.log(self._slope(y, which))

    def _near_ends(self, closeness: float) -> Array:
        reach = np.clip([self.centre - _REACH, self.centre + _REACH], -700, 700)
        if self.bounded[0]:
            reach[0] = np.maximum(reach[0], self.position(self.low + closeness * np.abs(self.low)))
        if self.bounded[1]:
            reach[1] = np.minimum(reach[1], self.position(self.high - closeness * np.abs(self.high)))
        return reach

    @cached_property
    def _decays(self) -> Array:
        """How fast the log density falls with t at each end; infinitely fast where it does not fall."""
        # The last doubles show the limit best, unless the density has lost its digits there.
        at_cuts, at_last = self._decays_at(self.cuts), self._decays_at(self._near_ends(2.0**-51))
        decays = np.where(np.abs(at_last - at_cuts) < 1e-6, at_last, at_cuts)
        return np.where(decays > 0, decays, np.inf)

    def _decays_at(self, outer: Array) -> Array:
        inner = outer + np.array([[2.0], [-2.0]])
        distance = np.abs(self.position(self.response(outer)) - self.position(self.response(inner)))
        return (self._measured(inner, EVERY) - self._measured(outer, EVERY)) / distance


Axis = Lattice | Line


def axis_of(rows: Rows) -> Axis:
    """The coordinate that suits the rows' support."""
    *ends, step = rows.module.support_grid(**rows.fixed)
    low, high = (np.broadcast_to(np.asarray(end, float), len(rows)) for end in ends)
    return Lattice(rows, low, high, step) if step else Line(rows, low, high)


def _or_else(values: Array, otherwise: Array | float) -> Array:
    return np.where(np.isfinite(values), values, otherwise)
