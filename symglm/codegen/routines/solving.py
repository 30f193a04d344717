"""Small searches, for the families whose equations have no closed-form solution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symglm.codegen.routines.arrays import _distinct, _inside
from symglm.kernels.contract import Array, Constant, Mask


def _match_mean(
    mean: Callable[..., Array], variance: Callable[..., Array], target: Any, ends: tuple[Any, Any], /, **fixed: Constant
) -> Array:
    """The eta at which E[T] is the target, or so near an end of eta's domain that the loss has stopped falling.

    Newton's method inside a bracket, once for each distinct row.
    """
    (goal, low, high, *values), places = _distinct(target, *ends, *fixed.values())
    (lows, highs), kinds = _distinct(low, high)
    eta = np.array([_inside(0.0, *pair) for pair in zip(lows, highs, strict=True)])[kinds]
    rows = np.arange(len(eta))
    for _ in range(500):
        here = {name: value[rows] for name, value in zip(fixed, values, strict=True)}
        now = eta[rows]
        gap = goal[rows] - mean(now, **here)
        step = gap / variance(now, **here)
        below = np.where(gap > 0, now, low[rows])
        above = np.where(gap > 0, high[rows], now)
        low[rows], high[rows] = below, above
        reach = 1 + abs(now)
        trial = now + np.where(abs(step) < reach, step, np.where(gap > 0, reach, -reach))
        trial = np.where((below < trial) & (trial < above), trial, (below + above) / 2)
        # gap * step is twice the fall in the loss that Newton's step promises.
        going = ~(abs(gap * step) < 1e-15) & (gap != 0) & (below < trial) & (trial < above) & (reach < 1e100)
        rows = rows[going]
        eta[rows] = trial[going]
        if not len(rows):
            break
    return eta[places]


def _deviance(orders: Callable[..., Any], gap: Array, lowest: Array, z: Array, y: Array, /, **fixed: Constant) -> Array:
    """Twice the gap between the loss and its lowest. Where rounding has the gap's digits, the curvature tells it."""
    deviance = 2 * gap
    if (close := gap < 1e-8 * abs(lowest)).any():
        _, gradient, hessian = orders(z, y, **fixed)
        between = orders(z - gradient / (3 * hessian[0]), y, **fixed)[2][0, 0]
        deviance = np.where(close & (abs(between / hessian[0, 0] - 1) < 1e-3), gradient[0] ** 2 / between, deviance)
    return np.maximum(deviance, 0.0)


def _search_start(
    loss: Callable[..., Array],
    inside: Callable[..., Mask],
    link: Callable[..., Array],
    parameters: Array,
    y: Array,
    weights: Array | None,
    /,
    **fixed: Constant,
) -> Array:
    """Predictors that suit the size of y: each parameter in turn takes a summary of y if that fits far better."""
    kept = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), 128)).astype(int)]
    sample = y[kept]
    middle, size, spread = np.median(sample), abs(sample).mean(), sample.std()
    scales = np.array([size, spread, spread**2, size**2 / spread**2, size / spread**2])
    summaries = np.concatenate([[middle], scales, 1 / scales, -1 / scales, np.log(scales[:2])])
    tries = len(summaries) + 1
    rows = {name: np.tile(np.take(value, kept), tries) if np.ndim(value) else value for name, value in fixed.items()}
    best = link(parameters[:, None].repeat(tries * len(kept), axis=1), **rows)[:, 0]
    unchanged = 0
    for turn in range(4 * len(parameters)):
        which = turn % len(parameters)
        candidates = parameters[:, None].repeat(tries, axis=1)
        candidates[which, 1:] = summaries
        z = link(candidates.repeat(len(kept), axis=1), **rows)[:, :: len(kept)]
        tiled = z.repeat(len(kept), axis=1)
        losses = np.where(inside(tiled, **rows), loss(tiled, np.tile(sample, tries), **rows), np.inf)
        scores = np.where(np.isfinite(losses), losses, np.inf).reshape(tries, -1).mean(axis=1)
        # A small gain is left to the solver: it could lead to where the loss is flat.
        scores[0] -= 0.3
        chosen = np.argmin(scores)
        parameters, best = candidates[:, chosen], z[:, chosen]
        unchanged = 1 if chosen else unchanged + 1
        if unchanged == len(parameters):
            break
    return best


def _bisect(rising: Callable[[Array], Array], level: Any, low: Any, high: Any) -> Array:
    """The x between low and high at which a rising function has that level. Halving asinh(x) reaches any size."""
    below, above = (np.arcsinh(np.clip(end, -1e300, 1e300)) + np.zeros(np.shape(level)) for end in (low, high))
    for _ in range(1100):
        middle = (below + above) / 2
        if not np.any((below < middle) & (middle < above)):
            break
        short = rising(np.sinh(middle)) < level
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    return np.where(np.isnan(level), np.nan, np.sinh(middle))
