"""Passes over the training rows, each of which confirms that the rows are still those of the fit."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from symglm.design.block import Block, Design, Layout, Result
from symglm.design.threads import limit
from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.model.estimate import Estimate, response_sum
from symglm.model.rowwise import response
from symglm.train.problem import Solution
from symglm.train.sums import per_predictor, weighted

Tally = Callable[[Block, Array], Any]  # from a block and its predictors, something to add up

# The solver does not evaluate the loss after its last step, which changes it by less than this share of what one
# standard error does.
_LAST_STEP = 1e-6
_CHANGED = (
    "The training data have changed since the fit, which keeps no copy of them and computes its statistics when first "
    "asked. Fit again, or pass a copy of data that you mean to change."
)


class Verified:
    """The training rows as a Design. Its first sum also adds up the tallies, so that they cost no pass."""

    def __init__(self, estimate: Estimate, tallies: Mapping[str, Tally] | None = None) -> None:
        self.design = design = estimate.training_design()
        self.solution, self.threads, self.tallies = estimate.solution, estimate.threads, tallies or {}
        self.layout, self.per_row, self.in_memory = design.layout, design.per_row, design.in_memory
        self.n_rows, self.n_obs, self.total_weight = design.n_rows, design.n_obs, design.total_weight
        then, now = estimate.response_sum, response_sum(design)
        if then is not None and now is not None and not np.array_equal(then, now, equal_nan=True):
            raise DataError(_CHANGED)
        self._totals: dict[str, Any] | None = None

    def sum(self, work: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        with limit(self.threads):
            if self._totals is not None:
                return self.design.sum(work)
            tallies = tuple(self.tallies.values())
            fingerprint, *results = self.design.sum(partial(_with_tallies, self.solution, tallies, work))
        self._compare(fingerprint)
        self._totals = dict(zip(self.tallies, results, strict=False))
        return tuple(results[len(tallies) :])

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        with limit(self.threads):
            results = list(self.design.map(partial(_with_fingerprint, self.solution, work)))
        self._compare(np.sum([fingerprint for fingerprint, _ in results], axis=0))
        return (result for _, result in results)

    def sample(self, size: int) -> Design:
        return self.design.sample(size)

    def derived(self, change: Callable[[Block], Block], layout: Layout) -> Design:
        self.totals()
        return self.design.derived(change, layout)

    def totals(self) -> dict[str, Any]:
        """The tallies' sums, from a pass of their own if none was made yet."""
        if self._totals is None:
            self.sum(_nothing)
        assert self._totals is not None
        return self._totals

    def _compare(self, fingerprint: Array) -> None:
        loss, rounding, squares, curvature = fingerprint.tolist()
        one_standard_error = self.total_weight / self.n_obs * (squares / curvature if curvature else 1.0)
        if not abs(loss - self.solution.loss) <= rounding + _LAST_STEP * one_standard_error < np.inf:
            raise DataError(_CHANGED)


def _nothing(block: Block) -> tuple[Any, ...]:
    return ()


def _fingerprint(solution: Solution, block: Block, z: Array) -> Array:
    """The loss, how far rounding may have moved it, and two sums whose ratio is about the dispersion."""
    if block.weights is not None and not block.weights.all():
        counted = np.flatnonzero(block.weights)
        block, z = block.take(counted), z[:, counted]
    kernel = solution.kernel
    arguments, fixed = (z, response(block)), kernel.constants_for(block.fixed)
    if kernel.info["has_dispersion"]:
        loss, gradient, hessian = kernel.module.row_second_order(*arguments, **fixed)
        squares, curvature = weighted(block, gradient[0] ** 2).sum(), np.abs(weighted(block, hessian[0, 0])).sum()
    else:
        (loss, gradient), squares, curvature = kernel.module.row_first_order(*arguments, **fixed), 0.0, 0.0
    slip = _slip(solution.theta, block, z)
    loss = weighted(block, loss)
    rounding = 1e-12 * np.abs(loss).sum() + slip * (np.abs(weighted(block, gradient)).sum() + slip * curvature)
    return np.array([loss.sum(), rounding, squares, curvature])


def _slip(theta: Array, block: Block, z: Array) -> float:
    """How far summing in another order may move a predictor, whose terms can be much larger than it is."""
    if not len(block):
        return 0.0
    first_row = np.concatenate([matrix.take(slice(1)).to_array()[0] for matrix in per_predictor(block, len(z))])
    offset = 0.0 if block.offset is None else np.abs(block.offset).max()
    return float(1e-11 * np.abs(z).max() + 1e-15 * (np.abs(first_row) @ np.abs(theta) + offset))


def _with_tallies(
    solution: Solution, tallies: tuple[Tally, ...], work: Callable[[Block], tuple[Any, ...]], block: Block
) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):
        z = block.predictors(solution.theta)
        return _fingerprint(solution, block, z), *(tally(block, z) for tally in tallies), *work(block)


def _with_fingerprint(solution: Solution, work: Callable[[Block], Result], block: Block) -> tuple[Array, Result]:
    with np.errstate(all="ignore"):
        return _fingerprint(solution, block, block.predictors(solution.theta)), work(block)


def weighted_total(values: Callable[[Block, Array], Array], block: Block, z: Array) -> float:
    """With `values` bound, a tally: the weighted sum of one number for each row."""
    return float(weighted(block, values(block, z)).sum())
