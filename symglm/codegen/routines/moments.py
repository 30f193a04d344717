"""Sums and integrals over a support, for many rows at once, where they have no closed form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symglm.codegen.routines.arrays import _distinct
from symglm.kernels.contract import Array, Constant


def _moments(
    terms: Callable[..., Any], support: tuple[Constant, Constant, float], z: Array, /, **fixed: Constant
) -> tuple[Array, Array, Array]:
    """The log of a weight's total over the support, and the means and covariances of some functions under it.

    `terms(y, z, **fixed)` gives the log of the weight, then the functions. What diverges comes out as inf or NaN.
    """
    table, places = _distinct(*support[:2], *z, *fixed.values())

    def of_rows(part: Array) -> tuple[Array, Array, Array]:
        def evaluate(y: Array, rows: Any) -> Array:
            given = part[2:, rows]
            values = terms(y, given[: len(z)], **dict(zip(fixed, given[len(z) :], strict=True)))
            return np.array(np.broadcast_arrays(y, *values)[1:])

        return _moments_of_rows(evaluate, part[0] - support[2] / 2, part[1] + support[2] / 2, support[2])

    parts = [of_rows(part) for part in np.array_split(table, 1 + table.shape[1] // 1024, axis=1)]
    total, means, covariances = (np.concatenate(same, axis=-1)[..., places] for same in zip(*parts, strict=True))
    return total, means, covariances


def _moments_of_rows(
    evaluate: Callable[..., Array], low: Array, high: Array, step: float
) -> tuple[Array, Array, Array]:
    """Each point of a discrete support stands for a cell one step wide, and low and high are the outer edges."""
    centre, scale = _peak(evaluate, low, high, step)
    at_peak = evaluate(centre, slice(None))
    at_peak[~np.isfinite(at_peak)] = 0.0

    def panel(rows: Any, near: Array, far: Array) -> Array:
        nodes, weights = _gauss_rule(np.minimum(near, far), np.maximum(near, far), step)
        values = evaluate(nodes, rows) - at_peak[:, None, rows]
        mass = weights * np.exp(values[0])
        values[0] = 1.0
        values[:, mass == 0] = 0.0
        return np.einsum("iqr,jqr->ijr", values * mass, values)

    # No rule can be more exact than the logarithms that it is given.
    tolerance = 1e-12 + 2e-15 * abs(at_peak[0])
    width = step * 2 ** np.ceil(np.log2(np.maximum(4 * scale / step, 16))) if step else 4 * scale
    size = np.zeros((len(at_peak), len(at_peak), len(centre)))
    sums = _outward(panel, centre - step / 2, high, width, step, tolerance, size)
    sums += _outward(panel, centre - step / 2, low, width, step, tolerance, size)
    ratios = sums / sums[0, 0]
    shift = ratios[0, 1:]
    return at_peak[0] + np.log(sums[0, 0]), at_peak[1:] + shift, ratios[1:, 1:] - shift[:, None] * shift


def _peak(evaluate: Callable[..., Array], low: Array, high: Array, step: float) -> tuple[Array, Array]:
    """Climb, on a scale that stretches the support to the whole line, to where the mass is; also give its width."""
    has_low, has_high = np.isfinite(low).all(), np.isfinite(high).all()

    def place(u: Array) -> tuple[Array, Array]:
        if has_low and has_high:
            y, slope = low + (high - low) / (1 + np.exp(-u)), (high - low) / (2 + 2 * np.cosh(u))
        elif has_low or has_high:
            y, slope = (low + np.exp(u) if has_low else high - np.exp(u)), np.exp(u)
        else:
            y, slope = np.sinh(u), np.cosh(u)
        if step:
            origin = low if has_low else high if has_high else step / 2
            y = origin + step * (np.floor((y - origin) / step) + 0.5)
        return y, slope

    def height(u: Array) -> Array:
        y, slope = place(u)
        value = evaluate(y, slice(None))[0] + np.log(slope)
        return np.where(np.isfinite(value) & (low < y) & (y < high), value, -np.inf)

    u, stride, done = np.zeros(len(low)), np.ones(len(low)), np.zeros(len(low), dtype=bool)
    best = height(u)
    for _ in range(300):
        left, right = height(np.array([u - stride, u + stride]))
        rises = ~done & (np.maximum(left, right) > best)
        lost = best == -np.inf
        narrow = (2 * stride * place(u)[1] < step) | (stride < 1e-15 * abs(u))
        done |= ~rises & np.where(lost, stride > 700, narrow | (best - np.minimum(left, right) < 1))
        if done.all():
            break
        u = np.where(rises, u + np.where(right > left, stride, -stride), u)
        best = np.where(rises, np.maximum(left, right), best)
        stride = np.where(done, stride, np.where(rises | lost, 2 * stride, stride / 2))
    centre, slope = place(u)
    return centre, stride * slope


def _gauss_rule(low: Array, high: Array, step: float) -> tuple[Array, Array]:
    """16 nodes and weights for each panel: the points themselves if they are that few, else Gauss's rule for them."""
    order = np.arange(16.0)[:, None]
    points = np.minimum(np.rint((high - low) / step), 1e9) if step else np.array([1e9])
    nodes, weights = low + step * (np.minimum(order, points - 1) + 0.5), (order < points).astype(float)
    if not (points > 16).any():
        return nodes, weights
    sizes, kinds = np.unique(np.fmax(points, 16), return_inverse=True)
    # The recurrence of the polynomials that are orthogonal on evenly spaced points; Legendre's in the limit.
    k = np.arange(1, 16)
    jacobi = np.zeros((len(sizes), 16, 16))
    jacobi[:, k, k - 1] = k * np.sqrt((1 - (k / sizes[:, None]) ** 2) / (4 * k**2 - 1))
    roots, vectors = np.linalg.eigh(jacobi)
    spread = low + (high - low) * (1 + roots.T[:, kinds]) / 2
    shares = (high - low) / (step or 1) * vectors[:, 0].T[:, kinds] ** 2
    return np.where(points > 16, spread, nodes), np.where(points > 16, shares, weights)


