"""Adaptive sums and integrals of many densities at once.

From an anchor, each row walks outward in both directions, one panel at a time. A panel that its nodes do not resolve
is halved, and an easy one is followed by one twice as wide. On a lattice the nodes are whole numbers, with weights that
sum polynomials exactly, so a billion terms cost about as much as a hundred.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from symglm.errors import DataError
from symglm.kernels.contract import Array, Mask
from symglm.kernels.distribution.axes import Axis
from symglm.kernels.distribution.rows import Index

_NODES = 17
_TERMWISE = 16  # lattice panels up to this width are summed term by term
_SMOOTH = 2.0**52  # and from this width on they are integrals
_TOLERANCE = 1e-7  # on the last terms of a panel's polynomial; the error of its sum is far smaller
_SEARCHES = 64  # doublings spent on looking for mass that is still missing
_MOST_STEPS = 5000


@dataclass(frozen=True)
class Panels:
    """At most one panel on each side of each row's anchor."""

    row: Index
    side: Index  # 0 below the anchor, 1 above
    start: Array
    span: Array  # negative below the anchor
    t: Array  # (nodes, panels)
    density: Array  # at t
    shares: Array  # the probability that each node stands for
    checks: Array  # (2, nodes, panels): weights that give nearly 0 for any factor that the nodes resolve

    @property
    def mass(self) -> Array:
        return self.shares.sum(axis=0)


def cover(axis: Axis, negligible: float) -> Iterator[Panels]:
    """Walk over the whole support from its centre."""
    return walk(axis, np.array([axis.centre - axis.discrete, axis.centre]), negligible=negligible)


def walk(axis: Axis, starts: Array, between: Array | float = 0.0, negligible: float = 1e-12) -> Iterator[Panels]:
    """Go down from starts[0] and up from starts[1] until the tail is `negligible` beside its own side's mass.

    Raises a DataError where the total, with the probability `between` the starts, is not 1.
    """
    state = _Walk(axis, starts, between, negligible)
    for _ in range(_MOST_STEPS):
        side, row = np.nonzero(state.unfinished())
        if not len(row):
            break
        yield state.step(side, row)
    total = state.total()
    wrong = np.flatnonzero(~(np.abs(total - 1) <= 1e-5 + 4 * state.noise))
    if len(wrong):
        raise DataError(
            f"The probabilities of row {axis.rows.positions[wrong[0]]} add up to {total[wrong[0]]:.6g}, not 1, at the "
            f"predictors {axis.rows.z[:, wrong[0]].tolist()}. Either the density is not normalised (see verify()), or "
            "this distribution is too extreme for double precision: look for extreme values in that row."
        )


class _Walk:
    """Each array is (side, row)."""

    def __init__(self, axis: Axis, starts: Array, between: Array | float, negligible: float) -> None:
        self.axis, self.between, self.negligible = axis, between, negligible
        self.at = starts.copy()
        self.width = np.tile(2.0 ** np.round(np.log2(4 * axis.scale)), (2, 1))
        self.mass, self.idle = np.zeros((2, *self.at.shape))
        self.noise = _noise(axis)

    def total(self) -> Array:
        return self.mass.sum(axis=0) + self.between

    def room(self) -> Array:
        return (self.axis.limits - self.at) * [[-1], [1]] + self.axis.discrete

    def unfinished(self) -> Mask:
        has_room = self.room() > 0
        live = has_room & (self.idle == 0)
        short = self.total() < 1 - 1e-6 - 3 * self.noise
        return live | (has_room & (self.idle < _SEARCHES) & short & ~live.any(axis=0))

    def step(self, side: Index, row: Index) -> Panels:
        ray = side, row
        start, sign = self.at[ray], 2.0 * side - 1
        width, narrowest = self._fitted(
            self.width[ray], self.room()[ray], np.maximum(np.abs(start), self.axis.scale[row])
        )
        offsets, weights, checks = self._rules(width)
        t = start + sign * offsets
        logs = self.axis.log_density(t, row)
        top = logs.max(axis=0)
        peak = np.exp(top)
        shape = np.exp(logs - np.where(np.isfinite(top), top, 0))
        area = (weights * shape).sum(axis=0)
        roughness = np.abs((checks * shape).sum(axis=1)).sum(axis=0)
        mass, error = area * peak, roughness * peak

        rising = logs[-1] > logs[0]
        allowed = (_TOLERANCE + 8 * self.noise[row]) * np.maximum(self.mass[ray] + mass, 1e-3 * rising)
        hidden_peak = (top > np.maximum(logs[0], logs[-1])) & (roughness > 0.05 * area)
        good = narrowest | ((error <= allowed) & ~hidden_peak)
        self.width[ray] = width * np.where(good, np.where(error <= allowed / 4, 2, 1), 0.5)

        ray = side[good], row[good]
        self.at[ray] += (sign * width)[good]
        self.mass[ray] += mass[good]
        spent = ~rising[good] & ((np.exp(logs[-1]) * width)[good] <= self.negligible * self.mass[ray])
        self.idle[ray] = np.where(spent, self.idle[ray] + 1, 0)
        density = shape[:, good] * peak[good]
        span = (sign * width)[good]
        shares, checks = weights[:, good] * density, checks[..., good] * density
        return Panels(row[good], side[good], start[good], span, t[:, good], density, shares, checks)

    def _fitted(self, width: Array, room: Array, size: Array) -> tuple[Array, Mask]:
        """The width that the next panel can have, and whether it is too narrow to halve."""
        finest = 2.0 ** np.floor(np.log2(size) - 46)
        if not self.axis.discrete:
            return np.minimum(np.maximum(width, finest), room), width <= finest
        finest = np.maximum(finest, _TERMWISE)
        width = np.minimum(np.maximum(width, finest), np.where(room <= _TERMWISE, room, 2 ** np.floor(np.log2(room))))
        return width, width <= finest

    def _rules(self, width: Array) -> tuple[Array, Array, Array]:
        if self.axis.discrete:
            sizes, kind = np.unique(np.minimum(width, _SMOOTH), return_inverse=True)
            rules = np.stack([_rule(float(size)) for size in sizes], axis=-1)[..., kind] * width
        else:
            rules = _rule(_SMOOTH)[..., None] * width
        return np.round(rules[0]) if self.axis.discrete else rules[0], rules[1], rules[2:]


