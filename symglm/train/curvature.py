"""A Hessian that can be multiplied and solved with: written out and factored, or known only by its products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from symglm.kernels.contract import Array, Mask

# All the other columns may leave this many times less of one than the earlier columns must.
CHAIN_ALLOWANCE = 100


class Curvature(Protocol):
    diagonal: Array
    definite: bool  # False if it had to be altered to be solved with

    @property
    def pivots(self) -> Array:
        """Each coefficient's curvature once the earlier ones are free to adapt."""

    def times(self, vector: Array) -> Array: ...

    def solve(self, rhs: Array, accuracy: float = 0.0, free: Mask | None = None) -> Array:
        """To about this relative accuracy. Entries that are not `free` are held at 0."""

    def whiten(self, gradient: Array) -> Array:
        """A linear, cheap approximation of `solve`."""

    def definite_on(self, free: Mask) -> bool:
        """Whether the part of it for these coefficients needed no altering."""


def weakest_share(curvature: Curvature) -> float:
    """The least share of a column's curvature that the earlier columns do not explain.

    A chain of mild dependences can add up to a severe one, so the share that no other column explains counts too.
    """
    if not curvature.definite:
        return 0.0
    inverses = 1 / curvature.pivots
    if isinstance(curvature, Factored):
        inverses = np.maximum(inverses, curvature.inverse_diagonal() / CHAIN_ALLOWANCE)
    return float(1 / np.maximum.reduce(inverses * curvature.diagonal))


def _positive(diagonal: Array) -> Array:
    return np.maximum(np.abs(diagonal), 1e-60 * np.abs(diagonal).max() + 1e-200)


class Factored:
    def __init__(self, matrix: Array) -> None:
        self._factor, failed = lapack.dpotrf(matrix.T, 1, 0)  # lower, and not cleaned
        self.definite, self._unaltered = not failed, matrix
        if failed:
            matrix, self._factor = _made_definite(matrix)
        self.matrix = matrix
        self.diagonal = matrix.diagonal()
        self._inverse_diagonal: Array | None = None

    def inverse_diagonal(self) -> Array:
        if self._inverse_diagonal is None:
            self._inverse_diagonal = lapack.dpotri(self._factor, 1)[0].diagonal().copy()
        return self._inverse_diagonal

    @property
    def pivots(self) -> Array:
        return self._factor.diagonal() ** 2

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def solve(self, rhs: Array, accuracy: float = 0.0, free: Mask | None = None) -> Array:
        if free is None or free.all():
            return lapack.dpotrs(self._factor, rhs, 1)[0]
        solution = np.zeros_like(rhs)
        if free.any():
            solution[free] = Factored(self.matrix[free][:, free]).solve(rhs[free])
        return solution

    def whiten(self, gradient: Array) -> Array:
        return self.solve(gradient)

    def definite_on(self, free: Mask) -> bool:
        return self.definite or not free.any() or Factored(self._unaltered[free][:, free]).definite

    def updated(self, step: Array, gradient_change: Array) -> "Factored":
        """The BFGS update, which makes the matrix agree with what the last step showed."""
        product = self.matrix @ step
        expected, seen = step @ product, step @ gradient_change
        if not seen > 1e-3 * expected > 0:
            return self
        vectors = np.array([gradient_change, product])
        change = vectors.T @ (vectors / np.array([[seen], [-expected]]))
        change += self.matrix
        return Factored(change)


def _made_definite(matrix: Array) -> tuple[Array, Array]:
    """Lift a singular matrix a little, and mirror the negative curvature of an indefinite one."""
    diagonal = _positive(matrix.diagonal())
    lifted = matrix + np.diag(1e-11 * diagonal)
    factor, failed = lapack.dpotrf(lifted, lower=1, clean=0)
    if failed:
        scales = np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
        values, vectors = np.linalg.eigh(matrix / scales)
        sizes = np.abs(values)
        lifted = (vectors * np.maximum(sizes, 1e-9 * max(sizes.max(), 1))) @ vectors.T * scales
        factor, _ = lapack.dpotrf(lifted, lower=1, clean=0)
    return lifted, factor


@dataclass(frozen=True)
class Centring:
    """One predictor's coefficients, the first of them its intercept, and the weighted means of the other columns."""

    start: int
    means: Array

    @property
    def others(self) -> slice:
        return slice(self.start + 1, self.start + 1 + len(self.means))


class MatrixFree:
    """Conjugate gradients, preconditioned as if the centred columns were orthogonal."""

    definite = True

    def __init__(self, product: Callable[[Array], Array], diagonal: Array, centrings: list[Centring]) -> None:
        self._product, self._centrings = product, centrings
        self.diagonal = _positive(diagonal)
        self.pivots = self.diagonal.copy()
        for centring in centrings:
            self.pivots[centring.others] -= self.diagonal[centring.start] * centring.means**2
        self.pivots = np.maximum(self.pivots, 1e-14 * self.diagonal)

    def times(self, vector: Array) -> Array:
        return self._product(vector)

    def definite_on(self, free: Mask) -> bool:
        return True

    def whiten(self, gradient: Array, free: Mask | None = None) -> Array:
        centred = gradient.copy()
        for centring in self._centrings:
            centred[centring.others] -= centring.means * gradient[centring.start]
        step = centred / self.pivots if free is None else free * centred / self.pivots
        for centring in self._centrings:
            step[centring.start] -= centring.means @ step[centring.others]
        return step

    def solve(self, rhs: Array, accuracy: float = 0.0, free: Mask | None = None) -> Array:
        whiten = partial(self.whiten, free=free)
        solution, residual = np.zeros_like(rhs), rhs.copy()
        direction = whiten(residual)
        size = first = residual @ direction
        for _ in range(min(2 * len(rhs), 2000)):
            if size <= max(accuracy, 1e-10) ** 2 * first:
                break
            product = self.times(direction)
            curvature = direction @ product
            if not curvature > 1e-13 * (direction**2 @ self.pivots):
                return solution if solution.any() else direction
            solution += size / curvature * direction
            residual -= size / curvature * product
            whitened = whiten(residual)
            size, previous = residual @ whitened, size
            direction = whitened + size / previous * direction
        return solution
