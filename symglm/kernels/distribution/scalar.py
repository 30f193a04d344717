"""Draws and probabilities of a scalar response."""

import numpy as np

from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.kernels.distribution.axes import Axis, Line, axis_of
from symglm.kernels.distribution.panels import cover, walk
from symglm.kernels.distribution.rows import Index, Rows

_HEADROOM = 1.25  # a resolved density rises less than this above its highest node
_MOST_PROPOSALS = 3000


def draw(rows: Rows, owner: Index, rng: np.random.Generator) -> Array:
    """One response from the distribution of each `owner`: a panel by its mass, then a point of it by rejection."""
    axis = axis_of(rows)
    found = []
    for panels in cover(axis, negligible=1e-10):
        highest = panels.density.argmax(axis=0), np.arange(len(panels.row))
        found.append([panels.row, panels.mass, panels.start, panels.span, panels.t[highest], panels.density[highest]])
    table = np.concatenate(found, axis=1)
    table = table[:, table[1] > 0]
    table = table[:, np.argsort(table[0], kind="stable")]
    reached = np.r_[0, np.cumsum(table[1])]
    edges = np.searchsorted(table[0], np.arange(len(rows) + 1))
    first, last = edges[owner], edges[owner + 1]
    chosen = np.searchsorted(reached, rng.uniform(reached[first], reached[last]), side="right") - 1
    t = _within(axis, owner, table[2:, np.minimum(chosen, last - 1)], rng)
    y = axis.response(t, owner)
    if not np.isfinite(y).all():
        raise DataError(
            f"The draw for row {rows.positions[owner[~np.isfinite(y)][0]]} is beyond the largest double, so heavy is "
            "the tail there. Look for extreme values in that row, or model the logarithm of the response."
        )
    if isinstance(axis, Line):
        # A draw within rounding of an open end is rounded inward.
        y = np.clip(y, np.nextafter(axis.low, np.inf)[owner], np.nextafter(axis.high, -np.inf)[owner])
    return y


def _within(axis: Axis, owner: Index, panels: Array, rng: np.random.Generator) -> Array:
    start, span, t, peak = panels  # t stays at the peak in a panel that is a mere spike
    waiting = np.arange(len(owner))
    tried = 0
    while len(waiting) and tried < _MOST_PROPOSALS:
        shape = min(max(4096 // len(waiting), 1), 64), len(waiting)
        offsets = rng.random(shape) * span[waiting]
        proposals = start[waiting] + (np.trunc(offsets) if axis.discrete else offsets)
        accepted = rng.random(shape) * _HEADROOM * peak[waiting] < np.exp(axis.log_density(proposals, owner[waiting]))
        done = accepted.any(axis=0)
        t[waiting[done]] = proposals[accepted.argmax(axis=0)[done], done]
        waiting, tried = waiting[~done], tried + shape[0]
    return t


def tails(rows: Rows, y: Array) -> Array:
    """P[Y < y], P[Y = y] and P[Y > y], (3, n)."""
    axis = axis_of(rows)
    t = axis.position(y)
    if axis.discrete:
        t = np.where(np.isclose(t, np.round(t), rtol=1e-15, atol=1e-9), np.round(t), t)
    under, over = t < axis.limits[0], t > axis.limits[1]
    t = np.where(under | over, axis.centre, t)
    result = np.zeros((3, len(rows)))
    starts = np.array([t, t])
    if axis.discrete:
        starts = np.array([np.ceil(t) - 1, np.floor(t) + 1])
        result[1] = np.where(t == np.round(t), np.exp(axis.log_density(t, np.arange(len(rows)))), 0)
    for panels in walk(axis, starts, between=result[1]):
        result[2 * panels.side, panels.row] += panels.mass
    result[:, under], result[:, over] = [[0], [0], [1]], [[1], [0], [0]]
    return result / result.sum(axis=0)
