"""How much each row moves the fit: leverage, Cook's distance and the sandwich covariances built on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symglm.design.block import Block
from symglm.errors import DataError
from symglm.kernels.contract import Array
from symglm.model import rowwise, statistics
from symglm.model.estimate import Estimate
from symglm.model.passes import Verified
from symglm.train.problem import Solution
from symglm.train.sums import weighted

# A row whose leverage is this near to 1 decides a coefficient alone.
_ALONE = 1e-10


@dataclass(frozen=True)
class Influence:
    """The rows of a block, seen in coordinates where the coefficients' information is the identity."""

    solution: Solution
    root: Array
    block: Block

    @cached_property
    def z(self) -> Array:
        return self.block.predictors(self.solution.theta)

    @cached_property
    def roots(self) -> Array:
        return rowwise.predictor_roots(self.block, len(self.z), self.root)

    @cached_property
    def covariance(self) -> Array:
        return rowwise.predictor_covariance(self.roots)

    @cached_property
    def information(self) -> Array:
        return weighted(self.block, rowwise.information(self.solution.kernel, self.block, self.z))

    def leverage(self) -> Array:
        return np.einsum("abn,abn->n", self.information, self.covariance)

    def scores(self, power: float = 0.0) -> Array:
        """Each row's score, (r, n), after multiplying its residual by (1 − leverage)^−power; NaN at leverage 1."""
        gradient = weighted(self.block, rowwise.gradient(self.solution.kernel, self.block, self.z))
        if power and len(gradient) == 1:
            gradient = gradient * _inflation(self.leverage(), power)
        elif power:
            gradient = gradient + self._correction(gradient, power)
        return np.einsum("arn,an->rn", self.roots, gradient)

    def _correction(self, gradient: Array, power: float) -> Array:
        # With several predictors the leverage is the matrix A L Lᵀ (information, covariance). It is not symmetric, but
        # for f(h) = 1 + h g(h), f(A L Lᵀ) = I + A L g(Lᵀ A L) Lᵀ, and Lᵀ A L is.
        information = np.nan_to_num(self.information.T, posinf=0.0, neginf=0.0)
        spread, axes = np.linalg.eigh(np.nan_to_num(self.covariance.T, posinf=0.0, neginf=0.0))
        root = axes * np.sqrt(np.maximum(spread, 0.0))[:, None, :]
        leverage, axes = np.linalg.eigh(root.swapaxes(1, 2) @ information @ root)
        slope = np.where(np.abs(leverage) < 1e-8, power, (_inflation(leverage, power) - 1) / leverage)
        root = root @ axes
        return np.einsum("nac,nc->an", information @ root, slope * np.einsum("nac,an->nc", root, gradient))


def _inflation(leverage: Array, power: float) -> Array:
    return np.where(leverage < 1 - _ALONE, 1 - leverage, np.nan) ** -power


def _in_pieces(solution: Solution, root: Array, block: Block) -> Iterator[Influence]:
    predictors = len(block.take(slice(0, 1)).times(solution.theta))
    return (Influence(solution, root, piece) for piece in rowwise.pieces(block, predictors * root.shape[1]))


def _by_row(estimate: Estimate, measure: Callable[[Influence], Array]) -> Array:
    work = partial(_measure, estimate.solution, statistics.covariance_root(estimate), measure)
    return np.concatenate(list(Verified(estimate).map(work)))


def _measure(solution: Solution, root: Array, measure: Callable[[Influence], Array], block: Block) -> Array:
    values = np.concatenate([measure(piece) for piece in _in_pieces(solution, root, block)])
    return values if block.weights is None else np.where(block.weights > 0, values, 0.0)


def leverage(estimate: Estimate) -> Array:
    return _by_row(estimate, Influence.leverage)


def cooks_distance(estimate: Estimate) -> Array:
    with np.errstate(all="ignore"):
        return _by_row(estimate, _squared_shift) / (estimate.rank * statistics.dispersion(estimate))


def _squared_shift(rows: Influence) -> Array:
    return (rows.scores(1.0) ** 2).sum(axis=0)


def row_meat(estimate: Estimate, power: float) -> Array:
    """The sum of the rows' squared scores, (r, r)."""
    work = partial(_squared_scores, estimate.solution, statistics.covariance_root(estimate), power)
    meat, alone = Verified(estimate).sum(work)
    if alone:
        raise DataError(
            f"HC2 and HC3 divide by 1 − leverage, and the leverage is 1 in {rowwise.name_rows(alone)}. "
            "Use HC0 or HC1, or merge the levels that have a single row."
        )
    return meat


def _squared_scores(solution: Solution, root: Array, power: float, block: Block) -> tuple[Array, list[int]]:
    meat, alone = np.zeros((root.shape[1],) * 2), []
    for piece in _in_pieces(solution, root, block):
        scores = piece.scores(power)
        meat += scores @ scores.T
        alone += np.asarray(piece.block.rows)[np.isnan(scores[0])].tolist()
    return meat, alone


@dataclass(frozen=True)
class ClusterScores:
    """The summed score of each cluster seen so far; a sum of these merges the clusters that they share."""

    parts: tuple[tuple[NDArray[Any], Array], ...]  # labels, (g,), and scores, (g, r)

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        both = ClusterScores(self.parts + other.parts)
        sizes = [len(labels) for labels, _ in both.parts]
        # Merging only when the rest outgrows the first part keeps the whole sum linear in the rows.
        return ClusterScores((both.merged(),)) if sum(sizes[1:]) > sizes[0] else both

    def merged(self) -> tuple[NDArray[Any], Array]:
        import pandas as pd
        from scipy import sparse

        codes, labels = pd.factorize(np.concatenate([labels for labels, _ in self.parts]))
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(labels), len(codes)))
        return labels, members @ np.concatenate([scores for _, scores in self.parts])


def cluster_scores(rows: Verified, root: Array) -> Array:
    """The score of each cluster, (G, r), from rows that carry their "groups"."""
    return rows.sum(partial(_cluster_scores, rows.solution, root))[0].merged()[1]


def _cluster_scores(solution: Solution, root: Array, block: Block) -> tuple[ClusterScores]:
    rowwise.require_labels(block, "groups")
    pieces = _in_pieces(solution, root, block)
    return (ClusterScores(tuple(ClusterScores(((p.block.extra["groups"], p.scores().T),)).merged() for p in pieces)),)
