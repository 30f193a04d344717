"""The seam between data and everything that computes on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from symglm.kernels.contract import Array

Rows = slice | NDArray[np.intp]
Result = TypeVar("Result")


class Matrix(Protocol):
    """Some rows of a model matrix with p columns, its intercept included."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def row_size(self) -> float:
        """How many numbers a row stores."""

    @property
    def gram_cost(self) -> float:
        """Roughly how many passes of `times` and `transposed_times` one `gram` is worth."""

    def take(self, rows: Rows) -> "Matrix": ...

    def times(self, coef: Array) -> Array:
        """(m, p) to (m, n): coef Xᵀ, in a new array."""

    def transposed_times(self, values: Array) -> Array:
        """(m, n) to (m, p): values X."""

    def gram(self, weights: Array, rough: bool = False) -> Array:
        """Xᵀ diag(weights) X. If `rough`, single precision will do."""

    def gram_diagonal(self, weights: Array) -> Array: ...

    def to_array(self) -> Array:
        """The same rows as a dense (n, p) array, which callers must not write to."""

    def to_sparse(self) -> Any:
        """The same rows as a SciPy CSR array."""


@dataclass(frozen=True)
class Block:
    """Consecutive or chosen rows, few enough to work on at once."""

    matrices: tuple[Matrix, ...]  # one for each predictor, or one that all share
    y: Array | None  # (n,), or (K, n) for a vector response; None for rows to predict
    rows: range | NDArray[np.intp]  # positions in the user's data, from 0
    weights: Array | None = None  # the prior weights, divided by `dispersion`
    offset: Array | None = None  # (k, n)
    fixed: Mapping[str, Array] = field(default_factory=dict)  # constants that differ by row, by keyword
    dispersion: Array | None = None  # where the user gave one for each row
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # carried along, such as cluster labels

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> "Block":
        def cut(values: Any) -> Any:
            return None if values is None else values[..., rows]

        positions: Any = self.rows
        if isinstance(positions, range) and not isinstance(rows, slice):
            positions = positions.start + positions.step * rows
        else:
            positions = positions[rows]
        return Block(
            tuple(matrix.take(rows) for matrix in self.matrices),
            cut(self.y),
            positions,
            cut(self.weights),
            cut(self.offset),
            {name: cut(values) for name, values in self.fixed.items()},
            cut(self.dispersion),
            {name: cut(values) for name, values in self.extra.items()},
        )

    def with_matrices(self, matrices: Iterable[Matrix]) -> "Block":
        """The same rows with other columns."""
        sides = self.weights, self.offset, self.fixed, self.dispersion, self.extra
        return Block(tuple(matrices), self.y, self.rows, *sides)

    def predictors(self, theta: Array) -> Array:
        """The linear predictors, (k, n), with the offset. `theta` is flat, predictor by predictor."""
        z = self.times(theta)
        if self.offset is not None:
            z += self.offset
        return z

    def times(self, theta: Array) -> Array:
        if len(self.matrices) == 1 and len(theta):
            return self.matrices[0].times(theta.reshape(-1, self.matrices[0].shape[1]))
        ends = np.cumsum([matrix.shape[1] for matrix in self.matrices])
        parts = zip(self.matrices, np.split(theta, ends[:-1]), strict=True)
        return np.concatenate([matrix.times(coef[None]) for matrix, coef in parts])

    def transposed_times(self, values: Array) -> Array:
        """The adjoint of `times`: (k, n) to the shape of theta."""
        if len(self.matrices) == 1:
            return self.matrices[0].transposed_times(values).ravel()
        parts = zip(self.matrices, values, strict=True)
        return np.concatenate([matrix.transposed_times(row[None])[0] for matrix, row in parts])


@dataclass(frozen=True)
class Layout:
    """The meaning of each entry of theta."""

    predictors: tuple[str, ...]  # k names
    columns: tuple[Sequence[str], ...]  # the column names of each predictor
    intercepts: tuple[bool, ...]  # whether a predictor's first column is its intercept
    response: str = "y"
    # For each predictor, the levels that have no column ("region[north]") and the columns of that factor's others.
    baselines: tuple[Mapping[str, Sequence[int]], ...] = ()

    @property
    def widths(self) -> list[int]:
        return list(map(len, self.columns))

    @property
    def names(self) -> list[str]:
        if len(self.predictors) == 1:
            return list(self.columns[0])
        pairs = zip(self.predictors, self.columns, strict=True)
        return [f"{predictor}/{column}" for predictor, columns in pairs for column in columns]


class Design(Protocol):
    """All the rows, wherever they are kept. `work` must be pure, and small enough to send to another process."""

    layout: Layout
    n_rows: int
    n_obs: int  # rows of positive weight
    total_weight: float
    per_row: frozenset[str]  # the keywords in each block's `fixed`
    in_memory: bool  # False where a pass is so dear that it should compute all that it can

    def sum(self, work: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up the results with `+`, entry by entry and in a fixed order. Rows of weight zero are left out."""

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        """The results for all rows, those of weight zero too, in order."""

    def sample(self, size: int) -> "Design":
        """About `size` rows of positive weight from all over the data, in memory, and the same at each call."""

    def derived(self, change: Callable[[Block], Block], layout: Layout) -> "Design":
        """The same rows and weights with other columns or offsets, such as those of the null model."""