def _refined(
    panel: Callable[..., Array], rows: Any, near: Array, far: Array, step: float, tolerance: Array, size: Array
) -> Array:
    """One panel for each row, halved wherever its halves disagree with it."""
    whole = panel(rows, near, far)
    allowed = tolerance * (size + abs(whole))
    total = whole.copy()
    owner = np.flatnonzero(abs(far - near) > 16.5 * step)
    near, far, whole = near[owner], far[owner], whole[..., owner]
    for _ in range(50):
        if not len(owner):
            break
        middle = near + (step * np.floor((far - near) / (2 * step)) if step else (far - near) / 2)
        owner, near, far = np.tile(owner, 2), np.concatenate([near, middle]), np.concatenate([middle, far])
        halves = panel(rows[owner], near, far)
        count = len(middle)
        change = halves[..., :count] + halves[..., count:] - whole
        np.add.at(total.T, owner[:count], np.where(np.isinf(whole), 0.0, change).T)
        rough = np.tile((abs(change) > allowed[..., owner[:count]]).any(axis=(0, 1)), 2)
        # A row that is rough all over has met the rounding of its terms.
        again = rough & (abs(far - near) > 16.5 * step) & (np.bincount(owner)[owner] <= 64)
        owner, near, far, whole = owner[again], near[again], far[again], halves[..., again]
    return total


def _outward(
    panel: Callable[..., Array], start: Array, end: Array, width: Array, step: float, tolerance: Array, size: Array
) -> Array:
    """Add panels that widen away from the start and narrow towards a finite end; `size` gains their sizes.

    A power-law tail makes them a geometric series, whose remainder is added, and is infinite if they do not shrink.
    """
    total = np.zeros_like(size)
    rows = np.flatnonzero(abs(end - start) > step / 2)
    edge, span = start[rows], width[rows]
    last = last_ratio = last_rest = np.full((*size.shape[:2], len(rows)), np.nan)
    while len(rows):
        to_end, allowed = end[rows] - edge, tolerance[rows]
        room = 0.75 * abs(to_end)
        if step:
            room = np.maximum(step * np.floor(room / step), np.minimum(abs(to_end), 16 * step))
        far = edge + np.copysign(np.minimum(span, room), to_end)
        part = _refined(panel, rows, edge, far, step, allowed, size[..., rows])
        total[..., rows] += part
        size[..., rows] += abs(part)
        ratio, small = part / last, allowed * size[..., rows]
        growing = ratio > 1 - 1e-9
        negligible = ~(abs(part) > 1e-3 * small)
        rest = np.where(negligible, 0.0, part * np.where(growing, np.inf, ratio / (1 - ratio)))
        steady = np.where(growing, abs(ratio - last_ratio) < 1e-9, abs(part + rest - last_rest) <= small)
        left = abs(end[rows] - far)
        # A second peak may lie at a finite end, or opposite the first.
        explored = np.where(np.isinf(left), span > 2 * abs(start[rows]), (4 * left < width[rows]) & (not step))
        arrived = left <= step / 2
        # Floating point gets no nearer to the end.
        stuck = ~(abs(far) < 1e290) | ~(left > np.fmax(1e-9 * abs(far), 1e-290))
        done = arrived | (explored & (negligible | steady).all(axis=(0, 1))) | (stuck & ((not step) | np.isinf(left)))
        done |= ~(span < 1e290) & np.isinf(left) | np.isnan(far) | ~(span > 0)
        total[..., rows[done & ~arrived]] += rest[..., done & ~arrived]
        rows, edge, span = rows[~done], far[~done], 4 * span[~done]
        last, last_ratio, last_rest = part[..., ~done], ratio[..., ~done], rest[..., ~done]
    return total