def _noise(axis: Axis) -> Array:
    """The rounding error of each row's log density, which no halving of panels would reduce; at most 0.005."""
    unit = np.ceil(axis.scale / 512) if axis.discrete else axis.scale / 512
    steps = np.arange(1, 17) ** 2 // 2 + 1  # uneven, because rounding errors run in patterns
    smooth = np.linalg.qr(legendre.legvander(steps / 65 - 1, 7))[0]
    noise = np.full(len(unit), np.nan)
    for sign in (-1, 1):  # a kink passes for noise on one side only
        logs = axis.log_density(axis.centre + sign * steps[:, None] * unit, np.arange(len(unit)))
        noise = np.fmin(noise, 4 * np.abs(logs - smooth @ (smooth.T @ logs)).max(axis=0))
    measurable = np.isfinite(noise) & (axis.scale > 1000 * axis.discrete)
    return np.where(measurable, np.minimum(noise, 0.005), 0)


@cache
def _rule(size: float) -> Array:
    """Offsets, weights and two null rules for a panel of `size` lattice points, all in units of its width.

    The second node from each end has no weight: it shows which way the density slopes there.
    """
    rule = np.zeros((4, _NODES + 2))
    if size <= _TERMWISE:
        rule[0] = np.minimum(np.arange(_NODES + 2), size - 1)
        rule[1, : int(size)] = 1
        return rule / size
    lobatto = np.r_[-1, legendre.Legendre.basis(_NODES - 1).deriv().roots(), 1]
    lower = np.maximum(np.round((lobatto[: _NODES // 2] + 1) / 2 * (size - 1)), np.arange(_NODES // 2))
    nodes = np.r_[lower, size // 2, size - 1 - lower[::-1]]
    coefficients = np.linalg.inv(legendre.legvander(2 * nodes / (size - 1) - 1, _NODES - 1))
    probe = max(1.0, size // 2**20)
    rule[0] = np.r_[0, probe, nodes[1:-1], size - 1 - probe, size - 1] / size
    rule[1:, np.r_[0, 2:_NODES, _NODES + 1]] = [_legendre_means(size) @ coefficients, *coefficients[-2:]]
    return rule


def _legendre_means(size: float) -> Array:
    """The mean of each Legendre polynomial over `size` equally spaced points of [-1, 1].

    The Gauss rule of that discrete measure, from the recurrence of its orthogonal (Gram) polynomials, is exact here.
    """
    j = np.arange(1.0, _NODES)
    beside = j / (size - 1) * np.sqrt((size**2 - j**2) / (4 * j**2 - 1))
    points, vectors = np.linalg.eigh(np.diag(beside, -1))
    return vectors[0] ** 2 @ legendre.legvander(points, _NODES - 1)
