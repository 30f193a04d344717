"""Coefficients to start from, inside the domain, without help from the user."""

from collections.abc import Iterator

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.loop import Rules, descend
from symglm.train.newton import Newton
from symglm.train.objective import Objective
from symglm.train.penalty import NO_PENALTY
from symglm.train.sums import weighted
from symglm.train.terms import Distance, FamilyTerms

_SAMPLE_ROWS = 200_000
_SEARCH_ROWS = 200


def in_memory(design: Design) -> MemoryDesign:
    """All the rows that count, or else plenty of them."""
    whole = isinstance(design, MemoryDesign) and design.n_obs == design.n_rows
    rows = design if whole else design.sample(_SAMPLE_ROWS)
    assert isinstance(rows, MemoryDesign)
    return rows


def starts(design: Design, terms: FamilyTerms) -> Iterator[Array]:
    """Ever more careful attempts at coefficients that give all rows much the same, fitting, predictors."""
    rows = in_memory(design)
    target = constant_predictors(rows, terms)
    theta = np.zeros(sum(design.layout.widths))
    level = target if rows.whole.offset is None else target - _mean_offset(rows.whole)
    start, reached = 0, True
    for value, width, has_intercept in zip(level.tolist(), design.layout.widths, design.layout.intercepts, strict=True):
        if has_intercept:
            theta[start] = value
        start, reached = start + width, reached and (has_intercept or not value)
    if not len(theta) or terms.quadratic or reached:
        yield theta
    if len(theta):
        yield (theta := _closest(rows, Distance(terms, target, 0.0), theta))
        for room in () if terms.unrestricted else (0.5, 0.9, 0.99, 0.9999):
            yield (theta := _closest(design, Distance(terms, target, room), theta))


def _mean_offset(block: Block) -> Array:
    assert block.offset is not None
    total = len(block) if block.weights is None else block.weights.sum()
    return weighted(block, block.offset).sum(axis=1) / total


def _closest(design: Design, distance: Distance, theta: Array) -> Array:
    objective = Objective(design, distance, NO_PENALTY)
    point = objective.evaluate(theta, "exact")
    return (
        theta if point.curvature is None else descend(objective, point, Newton(objective), Rules(1e-4, 30)).point.theta
    )


def constant_predictors(rows: MemoryDesign, terms: FamilyTerms) -> Array:
    z, unfitted = terms.start(rows.whole)
    return _search(rows.sample(_SEARCH_ROWS).whole, terms, z, unfitted) if unfitted else z


def _search(block: Block, terms: FamilyTerms, z: Array, unfitted: range) -> Array:
    """Try, for one predictor at a time, the sorts of value that a location, a scale or a shape might take."""
    assert block.y is not None
    places = np.quantile(block.y.astype(float), [0.1, 0.25, 0.5, 0.75, 0.9])
    sizes = np.abs([places[2], block.y.std(), (places[3] - places[1]) / 2])
    sizes = sizes[sizes > 0]
    logarithms = np.concatenate([np.log(sizes), 2 * np.log(sizes)])
    in_units = np.concatenate([places, sizes, 1 / sizes, sizes**-2])
    is_logarithmic = terms.logarithmic(z, block.take(slice(1)))
    total_weight = weighted(block, np.ones(len(block))).sum()
    for index in [*unfitted] * (1 if len(unfitted) == 1 else 2):
        values = np.concatenate([[3, 2, 1, 0.5, 0.1, 0], logarithms if is_logarithmic[index] else in_units])
        values = np.append(np.outer(values, [1, -1]), z[index])
        candidates = np.repeat(z[:, None], len(values), axis=1)
        candidates[index] = values
        totals = _total_losses(block, terms, candidates)
        if is_logarithmic[index]:
            # Go beyond ±3 only where the loss is still falling steeply there: otherwise a plateau lies ahead.
            up, down = ~(totals[:2] > totals[2:4] - 0.05 * total_weight) | np.isinf(totals[:2])
            totals[((values > 3) & ~up) | ((values < -3) & ~down)] = np.inf
        z = candidates[:, totals.argmin()] if totals.min() < np.inf else z
    return z


def _total_losses(block: Block, terms: FamilyTerms, candidates: Array) -> Array:
    repeated = block.take(np.tile(np.arange(len(block)), candidates.shape[1]))
    z = np.repeat(candidates, len(block), axis=1)
    if repeated.offset is not None:
        z += repeated.offset - _mean_offset(block)[:, None]
    losses = np.where(terms.inside(z, repeated), weighted(repeated, terms(z, repeated, False)[0]), np.inf)
    totals = losses.reshape(-1, len(block)).sum(axis=1)
    return np.where(np.isfinite(totals), totals, np.inf)
