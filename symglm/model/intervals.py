"""Confidence intervals: Wald and profile-likelihood for coefficients, and those of predicted means."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import copysign, inf, isnan, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.threads import limit
from symglm.errors import ConvergenceError, SymglmError
from symglm.kernels.contract import Array
from symglm.model import covariance, hypotheses, rowwise, statistics
from symglm.model.estimate import Estimate
from symglm.model.options import FRACTION, require, require_choice
from symglm.model.prediction import Faults, Predictor, gather, joined
from symglm.model.submodels import refit

# A profile that has not reached the cut-off this many standard errors away is taken never to reach it.
_FARTHEST = 1e4
_STEP = 1e-4  # of a central difference, in standard errors


class MeanInterval(NamedTuple):
    """Predicted means, their standard errors by the delta method, and the ends of their confidence intervals."""

    mean: Array
    se: Array
    low: Array
    high: Array


def critical_value(estimate: Estimate, level: float) -> float:
    from scipy.special import ndtri, stdtrit

    require("level", level, FRACTION)
    tail, df = (1 - level) / 2, estimate.test_df
    return -float(ndtri(tail) if df is None else stdtrit(df, tail))


def wald(estimate: Estimate, errors: Array, level: float) -> Array:
    return estimate.solution.theta[:, None] + critical_value(estimate, level) * np.outer(errors, [-1.0, 1.0])


def coefficient_intervals(
    estimate: Estimate, level: float, method: str, names: str | Sequence[str] | None, kind: str, groups: Any
) -> Array:
    require_choice("method", method, ("wald", "profile"))
    positions = range(len(estimate.solution.theta)) if names is None else hypotheses.chosen(estimate, names)
    if method == "wald":
        return wald(estimate, covariance.standard_errors(estimate, kind, groups), level)[positions]
    if kind != "model" or groups is not None:
        raise SymglmError("Only method='wald' takes a robust covariance.")
    cutoff = critical_value(estimate, level)
    with limit(estimate.threads):
        rows, root = hypotheses.likelihood_rows(estimate), covariance.root(estimate)
        ends = [_profile_end(estimate, rows, root, j, side * cutoff) for j in positions for side in (-1, 1)]
    return np.reshape(ends, (-1, 2))


def _profile_end(estimate: Estimate, rows: Design, root: Array, position: int, cutoff: float) -> float:
    theta, error = estimate.solution.theta, float(np.linalg.norm(root[position]))
    if estimate.solution.aliased[position] or isnan(error):
        return nan
    best, dispersion = statistics.deviance(estimate), statistics.dispersion(estimate)
    if error <= 1e-12 * abs(theta[position]) or estimate.kernel.info["quadratic"]:
        return theta[position] + cutoff * error
    free = ~estimate.solution.aliased
    free[position] = False
    # Along this line the other coefficients stay optimal to first order.
    direction = copysign(1.0, cutoff) * (root @ root[position]) / error

    @cache
    def excess(distance: float) -> float:
        point = theta + distance * direction
        for start in (point, None):
            try:
                rise = refit(rows, estimate.kernel, free, point, start).deviance - best
            except SymglmError:
                continue
            return sqrt(max(rise, 0.0) / dispersion) - abs(cutoff)
        return nan

    distance = _crossing(excess, abs(cutoff))
    if isnan(distance):
        raise ConvergenceError(
            f"The profile likelihood of {estimate.layout.names[position]!r} meets the edge of the link's domain, or "
            "has no optimum, before the end of the interval. Use method='wald', a lower level or the default link."
        )
    return theta[position] + distance * direction[position]


def _crossing(excess: Callable[[float], float], guess: float) -> float:
    """Where a function that is negative at 0 turns positive; inf if it never does, NaN if it ends before."""
    from scipy.optimize import brentq

    near, far, edge = 0.0, guess, inf
    while not excess(far) >= 0:
        near, edge = (near, far) if isnan(excess(far)) else (far, edge)
        if near > _FARTHEST or edge - near < 1e-6:
            return inf if near > _FARTHEST else nan
        far = min(2 * far, (near + edge) / 2)
    try:
        # At 0 the square root would magnify rounding, and the value is known.
        return brentq(lambda distance: excess(distance) if distance else -guess, near, far, xtol=1e-8)
    except ValueError:
        return nan


def mean_interval(estimate: Estimate, rows: Design, level: float, kind: str, groups: Any) -> MeanInterval:
    predictor = Predictor.of(estimate, rowwise.depends_on_dispersion(estimate.kernel, "row_mean"))
    work = partial(_of_block, predictor, covariance.root(estimate, kind, groups), critical_value(estimate, level))
    parts = gather(estimate, rows, work)
    return MeanInterval(*(joined([part[field] for part in parts]) for field in range(4)))


def _of_block(predictor: Predictor, root: Array, cutoff: float, block: Block) -> tuple[Array, Faults]:
    faults = Faults()
    with np.errstate(all="ignore"):
        z = predictor.predictors(block, faults)
        mean = predictor.moment("row_mean", block, z, faults)
        pieces = rowwise.pieces(block, len(z) * root.shape[1])
        roots = (rowwise.predictor_roots(piece, len(z), root) for piece in pieces)
        spread = np.concatenate([rowwise.predictor_covariance(part) for part in roots], axis=-1)
        entries = range(1 if mean.ndim == 1 else len(mean))
        ends = np.stack(
            [_ends(partial(_mean, predictor, block, entry), z, spread, cutoff) for entry in entries], axis=1
        )
    return np.stack([mean, *ends.reshape(3, *mean.shape)]), faults


def _mean(predictor: Predictor, block: Block, entry: int, z: Array) -> Array:
    """One entry of the mean. Where z is past an end of its interval, the mean at that end."""
    kernel = predictor.kernel
    bounds = kernel.module.predictor_bounds(**kernel.constants_for(block.fixed))
    pairs = zip(z, bounds * (len(z) // len(bounds)), strict=True)
    z = np.array([np.clip(row, np.nextafter(low, inf), np.nextafter(high, -inf)) for row, (low, high) in pairs])
    return np.where(
        rowwise.in_domain(kernel, block, z), np.atleast_2d(predictor.call("row_mean", block, z))[entry], nan
    )


def _ends(mean: Callable[[Array], Array], z: Array, spread: Array, cutoff: float) -> Array:
    """The standard error and the interval, (3, n).

    The predictors move `cutoff` standard errors either way along the direction in which the mean changes most. With
    one predictor that is its Wald interval put through the inverse link, and with any number the ends are possible
    means.
    """
    steps = _STEP * np.sqrt(np.einsum("aan->an", spread))
    slopes = np.empty_like(z)
    for a, unit in enumerate(np.eye(len(z))[:, :, None]):
        up, down = z + unit * steps, z - unit * steps
        slopes[a] = np.where(up[a] == down[a], 0.0, (mean(up) - mean(down)) / (up[a] - down[a]))
    size = np.abs(slopes).max(axis=0)
    # Where the mean is flat to rounding, as a probability near 1 is, the interval may still reach far.
    slopes = np.where(size > 0, slopes / size, 1.0)
    toward = np.einsum("abn,bn->an", spread, slopes)
    error = np.sqrt(np.einsum("an,an->n", toward, slopes))
    shift = cutoff * np.where(error == 0, 0.0, toward / error)
    first, second = mean(z - shift), mean(z + shift)
    return np.stack([size * error, np.minimum(first, second), np.maximum(first, second)])
