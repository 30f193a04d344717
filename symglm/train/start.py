"""Coefficients to start from, inside the domain, without help from the user."""

from collections.abc import Iterator

import numpy as np

from symglm.design.block import Block, Design
from symglm.design.memory import MemoryDesign
from symglm.kernels.contract import Array
from symglm.train.loop import Rules, descend
from symglm.train.newton import Newton
from symglm.train.objective import Objective
from symglm.train.penalty import NO_PENALTY, intercept_mask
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
    has_intercept = np.array(design.layout.intercepts)
    theta[intercept_mask(design.layout)] = level[has_intercept]
    if not len(theta) or terms.quadratic or not level[~has_intercept].any():
        yield theta
    if len(theta):
        yield (theta := _closest(rows, Distance(terms, target, 0.0), theta))
        for room in () if terms.unrestricted else (0.5, 0.9, 0.99, 0.9999):
            yield (theta := _closest(design, Distance(terms, target, room), theta))


def _mean_offset(block: Block) -> Array:
    assert block.offset is not None
    return np.average(block.offset, axis=1, weights=block.weights)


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
    sizes = np.abs([*places[1:4], block.y.mean(), block.y.std(), (places[3] - places[1]) / 2])
    sizes = sizes[sizes > 0]
    positive = np.concatenate([[0, 0.1, 0.5, 1, 2, 3], sizes[-3:], 1 / sizes[-3:], sizes[-3:] ** -2, np.log(sizes)])
    values = np.unique(np.concatenate([places, positive, -positive]))
    repeated = block.take(np.tile(np.arange(len(block)), len(values) + 1))
    spread = 0 if repeated.offset is None else repeated.offset - _mean_offset(block)[:, None]
    for index in [*unfitted] * (1 if len(unfitted) == 1 else 2):
        candidates = np.repeat(z[:, None], len(values) + 1, axis=1)
        candidates[index, 1:] = values
        trial = np.repeat(candidates, len(block), axis=1) + spread
        losses = np.where(terms.inside(trial, repeated), weighted(repeated, terms(trial, repeated, False)[0]), np.inf)
        totals = losses.reshape(len(values) + 1, -1).sum(axis=1)
        z = candidates[:, np.argmin(np.where(np.isfinite(totals), totals, np.inf))]
    return z
